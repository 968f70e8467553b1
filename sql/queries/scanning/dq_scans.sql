-- Changing these columns, or those of a scan's tables, needs a new FORMAT and a migration.
(
    name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    key VARCHAR,
    is_ordered BOOLEAN NOT NULL,
    excluded VARCHAR[] NOT NULL,
    filter VARCHAR,
    rows BIGINT NOT NULL,
    scanned_at TIMESTAMP NOT NULL
)
