-- A batch's rows as they came, with their reasons. An inner join gives only those that have any.
WITH _dq_came AS (
    SELECT number AS _dq_number, $cells, $place AS dq_row, NULL::VARCHAR AS dq_line FROM _dq_cells
    UNION ALL
    SELECT number, $cells, $place, line FROM $ragged
),
_dq_reasons AS (SELECT number AS _dq_number, list(reason ORDER BY rowid) AS dq_reasons FROM $faults GROUP BY number)
SELECT * EXCLUDE (_dq_number), $batch_id AS dq_batch
FROM _dq_came $join _dq_reasons USING (_dq_number)
ORDER BY _dq_number
