-- A row per check and key: the reviewers' latest decision.
(
    check_name VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    verdict VARCHAR NOT NULL CHECK (verdict IN ('cleared', 'confirmed')),
    reviewer VARCHAR,
    note VARCHAR,
    decided_at TIMESTAMPTZ NOT NULL DEFAULT current_timestamp,
    cleared_rows VARCHAR[],           -- the ids of the rows that were reviewed; NULL until an audit has met them
    confirmed_rows VARCHAR[],
    PRIMARY KEY (check_name, key)
);
