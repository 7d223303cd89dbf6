-- Where the reading of a transcript stood after a batch, so that a fork can go on from there.
CREATE TABLE bookmarks (
    batch INTEGER PRIMARY KEY REFERENCES batches ON DELETE CASCADE,
    bookmark BLOB NOT NULL
);
