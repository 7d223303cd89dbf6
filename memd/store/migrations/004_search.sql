-- A part is what is indexed as one: a span with its entries, or, as number 0, the session's memory.
-- Nothing here cascades, because a passage's terms must be taken out of `search` first.
CREATE TABLE parts (
    session TEXT NOT NULL REFERENCES sessions,
    number INTEGER NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (session, number)
) WITHOUT ROWID;

CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions,
    part INTEGER NOT NULL,
    ref TEXT NOT NULL,
    label TEXT NOT NULL,
    page INTEGER NOT NULL,
    text BLOB NOT NULL,
    vector BLOB -- Null where none is wanted, and empty until it is made.
);
CREATE INDEX passages_by_part ON passages (session, part);
CREATE INDEX passages_with_vectors ON passages (session, length(vector)) WHERE vector NOT NULL;

-- It keeps no copy of the text. A migration must empty all three tables if core/query.py changes its terms.
CREATE VIRTUAL TABLE search USING fts5(spaced, names, content = '', tokenize = 'unicode61 remove_diacritics 2');
