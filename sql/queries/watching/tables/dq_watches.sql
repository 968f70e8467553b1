-- Changing these columns, or those of a watch's tables, needs a new FORMAT and a migration.
-- state is JSON: the columns' roles, how batches are cut, and what is accepted of the table as a whole.
(
    name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    batch_by VARCHAR,
    every VARCHAR,
    holidays VARCHAR,
    excluded VARCHAR[] NOT NULL,
    unfinished INTEGER,
    state VARCHAR NOT NULL
)
