-- What a model wrote for the next compaction, by how many entries it saw and their checksum.
CREATE TABLE handovers (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seen INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    handover BLOB NOT NULL,
    PRIMARY KEY (session, seen, checksum)
);
