-- The rows that are not among the known ones. Of rows that are exactly alike, as many are new as there are more.
WITH _dq_rows AS (SELECT *, row($typed) AS _dq_id, row_number() OVER () AS _dq_place FROM ($rows)),
_dq_known AS (SELECT row($names) AS _dq_known_id, count(*) AS _dq_copies FROM ($known) GROUP BY ALL)
SELECT * EXCLUDE (_dq_id, _dq_place, _dq_known_id, _dq_copies)
FROM _dq_rows LEFT JOIN _dq_known ON _dq_id IS NOT DISTINCT FROM _dq_known_id
QUALIFY row_number() OVER (PARTITION BY _dq_id ORDER BY _dq_place) > coalesce(_dq_copies, 0)
ORDER BY _dq_place;
