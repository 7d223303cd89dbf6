-- When each client's shim or hook last called the daemon.
CREATE TABLE shim_contacts (
    host TEXT PRIMARY KEY,
    time REAL NOT NULL
);
