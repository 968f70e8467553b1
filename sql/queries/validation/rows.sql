-- All that the document needs of each row. Only those with an outcome and a score are `judged`.
CREATE OR REPLACE TEMP TABLE _dq_studied AS
WITH _dq_marked AS (
    SELECT
        *,
        $sample AS _dq_sample,
        $bad AS _dq_bad,
        $time AS _dq_time,
        $period AS _dq_period,
        $group AS _dq_group,
        $weight AS _dq_weight,
        $known_to_challenger AS _dq_known
    FROM $source
),
_dq_once AS (SELECT *, dq_score AS _dq_score, dq_flag AS _dq_flag, $grade AS _dq_grade FROM $apply('_dq_marked'))
SELECT
    _dq_sample AS sample,
    _dq_bad AS bad,
    _dq_time AS time,
    _dq_period AS period,
    _dq_group AS grp,
    _dq_weight AS weight,
    _dq_score AS score,
    CASE WHEN _dq_score IS NOT NULL THEN _dq_flag END AS flag,
    _dq_grade AS grade,
    dq_score AS challenger,
    _dq_known AS known_to_challenger,
    _dq_bad IS NOT NULL AND _dq_score IS NOT NULL AS judged
FROM $twice;
