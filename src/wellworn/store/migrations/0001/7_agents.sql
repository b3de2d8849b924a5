-- Each agent's part in each episode. Every statistic about agents is read from these rows, so
-- replacing or deleting one is all that feedback and erasure need. They derive from the episode.
CREATE TABLE experiences (
    scope      BIGINT NOT NULL,
    seq        BIGINT NOT NULL,
    agent      TEXT   NOT NULL,
    role       TEXT   NOT NULL,  -- task, partner, observation or action
    domain     TEXT   NOT NULL,  -- '' for none, as is capability
    capability TEXT   NOT NULL,
    at         BIGINT NOT NULL,
    value      DOUBLE PRECISION, -- what this agent is credited with
    joint      DOUBLE PRECISION, -- the outcome of the whole episode
    result     TEXT,
    importance DOUBLE PRECISION NOT NULL,
    pending    BIGINT,           -- the revision that wrote it, until it has been reflected on
    details    TEXT,             -- the features and partners, as JSON
    PRIMARY KEY (scope, seq, agent),
    FOREIGN KEY (scope, seq) REFERENCES records (scope, seq) ON DELETE CASCADE
);
CREATE INDEX experiences_by_time ON experiences (scope, agent, at, seq, value, capability, domain);
CREATE INDEX experiences_by_capability
    ON experiences (scope, agent, capability, at, seq, value, domain);
CREATE INDEX experiences_in_order ON experiences (scope, agent, seq);
CREATE INDEX experiences_pending ON experiences (scope, agent, domain, pending, importance)
    WHERE pending IS NOT NULL;

-- What an agent declared, and where its disposition stands.
CREATE TABLE agent_profiles (
    scope       BIGINT NOT NULL,
    agent       TEXT   NOT NULL,
    profile     TEXT   NOT NULL,
    disposition TEXT,
    PRIMARY KEY (scope, agent)
);

CREATE TABLE agent_transitions (
    scope BIGINT NOT NULL,
    agent TEXT   NOT NULL,
    seq   BIGINT NOT NULL,  -- the episode that tipped it
    body  TEXT   NOT NULL,
    PRIMARY KEY (scope, seq, agent),
    FOREIGN KEY (scope, seq) REFERENCES records (scope, seq) ON DELETE CASCADE
);
CREATE INDEX agent_transitions_in_order ON agent_transitions (scope, agent, seq);

-- A disposition as it stood after some of the episodes, so that a replay can start from there.
CREATE TABLE agent_checkpoints (
    scope       BIGINT NOT NULL,
    agent       TEXT   NOT NULL,
    seq         BIGINT NOT NULL,
    disposition TEXT   NOT NULL,
    PRIMARY KEY (scope, seq, agent),
    FOREIGN KEY (scope, seq) REFERENCES records (scope, seq) ON DELETE CASCADE
);
CREATE INDEX agent_checkpoints_in_order ON agent_checkpoints (scope, agent, seq);

-- Discovered goals. Each goes with the reflection that it came from.
CREATE TABLE agent_goals (
    scope  BIGINT NOT NULL,
    agent  TEXT   NOT NULL,
    name   TEXT   NOT NULL,
    record TEXT   NOT NULL,
    body   TEXT   NOT NULL,
    PRIMARY KEY (scope, agent, name),
    FOREIGN KEY (scope, record) REFERENCES records (scope, id) ON DELETE CASCADE
);
CREATE INDEX agent_goals_by_record ON agent_goals (scope, record);
