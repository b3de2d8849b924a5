-- The cues and postings of 4,096 consecutive records, packed so that an index loads quickly.
-- A block is only a copy: without one, the same is read from the passages.
CREATE TABLE blocks (
    scope     BIGINT NOT NULL,
    number    BIGINT NOT NULL,
    discarded BIGINT,  -- the revision that emptied it
    body      BYTEA,
    PRIMARY KEY (scope, number)
);

-- Statuses change too often to be packed, and nearly all records are active.
CREATE INDEX records_not_active ON records (scope, seq, status) WHERE status <> 'active';
