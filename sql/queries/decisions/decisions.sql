-- What a decision log holds of each row.
WITH _dq_to_score AS (FROM $rows)
SELECT $key, $model AS dq_model, dq_version, $outputs, $reasons AS dq_reasons, $now AS dq_scored_at
FROM $apply('_dq_to_score') AS _dq_row;
