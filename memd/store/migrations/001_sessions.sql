CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    transcript TEXT NOT NULL, -- Empty for pushed messages.
    last_used REAL NOT NULL,
    state BLOB NOT NULL
);
CREATE INDEX sessions_by_transcript ON sessions (transcript);

-- Records in the order they were read. Adding them to a conversation rebuilds everything else.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    records BLOB NOT NULL
);
CREATE INDEX batches_by_session ON batches (session);

CREATE TABLE compactions (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    time REAL NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    milliseconds REAL NOT NULL,
    plan TEXT NOT NULL,
    compaction BLOB
);
CREATE INDEX compactions_by_session ON compactions (session, plan);

CREATE TABLE pauses (
    session TEXT NOT NULL,
    project TEXT NOT NULL
);
