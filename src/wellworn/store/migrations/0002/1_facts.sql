-- What lets a fact with a long history take one more assertion without reading that history.
-- The two tables are only caches: they hold no text, and are left out of backups and folders.

DROP INDEX assertions_by_record;
CREATE INDEX assertions_by_record ON assertions (scope, record, turn);
DROP INDEX assertions_by_key;
CREATE INDEX assertions_by_key ON assertions (scope, key, turn) WHERE key IS NOT NULL;

-- Where the derivation of a fact's timeline stopped.
CREATE TABLE checkpoints (
    scope    BIGINT NOT NULL,
    fact     TEXT   NOT NULL,
    revision BIGINT NOT NULL,  -- the fact's passages_revision when it was saved
    body     TEXT   NOT NULL,
    PRIMARY KEY (scope, fact),
    FOREIGN KEY (scope, fact) REFERENCES records (scope, id) ON DELETE CASCADE
);

-- The assertions with a source in a checkpointed fact's earlier versions, found by their value.
CREATE TABLE past_claims (
    scope     BIGINT NOT NULL,
    assertion TEXT   NOT NULL,
    value     TEXT   NOT NULL,  -- a hash
    fact      TEXT   NOT NULL,
    version   BIGINT NOT NULL,  -- the last earlier version that it is part of...
    until     BIGINT NOT NULL,  -- ...and when that ended
    PRIMARY KEY (scope, assertion, value),
    FOREIGN KEY (scope, assertion) REFERENCES assertions (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX past_claims_by_value ON past_claims (scope, fact, value);
