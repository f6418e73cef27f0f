CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON

-- A logbook is known by the token in its folder, so it keeps its place in the protocol when it moves.
CREATE TABLE IF NOT EXISTS logbooks (token TEXT PRIMARY KEY, design TEXT NOT NULL, position INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS folders (path TEXT NOT NULL, token TEXT NOT NULL, PRIMARY KEY (path, token));

CREATE TABLE IF NOT EXISTS attempts (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    logbook TEXT NOT NULL,
    trial INTEGER,  -- its index in the logbook
    block TEXT NOT NULL,
    kind TEXT NOT NULL,
    level REAL NOT NULL,
    exposure_s REAL NOT NULL,
    valid INTEGER  -- NULL while it runs, or if it was killed
);

CREATE TABLE IF NOT EXISTS remarks (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    kind TEXT NOT NULL,
    attempt INTEGER,  -- the last one before it
    rating REAL,
    text TEXT NOT NULL
);
