-- How each kind of step went, the first time that an episode ran it. Hashes, and no users' text.
CREATE TABLE first_runs (
    scope  BIGINT NOT NULL,
    record TEXT   NOT NULL,  -- the episode
    step   TEXT   NOT NULL,
    at     BIGINT NOT NULL,
    seq    BIGINT NOT NULL,
    error  TEXT,             -- its signature, or NULL if the step gave none
    PRIMARY KEY (scope, record, step),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX first_runs_by_step ON first_runs (scope, step, at, seq);

-- The hashes by which a lesson is found: of its error, its family of errors, and its triggers.
CREATE TABLE lesson_keys (
    scope  BIGINT NOT NULL,
    record TEXT   NOT NULL,
    key    TEXT   NOT NULL,
    PRIMARY KEY (scope, record, key),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX lesson_keys_by_key ON lesson_keys (scope, key);
