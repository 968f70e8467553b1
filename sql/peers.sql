-- A ratio in words, such as "35% more than" or "2.1 times as much as".
CREATE OR REPLACE MACRO _dq_times(_dq_ratio) AS
CASE
    WHEN _dq_ratio >= 1.95 THEN format('{:.1f} times as much as', _dq_ratio)
    WHEN abs(_dq_ratio - 1) < 0.01 THEN 'about as much as'
    WHEN _dq_ratio > 1 THEN format('{:.0f}% more than', 100 * (_dq_ratio - 1))
    ELSE format('{:.0f}% less than', 100 * (1 - _dq_ratio))
END;

-- Compares each entity, such as a provider or branch, with its peers, and lists the most unusual first. The measure
-- 'price' compares amounts for the same codes, and needs amount. 'mix' compares how expensive the entity's codes are,
-- and needs amount and code. 'busiest day' compares that day with the entity's other days, and needs day.
-- observed, expected and excess are money, or rows for a busiest day. ratio is observed / expected. Its control limits,
-- low and high, allow for chance and for normal differences between entities. dq_flag is true above high, where z is 3.
-- An entity needs min_rows usable rows to be listed. z and the limits are NULL unless its peer group has five listed
-- entities. NULL entities, NULL or zero amounts, codes that no peer uses, and NULL days are ignored. NULL counts as a
-- code, and as a peer group. A negative amount cancels an equal one with the same entity and code, or else is
-- subtracted as a refund.
-- Columns: entity, peer_group, measure, n, observed, expected, ratio, low, high, z, excess, day, dq_flag, note.
-- Example: FROM dq_peers('services', region, amount := billed, code := service_code, day := served, min_rows := 10);
CREATE OR REPLACE MACRO dq_peers(
    tbl, entity, amount := NULL, code := NULL, day := NULL, peer_group := NULL, min_rows := 30
) AS TABLE
WITH _dq_given_as AS (
    SELECT (SELECT _dq_type FROM _dq_described(tbl, code)) <> '"NULL"' AS _dq_has_code, coalesce(
        (FROM _dq_misnamed(tbl, entity)),
        (FROM _dq_misnamed(tbl, code)),
        (FROM _dq_misnamed(tbl, peer_group)),
        (FROM _dq_undated(tbl, day)),
        (SELECT 'dq_peers has nothing to compare. Give amount, day or both.'
            FROM _dq_described(tbl, day) AS _dq_a, _dq_described(tbl, amount) AS _dq_b
            WHERE _dq_a._dq_type = '"NULL"' AND _dq_b._dq_type = '"NULL"')
    ) AS _dq_complaint
),
_dq_measured AS (
    FROM _dq_peer_amounts(tbl, entity, amount, code, peer_group)
    WHERE _dq_measure = 'price' OR (SELECT _dq_has_code FROM _dq_given_as)
    UNION ALL BY NAME
    FROM _dq_peer_days(tbl, entity, day, peer_group)
),
_dq_centred AS (
    SELECT
        *,
        count(*) OVER _dq_peers AS _dq_entities,
        _dq_level - median(_dq_level) OVER _dq_peers AS _dq_gap,
        -- With fewer, one unusual entity cannot be told from the differences between all.
        _dq_entities >= 5 AS _dq_is_judged,
        -- The median of this is the variance between entities at which half of them have a z within the quartiles
        -- of a normal distribution, 0.6745 either way.
        CASE WHEN _dq_is_judged THEN (_dq_gap / 0.6745) ** 2 - _dq_variance END AS _dq_surplus
    FROM _dq_measured
    WHERE _dq_n >= (SELECT _dq_row_count(min_rows, 'min_rows'))
    WINDOW _dq_peers AS (PARTITION BY _dq_measure, _dq_group)
),
-- An estimate from few entities is widened, much as Student's t is. A group of under 20 borrows that of all groups.
_dq_dispersed AS (
    SELECT
        *,
        CASE
            WHEN _dq_entities >= 20 THEN median(_dq_surplus) OVER _dq_peers * (1 + 6 / (_dq_entities - 1)::DOUBLE) ** 2
            WHEN _dq_is_judged THEN median(_dq_surplus) OVER _dq_all * (1 + 6 / (count(_dq_surplus) OVER _dq_all - 1)::DOUBLE) ** 2
        END AS _dq_between
    FROM _dq_centred
    WINDOW _dq_peers AS (PARTITION BY _dq_measure, _dq_group), _dq_all AS (PARTITION BY _dq_measure)
),
_dq_judged AS (
    SELECT
        *,
        -- Entities are taken to differ by 3% at least, so that no number of rows makes a gap under 9% a finding.
        CASE WHEN _dq_is_judged THEN sqrt(_dq_variance + greatest(_dq_between, 0.03 ** 2)) END AS _dq_error,
        _dq_gap / _dq_error AS _dq_z,
        exp(_dq_gap) AS _dq_ratio,
        -- Mix starts from the money that price expects, so that the two excesses add up.
        CASE
            WHEN _dq_measure = 'mix'
                THEN _dq_sum / exp(max(CASE WHEN _dq_measure = 'price' THEN _dq_gap END) OVER (PARTITION BY _dq_group, _dq_entity))
            ELSE _dq_sum
        END AS _dq_observed,
        _dq_observed / _dq_ratio AS _dq_expected
    FROM _dq_dispersed
),
_dq_worded AS (
    SELECT
        *,
        CASE
            WHEN _dq_measure = 'busiest day' THEN format(
                'Its busiest day, {}, has {:,} {}, where about {:,} would be usual.',
                _dq_day::VARCHAR, _dq_observed::BIGINT, CASE WHEN _dq_observed = 1 THEN 'row' ELSE 'rows' END, round(_dq_expected)::BIGINT
            )
            ELSE CASE
                WHEN _dq_measure = 'mix' THEN 'The codes that it uses usually cost ' || _dq_times(_dq_ratio) || ' those that its peers use'
                WHEN (SELECT _dq_has_code FROM _dq_given_as) THEN 'Its amounts are ' || _dq_times(_dq_ratio) || ' its peers'' for the same codes'
                ELSE 'Its amounts are ' || _dq_times(_dq_ratio) || ' its peers'''
            END || format(
                ': {:,.0f} {} in {:,} {}.',
                abs(_dq_observed - _dq_expected), CASE WHEN _dq_ratio < 1 THEN 'less' ELSE 'more' END,
                _dq_n, CASE WHEN _dq_n = 1 THEN 'row' ELSE 'rows' END
            )
        END
        || CASE WHEN _dq_measure = 'price' AND _dq_has_credits THEN ' Reversals and refunds are taken off.' ELSE '' END
        || CASE
            WHEN _dq_measure = 'price' AND _dq_left_out >= 1
                THEN format(' No amount counts for more than 5 times the median. The money above that limit totals {:,.0f}.', _dq_left_out)
            ELSE ''
        END
        || CASE WHEN _dq_is_judged THEN '' ELSE ' It has too few peers to be judged.' END AS _dq_note
    FROM _dq_judged
)
SELECT
    _dq_entity AS entity,
    _dq_group AS peer_group,
    _dq_measure AS measure,
    _dq_n AS n,
    _dq_observed AS observed,
    _dq_expected AS expected,
    _dq_ratio AS ratio,
    exp(-3 * _dq_error) AS low,
    exp(3 * _dq_error) AS high,
    _dq_z AS z,
    _dq_observed - _dq_expected AS excess,
    _dq_day AS day,
    coalesce(_dq_z > 3, false) AS dq_flag,
    _dq_note AS note
FROM (
    FROM _dq_worded
    UNION ALL BY NAME
    -- No row, or the complaint, even where DuckDB can tell that nothing is measured.
    (
        SELECT range::DOUBLE AS _dq_z FROM range(9)
        LIMIT (SELECT CASE WHEN _dq_complaint IS NULL THEN 0 ELSE error(_dq_complaint) END FROM _dq_given_as)
    )
)
-- Rounded, as the last digits of a sum depend on the order of the rows.
ORDER BY round(_dq_z, 9) DESC NULLS LAST, _dq_measure ASC NULLS LAST, _dq_group ASC NULLS LAST, _dq_entity ASC NULLS LAST;
