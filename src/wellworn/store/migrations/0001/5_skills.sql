-- What skill learning knows of each episode that has had an outcome. No users' text.
CREATE TABLE skill_evidence (
    scope     BIGINT NOT NULL,
    record    TEXT   NOT NULL,
    at        BIGINT NOT NULL,
    seq       BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    queued    BIGINT NOT NULL,  -- the revision at which it last changed; 0 once it has been mined
    skill     TEXT,             -- the skill for its kind of task
    absorbed  BIGINT NOT NULL DEFAULT 0,  -- whether it is a success that the skill stands for
    origin    TEXT,             -- for a shared trace, a salted hash of the scope that gave it
    PRIMARY KEY (scope, record),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX skill_evidence_queued ON skill_evidence (scope, queued) WHERE queued > 0;
CREATE INDEX skill_evidence_by_skill ON skill_evidence (scope, skill, succeeded, at, seq);
CREATE INDEX skill_evidence_by_origin ON skill_evidence (scope, origin) WHERE origin IS NOT NULL;

-- Salted hashes of the words in a shared trace, to count the scopes that use each.
CREATE TABLE shared_words (
    scope  BIGINT NOT NULL,
    record TEXT   NOT NULL,
    word   TEXT   NOT NULL,
    origin TEXT   NOT NULL,
    PRIMARY KEY (scope, record, word),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
) /*compact*/;
CREATE INDEX shared_words_by_word ON shared_words (scope, word, origin);
