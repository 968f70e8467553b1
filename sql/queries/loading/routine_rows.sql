-- The typed rows of a file whose every line has only routine cells.
CREATE OR REPLACE TABLE $target AS
WITH _dq_fields AS ($fields),
_dq_values AS (SELECT *, $values FROM _dq_fields WHERE coalesce($cells) IS NOT NULL)
SELECT $results, $doubts AS _dq_doubt FROM _dq_values;
