-- For each value of a determinant that has several rows: the dependant's commonest value, and the confidence that
-- a row with another is wrong. Texts that other rules found wrong vote as mended, and a reviewed row decides.
-- It takes one slice of the groups, which bounds the memory.
WITH _dq_pairs AS (
    SELECT _dq_raw, coalesce(g.mended, _dq_raw) AS _dq_group, _dq_text, count(*) AS _dq_n, sum(_dq_own) AS _dq_weight
    FROM (SELECT $given AS _dq_raw, $value AS _dq_text, $vote AS _dq_own FROM $rows)
    LEFT JOIN (FROM _dq_mended WHERE name = $given_name) AS g ON g.text = _dq_raw
    WHERE _dq_group <> '' AND hash(_dq_group) % $slices = $slice
    GROUP BY ALL
),
_dq_votes AS MATERIALIZED (
    SELECT
        _dq_raw,
        _dq_group,
        CASE WHEN v.text IS NULL THEN _dq_text ELSE nullif(v.mended, '') END AS _dq_vote,
        _dq_n,
        _dq_weight,
        false AS _dq_reviewed
    FROM _dq_pairs
    LEFT JOIN (FROM _dq_mended WHERE name = $value_name) AS v ON v.text = _dq_text
    UNION ALL
    SELECT NULL, unnest($reviewed_givens::VARCHAR[]), unnest($reviewed_values::VARCHAR[]), 0, 0, true
),
-- Most groups are unanimous, and need no count of their votes.
_dq_divided AS MATERIALIZED (SELECT _dq_group FROM _dq_votes GROUP BY _dq_group HAVING count(*) > 1),
_dq_disputed AS MATERIALIZED (FROM _dq_votes SEMI JOIN _dq_divided USING (_dq_group)),
_dq_tallies AS (
    SELECT
        _dq_group,
        _dq_vote,
        CASE WHEN _dq_vote IS NULL THEN 0 ELSE sum(_dq_weight)::DOUBLE END AS _dq_for,
        sum(_dq_n)::BIGINT AS _dq_all,
        -- One reviewed row does not overturn dozens, unless those come from sources that are often wrong.
        bool_or(_dq_reviewed AND _dq_vote IS NOT NULL)
            AND ($exceptions = 1 OR 5 * (sum(_dq_n) + 1) >= sum(sum(_dq_n)) OVER (PARTITION BY _dq_group)) AS _dq_known
    FROM _dq_disputed
    GROUP BY _dq_group, _dq_vote
),
_dq_groups AS (
    SELECT
        _dq_group,
        arg_max(_dq_vote, (_dq_known, _dq_for, _dq_vote)) AS _dq_expected,
        max(_dq_for) AS _dq_first,
        CASE WHEN count(_dq_vote) > 1 THEN max(_dq_for, 2)[2] ELSE 0 END AS _dq_second,
        sum(_dq_for) * $exceptions AS _dq_slips,
        count_if(_dq_known) AS _dq_answers
    FROM _dq_tallies
    GROUP BY _dq_group
    HAVING sum(_dq_all) > 1
),
_dq_outcomes AS (
    SELECT _dq_raw, _dq_expected, _dq_first, _dq_second, _dq_slips, _dq_answers
    FROM (SELECT DISTINCT _dq_raw, _dq_group FROM _dq_disputed WHERE _dq_raw IS NOT NULL)
    JOIN _dq_groups USING (_dq_group)
    UNION ALL
    SELECT _dq_raw, _dq_vote, _dq_weight::DOUBLE, 0, _dq_weight::DOUBLE * $exceptions, 0
    FROM _dq_votes ANTI JOIN _dq_divided USING (_dq_group)
    WHERE _dq_n > 1
)
SELECT
    _dq_raw,
    _dq_expected,
    -- A majority is as sure as its lead is long, and as its share is large. A tie is a little under even.
    round(CASE WHEN _dq_answers = 1 THEN 0.97 ELSE $trust * least(
        1 - 0.5 * 0.3 ** (_dq_first - _dq_second), _dq_first ** 2 / (_dq_first ** 2 + _dq_second ** 2)
    ) END, 3)
FROM _dq_outcomes
-- A second value that is far too common for slips is honest, as Portland is in both Oregon and Maine.
WHERE _dq_expected IS NOT NULL AND _dq_answers <= 1
    AND _dq_second <= greatest(2 + _dq_slips + 3 * sqrt(_dq_slips), 0.15 * _dq_first);
