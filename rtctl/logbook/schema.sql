CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);  -- msgpack

CREATE TABLE commands (
    id INTEGER PRIMARY KEY,
    parent INTEGER REFERENCES commands,
    origin TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    feedforward BLOB NOT NULL
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    started TEXT NOT NULL,
    conditions TEXT NOT NULL,  -- JSON
    ending TEXT  -- NULL while it runs, or if it was killed
);

CREATE TABLE files (
    path TEXT PRIMARY KEY,
    run INTEGER REFERENCES runs,
    sha256 TEXT NOT NULL,
    ticks INTEGER NOT NULL,
    whole INTEGER NOT NULL  -- 0 if it was cut short; `ticks` is then what could be saved
);

CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    command INTEGER NOT NULL REFERENCES commands,
    file TEXT NOT NULL REFERENCES files,
    valid INTEGER NOT NULL,
    reason TEXT,  -- why it is not valid
    rms_error REAL,
    metrics TEXT NOT NULL  -- JSON
);

-- The active command and the baseline are those of the last decision.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    kind TEXT NOT NULL,
    trial INTEGER REFERENCES trials,
    active INTEGER NOT NULL REFERENCES commands,
    baseline INTEGER NOT NULL REFERENCES commands,
    reasons TEXT NOT NULL,  -- JSON
    figures TEXT NOT NULL  -- JSON
);
CREATE INDEX decisions_by_trial ON decisions (trial);

CREATE TABLE models (
    name TEXT PRIMARY KEY,
    trial INTEGER REFERENCES trials,
    mjcf TEXT NOT NULL,
    parameters BLOB NOT NULL  -- msgpack
);

CREATE TRIGGER commands_stay BEFORE UPDATE ON commands BEGIN SELECT RAISE(ABORT, 'a command is immutable'); END;
CREATE TRIGGER commands_last BEFORE DELETE ON commands BEGIN SELECT RAISE(ABORT, 'a command is immutable'); END;
