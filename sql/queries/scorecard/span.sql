-- The range of an input's ordinary values.
WITH _dq_read AS (SELECT $x AS _dq_x FROM $rows)
SELECT coalesce(min(_dq_x), 0), coalesce(max(_dq_x), 0)
FROM _dq_read
WHERE isfinite(_dq_x) AND NOT list_contains($specials, _dq_x);
