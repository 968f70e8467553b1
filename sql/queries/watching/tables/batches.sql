-- accepted lists the columns whose changes a reviewer has accepted, with '' for the whole batch.
(
    position BIGINT NOT NULL,
    label VARCHAR NOT NULL,
    rows BIGINT NOT NULL,
    checksum VARCHAR NOT NULL,
    is_finished BOOLEAN NOT NULL,
    accepted VARCHAR[] NOT NULL
)
