-- Facts and the entity graph. `entity`, `alias` and `means` hold folded names.

-- What was claimed. A body never changes; what it is filed under can, with aliases and keys.
CREATE TABLE assertions (
    scope   BIGINT NOT NULL,
    id      TEXT   NOT NULL,
    record  TEXT   NOT NULL,  -- the fact
    entity  TEXT   NOT NULL,
    topic   TEXT   NOT NULL,  -- a hash of what the fact is about; with the entity, it names the fact
    turn    BIGINT NOT NULL,
    source  TEXT,
    session TEXT,
    key     TEXT,
    alias   TEXT,             -- set when it says that one name...
    means   TEXT,             -- ...stands for another
    body    TEXT   NOT NULL,
    PRIMARY KEY (scope, id),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
);
CREATE INDEX assertions_by_record ON assertions (scope, record);
CREATE INDEX assertions_by_topic ON assertions (scope, entity, topic);
CREATE INDEX assertions_by_entity ON assertions (scope, entity, turn);
CREATE INDEX assertions_by_source ON assertions (scope, source) WHERE source IS NOT NULL;
CREATE INDEX assertions_by_session ON assertions (scope, session)
    WHERE source IS NULL AND session IS NOT NULL;
CREATE INDEX assertions_by_key ON assertions (scope, key) WHERE key IS NOT NULL;
CREATE INDEX assertions_by_alias ON assertions (scope, alias, means) WHERE alias IS NOT NULL;
CREATE INDEX assertions_by_meaning ON assertions (scope, means, alias) WHERE means IS NOT NULL;

-- Messages that state what a fact has since superseded.
CREATE TABLE outdated (
    scope  BIGINT NOT NULL,
    record TEXT   NOT NULL,
    fact   TEXT   NOT NULL,
    since  BIGINT NOT NULL,
    PRIMARY KEY (scope, record, fact),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX outdated_by_fact ON outdated (scope, fact);

-- The graph's edges. Two entities are linked when one record mentions both.
CREATE TABLE mentions (
    scope   BIGINT NOT NULL,
    record  TEXT   NOT NULL,
    entity  TEXT   NOT NULL,
    name    TEXT   NOT NULL,  -- as written
    passing BIGINT NOT NULL,  -- 0 in a fact, 1 in any other record
    PRIMARY KEY (scope, record, entity),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX mentions_by_entity ON mentions (scope, entity, passing, record);
