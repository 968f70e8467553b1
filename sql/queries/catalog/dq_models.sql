-- Changing these columns, or what they hold, needs a new FORMAT and a migration.
(
    name VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    active BOOLEAN NOT NULL,
    method VARCHAR NOT NULL,
    trained_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL,
    inputs JSON NOT NULL,
    outputs JSON NOT NULL,
    settings JSON NOT NULL,
    figures JSON NOT NULL,
    views JSON NOT NULL,
    drift_cuts JSON NOT NULL,
    heavy_parts JSON NOT NULL,
    digest VARCHAR NOT NULL,
    graph BLOB NOT NULL,
    kind VARCHAR,
    target VARCHAR,
    training_filter VARCHAR,
    threshold DOUBLE,
    functions JSON,
    PRIMARY KEY (name, version)
)
