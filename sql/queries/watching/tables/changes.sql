-- place orders a batch's changes, and is negative for those of the table as it stands, such as its freshness.
-- incident is the position of the incident's first batch. subject is the code or shape that is counted.
(
    position BIGINT NOT NULL,
    place INTEGER NOT NULL,
    column_name VARCHAR,
    metric VARCHAR NOT NULL,
    value DOUBLE,
    expected DOUBLE,
    low DOUBLE,
    high DOUBLE,
    dq_flag BOOLEAN NOT NULL,
    note VARCHAR,
    incident BIGINT,
    subject VARCHAR
)
