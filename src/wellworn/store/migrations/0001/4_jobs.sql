-- Background work. A job is deleted when it is done.
CREATE TABLE jobs (
    scope    BIGINT NOT NULL,
    kind     TEXT   NOT NULL,
    name     TEXT   NOT NULL,  -- its record's id, or '' for a job on the whole scope
    record   TEXT,
    queued   BIGINT NOT NULL,
    due      BIGINT,           -- when it may be claimed, so also its lease's end; NULL once failed
    lease    TEXT,
    attempts BIGINT NOT NULL DEFAULT 0,
    again    BIGINT NOT NULL DEFAULT 0,  -- 1 if it was asked for anew while it ran
    error    TEXT,
    PRIMARY KEY (scope, kind, name),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX jobs_by_record ON jobs (scope, record);
CREATE INDEX jobs_in_order ON jobs (scope, kind, due, queued);
CREATE INDEX jobs_by_lease ON jobs (scope, lease) WHERE lease IS NOT NULL;
