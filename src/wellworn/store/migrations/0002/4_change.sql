-- What replaced a message or a fact. The successor may reach a store later, so it has no foreign key.
CREATE TABLE replacements (
    scope     BIGINT NOT NULL,
    record    TEXT   NOT NULL,
    origin    TEXT   NOT NULL,  -- see store/replacements.py
    successor TEXT   NOT NULL,
    since     BIGINT NOT NULL,  -- if undone: nothing said up to this time replaces the record
    PRIMARY KEY (scope, record, origin, successor),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX replacements_by_successor ON replacements (scope, successor);

-- Hashes of what each statement is about. They stay out of folders, where they can be read again.
CREATE TABLE subjects (
    scope     BIGINT NOT NULL,
    subject   BIGINT NOT NULL,
    at        BIGINT NOT NULL,
    seq       BIGINT NOT NULL,
    PRIMARY KEY (scope, subject, at, seq),
    FOREIGN KEY (scope, seq) REFERENCES records (scope, seq) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX subjects_by_record ON subjects (scope, seq);
