-- A row for each series: its Watch, with the plan as JSON, and then the monitor's Marks, the same in each row.
-- The plan's step, period and knee are repeated for the view.
(
    series VARCHAR,
    step BIGINT NOT NULL,
    plan VARCHAR,
    period INTEGER NOT NULL,
    knee DOUBLE NOT NULL,
    note VARCHAR,
    is_trained BOOLEAN NOT NULL,
    slot BIGINT,
    since BIGINT,
    state BLOB,
    digest VARCHAR,
    checksum BIGINT,
    began BIGINT,
    oldest BIGINT,
    cleared BIGINT[][]
)
