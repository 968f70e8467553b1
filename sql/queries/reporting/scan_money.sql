-- A placeholder such as 9999999 is no money, and a few of them would be most of the sum.
WITH _dq_open AS (
    SELECT [key] FROM ($states) WHERE state = 'open'
    EXCEPT
    SELECT [key] FROM $findings WHERE dq_flag AND kind = 'placeholder' AND column_name = $column
)
SELECT coalesce(sum(_dq_amount), 0), count(*)
FROM (SELECT try_cast($amount AS DOUBLE) AS _dq_amount FROM $rows WHERE [$key] IN (FROM _dq_open))
WHERE isfinite(_dq_amount);
