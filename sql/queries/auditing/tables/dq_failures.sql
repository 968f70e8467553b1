-- A row per failing row, up to 100,000 for each audit and check.
(
    run_id BIGINT NOT NULL,
    check_name VARCHAR NOT NULL,
    key VARCHAR,                      -- the key column as text, or a JSON array of several
    record JSON NOT NULL,             -- the row that the query returned
    row_id VARCHAR                    -- what verdicts call the row; stored only if its key had one
);
