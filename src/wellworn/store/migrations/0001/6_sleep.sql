-- What sleep has worked out about each message and episode. It holds no text.
CREATE TABLE traces (
    scope        BIGINT NOT NULL,
    record       TEXT   NOT NULL,
    version      BIGINT NOT NULL,
    revision     BIGINT NOT NULL,  -- a record with a later one has changed since
    verdict      TEXT   NOT NULL,  -- quarantined, promoted, retained, pruned or forgotten
    base         DOUBLE PRECISION NOT NULL,  -- importance before outcomes
    stated       BIGINT NOT NULL,  -- whether the caller gave that importance
    importance   DOUBLE PRECISION NOT NULL,
    interference DOUBLE PRECISION NOT NULL,
    tokens       BIGINT NOT NULL,
    promoted     BIGINT,
    wording      BYTEA,            -- equal for messages that say the same
    merged_into  TEXT,
    PRIMARY KEY (scope, record),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX traces_by_wording ON traces (scope, wording) WHERE wording IS NOT NULL;
CREATE INDEX traces_by_survivor ON traces (scope, merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX traces_in_quarantine ON traces (scope, verdict) WHERE verdict = 'quarantined';

-- Short hashes of forgotten inputs, packed oldest first, so that a rerun does not restore them.
CREATE TABLE forgotten_marks (
    scope  BIGINT NOT NULL,
    bucket BIGINT NOT NULL,
    marks  BYTEA  NOT NULL,
    PRIMARY KEY (scope, bucket)
);

-- The latest reports, as counts only.
CREATE TABLE sleep_reports (
    scope    BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    body     TEXT   NOT NULL,
    PRIMARY KEY (scope, revision)
) /*compact*/;
