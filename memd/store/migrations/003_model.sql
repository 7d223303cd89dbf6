-- What a model made of each span. A row without an insight counts the answers that were discarded.
CREATE TABLE insights (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key TEXT NOT NULL,
    discarded INTEGER NOT NULL,
    insight BLOB,
    PRIMARY KEY (session, key)
);
CREATE INDEX insights_by_key ON insights (key);

CREATE TABLE spend (
    day TEXT NOT NULL,
    account TEXT NOT NULL,
    tokens INTEGER NOT NULL DEFAULT 0,
    stopped INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (day, account)
);
