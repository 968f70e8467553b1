-- A row for each series: its Plan, then the rest of its Watch, then the monitor's Marks, the same in each row.
(
    series VARCHAR,
    step BIGINT NOT NULL,
    origin BIGINT NOT NULL,
    zone VARCHAR,
    period INTEGER NOT NULL,
    start BIGINT NOT NULL,
    knee DOUBLE NOT NULL,
    scale DOUBLE NOT NULL,
    size DOUBLE NOT NULL,
    note VARCHAR,
    is_trained BOOLEAN NOT NULL,
    slot BIGINT,
    since BIGINT,
    state BLOB,
    digest VARCHAR,
    checksum BIGINT,
    began BIGINT,
    oldest BIGINT
)
