-- Scopes, records and what every kind of record shares. Both databases run these files.
-- Times are microseconds since 1970 UTC. /*compact*/ becomes WITHOUT ROWID on SQLite.

CREATE TABLE meta (
    name  TEXT NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
) /*compact*/;

-- A row outlives its scope, without the name, so that the scope's tombstones still apply.
CREATE TABLE scopes (
    id       BIGINT NOT NULL PRIMARY KEY,
    digest   BYTEA  NOT NULL UNIQUE,
    name     TEXT,
    revision BIGINT NOT NULL DEFAULT 0,
    horizon  BIGINT NOT NULL DEFAULT 0,  -- removals up to this revision are no longer listed
    last_seq BIGINT NOT NULL DEFAULT 0,
    settings TEXT   NOT NULL DEFAULT '{}'
) /*compact*/;

-- The current version of each record. Its two revisions, with `removals`, are the change log.
CREATE TABLE records (
    scope      BIGINT NOT NULL,
    seq        BIGINT NOT NULL,  -- order of arrival in the scope; never reused
    id         TEXT   NOT NULL,
    kind       TEXT   NOT NULL,
    version    BIGINT NOT NULL,
    status     TEXT   NOT NULL,
    pinned     BIGINT NOT NULL,
    at         BIGINT NOT NULL,
    utc_offset BIGINT NOT NULL,  -- minutes; "yesterday" is relative to the speaker's own day
    recorded   BIGINT NOT NULL,
    session    TEXT,
    key        TEXT,
    domain     TEXT,
    agent      TEXT,
    speaker    TEXT,
    role       TEXT,
    used       BIGINT NOT NULL,
    helped     DOUBLE PRECISION NOT NULL,
    importance DOUBLE PRECISION,
    fidelity   BIGINT NOT NULL,
    tokens     BIGINT NOT NULL,  -- of its search text, for retention budgets
    revision          BIGINT NOT NULL,  -- of its latest change
    passages_revision BIGINT NOT NULL,  -- of the latest change to its passages
    digest     BYTEA,            -- of the input that made it, to recognise a rerun
    metadata   TEXT,
    sources    TEXT,
    data       TEXT,             -- the fields of its kind, as JSON
    text       TEXT   NOT NULL,
    PRIMARY KEY (scope, seq),
    UNIQUE (scope, id)
);
CREATE UNIQUE INDEX records_by_key ON records (scope, key) WHERE key IS NOT NULL;
CREATE INDEX records_by_time ON records (scope, at, seq);
CREATE INDEX records_by_kind ON records (scope, kind, at, seq);
CREATE INDEX records_by_session ON records (scope, session, seq) WHERE session IS NOT NULL;
CREATE INDEX records_by_agent ON records (scope, agent, seq) WHERE agent IS NOT NULL;
CREATE INDEX records_by_digest ON records (scope, digest) WHERE digest IS NOT NULL;
CREATE INDEX records_by_revision ON records (scope, revision);

CREATE TABLE removals (
    scope    BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    seq      BIGINT NOT NULL,
    id       TEXT   NOT NULL,
    PRIMARY KEY (scope, revision, seq)
) /*compact*/;

-- Earlier versions, each as the JSON of the whole record.
CREATE TABLE versions (
    scope   BIGINT NOT NULL,
    record  TEXT   NOT NULL,
    version BIGINT NOT NULL,
    digest  BYTEA,
    body    TEXT   NOT NULL,
    PRIMARY KEY (scope, record, version),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
);

-- The sources of every version of a record, so that erasure can find what derives from what.
CREATE TABLE derivations (
    scope  BIGINT NOT NULL,
    record TEXT   NOT NULL,
    source TEXT   NOT NULL,
    PRIMARY KEY (scope, record, source),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX derivations_by_source ON derivations (scope, source);

-- Spans of a record's search text. A version's passages hold from `since` up to `until`.
CREATE TABLE passages (
    scope   BIGINT NOT NULL,
    seq     BIGINT NOT NULL,
    version BIGINT NOT NULL,
    start   BIGINT NOT NULL,
    stop    BIGINT NOT NULL,
    since   BIGINT NOT NULL,
    until   BIGINT,
    cues    BYTEA  NOT NULL,
    terms   BYTEA  NOT NULL,
    vector  BYTEA,
    PRIMARY KEY (scope, seq, version, start),
    FOREIGN KEY (scope, seq) REFERENCES records (scope, seq) ON DELETE CASCADE
);
CREATE INDEX passages_without_vector ON passages (scope, seq) WHERE vector IS NULL;

-- A context that has an outcome or an episode. Its trial is the episode, or else itself.
CREATE TABLE servings (
    scope   BIGINT NOT NULL,
    context TEXT   NOT NULL,
    record  TEXT,
    outcome DOUBLE PRECISION,
    served  TEXT   NOT NULL,
    PRIMARY KEY (scope, context),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
);
CREATE INDEX servings_by_record ON servings (scope, record);

-- One trial's outcome for one record that it was served. Scores derive from these rows.
CREATE TABLE credits (
    scope    BIGINT NOT NULL,
    record   TEXT   NOT NULL,
    trial    TEXT   NOT NULL,
    ordinal  BIGINT NOT NULL,  -- the order of the record's trials; a replaced outcome keeps it
    version  BIGINT NOT NULL,
    withheld BIGINT NOT NULL,
    value    DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (scope, record, trial),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX credits_in_order ON credits (scope, record, ordinal);
CREATE INDEX credits_by_trial ON credits (scope, trial);

-- A scope has several salts once tombstones from another store have joined its own.
CREATE TABLE salts (
    scope BIGINT NOT NULL,
    salt  BYTEA  NOT NULL,
    PRIMARY KEY (scope, salt)
) /*compact*/;

CREATE TABLE tombstones (
    scope BIGINT NOT NULL,
    mark  BYTEA  NOT NULL,
    PRIMARY KEY (scope, mark)
) /*compact*/;

-- Cursors and counters, as JSON. Never users' text.
CREATE TABLE state (
    scope BIGINT NOT NULL,
    name  TEXT   NOT NULL,
    value TEXT   NOT NULL,
    PRIMARY KEY (scope, name)
);
