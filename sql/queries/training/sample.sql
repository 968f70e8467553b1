-- Up to `size` rows, picked by a hash of their number, so that threads make no difference. The first test
-- passes a few more than enough, and spares the sort the whole table.
WITH _dq_numbered AS (
    SELECT $columns, hash(row_number() OVER () + $seed * 4294967296) AS _dq_lot FROM $rows AS _dq_t WHERE $condition
)
SELECT * EXCLUDE (_dq_lot)
FROM _dq_numbered
WHERE _dq_lot / 18446744073709551616e0 <= $share
ORDER BY _dq_lot
LIMIT $size;
