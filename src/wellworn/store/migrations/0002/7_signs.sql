-- What a user's message hints has changed, for the profile to leave out. Hashes, and no users' text.
CREATE TABLE signs (
    scope  BIGINT NOT NULL,
    record TEXT   NOT NULL,  -- the message
    sign   BIGINT NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (scope, record, sign),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX signs_by_time ON signs (scope, sign, at);
