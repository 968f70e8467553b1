(
    batch_id BIGINT NOT NULL,
    table_name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    received BIGINT NOT NULL,
    rows BIGINT NOT NULL,
    quarantined BIGINT NOT NULL,
    held BIGINT NOT NULL,
    discarded BIGINT NOT NULL,
    replaced BIGINT NOT NULL,
    reasons VARCHAR[] NOT NULL,
    warnings VARCHAR[] NOT NULL,
    offered_at TIMESTAMPTZ NOT NULL,
    changed_at TIMESTAMPTZ NOT NULL,
    CHECK (received = rows + quarantined + held + discarded)
)
