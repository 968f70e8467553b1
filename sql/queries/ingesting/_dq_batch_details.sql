-- habits and rest are JSON.
(
    batch_id BIGINT NOT NULL,
    digest VARCHAR NOT NULL,
    mark VARCHAR,
    habits VARCHAR NOT NULL,
    makes_table BOOLEAN NOT NULL,
    rest VARCHAR NOT NULL
)
