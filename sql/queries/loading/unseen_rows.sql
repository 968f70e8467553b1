-- Of rows that are exactly alike, as many are new as there are more than before.
WITH _dq_rows AS (SELECT *, $digest AS _dq_digest, row_number() OVER () AS _dq_place FROM $rows),
_dq_seen AS (
    SELECT _dq_digest, count(*) AS _dq_copies
    FROM (SELECT unnest(string_split($seen, ' ')) AS _dq_digest)
    GROUP BY _dq_digest
)
FROM _dq_rows LEFT JOIN _dq_seen USING (_dq_digest)
QUALIFY row_number() OVER (PARTITION BY _dq_digest ORDER BY _dq_place) > coalesce(_dq_copies, 0)
ORDER BY _dq_place;
