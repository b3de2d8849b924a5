-- How far each directory has been synced. It holds digests, never a path or a text.
CREATE TABLE sync_cursors (
    scope  BIGINT NOT NULL,
    folder BYTEA  NOT NULL,
    body   TEXT   NOT NULL,
    PRIMARY KEY (scope, folder)
);
CREATE INDEX sync_cursors_by_folder ON sync_cursors (folder);

-- Each record as it last went into a sidecar or came out of one.
CREATE TABLE sync_marks (
    scope   BIGINT NOT NULL,
    record  TEXT   NOT NULL,
    clock   TEXT   NOT NULL,  -- JSON: how many changes each store has made to it
    digest  TEXT   NOT NULL,
    ordinal BIGINT NOT NULL,  -- its place in the order of arrival, in the store that made it
    PRIMARY KEY (scope, record),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;

-- What is always in context.
CREATE INDEX records_pinned ON records (scope, seq) WHERE pinned = 1;
