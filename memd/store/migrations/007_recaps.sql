-- What later sessions are told of each session. It follows from the records and the person's edits.
CREATE TABLE recaps (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    recap BLOB NOT NULL
);
