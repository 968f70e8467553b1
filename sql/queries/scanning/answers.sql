-- What reviewers have said of a cell, or of a whole row if column_name is NULL. `corrected` is '' for a blank,
-- and NULL if they gave no value. `rule` and `kind` are of the finding that the cell had then.
(
    key_column VARCHAR,
    key VARCHAR NOT NULL,
    column_name VARCHAR,
    value VARCHAR,
    wrong BOOLEAN NOT NULL,
    corrected VARCHAR,
    rule VARCHAR,
    kind VARCHAR,
    answered_at TIMESTAMP NOT NULL
)
