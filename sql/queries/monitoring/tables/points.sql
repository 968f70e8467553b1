-- A row for each point, and one for each run of missing steps. Times are microseconds since 1970.
-- `has_rows` is false for a gap, and for a step of counts that was filled with 0.
-- `cause` is 'drift' or 'stuck' if the score is not that of the point alone. `until` is how far a point's incident
-- reaches over closed steps, and a gap's last missing step.
(
    series VARCHAR,
    slot BIGINT NOT NULL,
    time BIGINT NOT NULL,
    missing BIGINT NOT NULL,
    value DOUBLE,
    expected DOUBLE,
    lower DOUBLE,
    upper DOUBLE,
    score DOUBLE,
    votes INTEGER,
    is_high BOOLEAN,
    has_rows BOOLEAN,
    cause VARCHAR,
    until BIGINT
)
