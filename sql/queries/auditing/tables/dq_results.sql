-- A row per audit and check.
(
    run_id BIGINT NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,  -- the run's, so that a dashboard needs no join
    check_name VARCHAR NOT NULL,
    status VARCHAR NOT NULL,          -- pass, warn, fail, or error if the check could not run
    severity VARCHAR NOT NULL,        -- error or warn
    failures BIGINT,                  -- exact, without cleared rows; NULL if the check could not run
    cleared BIGINT,                   -- rows that the query returned and a reviewer has cleared
    total BIGINT,                     -- rows examined, counted only for a tolerated share
    message VARCHAR,                  -- an empty source, or the error
    seconds DOUBLE NOT NULL,
    description VARCHAR,
    query VARCHAR,
    models MAP(VARCHAR, INTEGER) NOT NULL,  -- each model's active version
    source_id VARCHAR                 -- a digest of the tables that the rows came from
);
