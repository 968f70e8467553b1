-- What reviewers have said of a cell, or of a whole row if column_name is NULL. `corrected` is '' for a blank,
-- and NULL if they gave no value. `rule` and `kind` are of the finding that the cell had then.
-- `asked` is 'random' or 'doubtful' for a row that was among the first questions. `digest` is of the row.
(
    key_column VARCHAR,
    key VARCHAR NOT NULL,
    column_name VARCHAR,
    value VARCHAR,
    wrong BOOLEAN NOT NULL,
    corrected VARCHAR,
    rule VARCHAR,
    kind VARCHAR,
    asked VARCHAR,
    digest VARCHAR,
    answered_at TIMESTAMP NOT NULL
)
