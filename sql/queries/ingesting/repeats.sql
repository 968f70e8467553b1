-- The rows that share their key with the one that stands. Where nearly all keys are distinct, sorting their hashes
-- finds the others sooner than grouping would.
WITH _dq_shared AS (
    SELECT hash($key) AS _dq_hash FROM $rows QUALIFY _dq_hash = lag(_dq_hash) OVER (ORDER BY _dq_hash)
)
SELECT _dq_number
FROM $rows
WHERE hash($key) IN (FROM _dq_shared) AND NOT ($missing)
QUALIFY _dq_number <> $stands(_dq_number) OVER (PARTITION BY $key)
