-- The batch's rows that the table has. Of rows that are exactly alike, as many as it has.
WITH _dq_stored AS (
    SELECT $names, count(*) AS _dq_copies
    FROM ($history) AS _dq_a SEMI JOIN ($rows) AS _dq_b ON $same
    GROUP BY ALL
)
SELECT _dq_number
FROM _dq_stored AS _dq_a JOIN ($rows) AS _dq_b ON $same
QUALIFY row_number() OVER (PARTITION BY $own ORDER BY _dq_number) <= _dq_copies;
