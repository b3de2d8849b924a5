-- The file that an imported note came from, so that it is retired when it leaves. Only hashes.
CREATE TABLE origins (
    scope      BIGINT NOT NULL,
    record     TEXT   NOT NULL,
    file       TEXT   NOT NULL,  -- the hash of its path
    folders    TEXT   NOT NULL,  -- that of each folder above it, outermost first, with spaces between
    depth      BIGINT NOT NULL,  -- how many parts of its path the import named
    is_retired BIGINT NOT NULL,  -- by an import, and not by the user
    PRIMARY KEY (scope, record, file),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
