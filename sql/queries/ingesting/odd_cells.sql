-- A column's distinct cells that are not written plainly. a and b are their readings under two rival habits, and
-- first and second are those in the column's type, if it holds them exactly. Zero has no unit.
CREATE TEMP TABLE $odd AS
WITH _dq_texts AS (
    SELECT $text AS text, $spelling AS spelling, count(*) AS n
    FROM $rows
    WHERE $spelling IS NOT NULL
    GROUP BY 1, 2
),
_dq_readings AS MATERIALIZED (SELECT *, $a AS a, $b AS b FROM _dq_texts)
SELECT
    *,
    ($first)::$type AS first,
    ($second)::$type AS second,
    CASE WHEN coalesce(a, b)::VARCHAR <> '0.0' THEN $unit END AS unit,
    $is_marker AS is_marker
FROM _dq_readings;
