-- What was decided about a session's requests. Replaying them in order gives the edits of its view.
CREATE TABLE decisions (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    decision BLOB NOT NULL,
    PRIMARY KEY (session, number)
);
