-- A row per audit.
(
    run_id BIGINT NOT NULL,           -- 1, 2, 3, ... in the order of storing
    started_at TIMESTAMPTZ NOT NULL,
    seconds DOUBLE NOT NULL,
    status VARCHAR NOT NULL,          -- the worst of its results: pass, warn, fail or error
    checks_file VARCHAR,              -- NULL when the checks came from a dict
    vars MAP(VARCHAR, VARCHAR) NOT NULL
);
