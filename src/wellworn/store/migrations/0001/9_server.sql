-- These belong to the store and to no scope.
CREATE TABLE api_keys (
    id     TEXT  NOT NULL PRIMARY KEY,
    secret BYTEA NOT NULL,  -- a SHA-256 digest, which is enough for 256 random bits
    body   TEXT  NOT NULL
);

CREATE TABLE audit (
    id   TEXT   NOT NULL PRIMARY KEY,
    at   BIGINT NOT NULL,
    body TEXT   NOT NULL
);
CREATE INDEX audit_in_order ON audit (at);
