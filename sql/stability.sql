-- Whether a category is common enough in a table for a bin of its own: 1% of the rows, and ten of them.
CREATE OR REPLACE MACRO _dq_is_common(_dq_n, _dq_all) AS _dq_n >= 10 AND _dq_n * 100 >= _dq_all;

-- A bin's share of one table, for PSI. Where a table lacks the bin, half a row is added to both counts. That half
-- row never weighs more than the other table's share, since a small table lacks a rare bin by chance.
CREATE OR REPLACE MACRO _dq_filled_share(_dq_own, _dq_other, _dq_all, _dq_all_other) AS
CASE
    WHEN _dq_own > 0 THEN _dq_share(_dq_own, _dq_other, _dq_all, 1)
    WHEN _dq_all > 0 THEN least(0.5e0 / _dq_all, _dq_share(_dq_other, 0, _dq_all_other, 1))
END;

-- The one definition of PSI, bin by bin. The input has a row for each _dq_feature and bin or category, with
-- _dq_place, _dq_label, _dq_is_level, and its counts _dq_before and _dq_after.
-- Among more than 20 categories, the rare ones share the bin (other). A long list of codes always gains some
-- new ones, about as often as it has codes that were seen once (Good and Turing). So new rare codes go to
-- (other) too, up to four standard deviations above that count, and only the rest go to (unseen).
CREATE OR REPLACE MACRO _dq_stability(_dq_table) AS TABLE
WITH _dq_sized AS MATERIALIZED (
    SELECT
        *,
        sum(_dq_before) OVER _dq_own AS _dq_all_before,
        sum(_dq_after) OVER _dq_own AS _dq_all_after,
        _dq_is_level AND count_if(_dq_is_level) OVER _dq_own > 20
            AND NOT _dq_is_common(_dq_before, _dq_all_before)
            AND NOT _dq_is_common(_dq_after, _dq_all_after) AS _dq_rare
    FROM query_table(_dq_table)
    WHERE _dq_before + _dq_after > 0
    WINDOW _dq_own AS (PARTITION BY _dq_feature)
),
_dq_pools AS (
    SELECT
        _dq_feature,
        _dq_all_before,
        _dq_all_after,
        sum(_dq_before) AS _dq_pooled_before,
        sum(_dq_after) AS _dq_pooled_after,
        _dq_all_after::DOUBLE / greatest(_dq_all_before, 1) AS _dq_scale,
        (count_if(_dq_before = 1) + 1) * _dq_scale AS _dq_expected,
        greatest(0, ceil(
            sum(_dq_after) FILTER (_dq_before = 0) - _dq_expected - 4 * sqrt(_dq_expected * (1 + _dq_scale))
        ))::BIGINT AS _dq_unseen
    FROM _dq_sized
    WHERE _dq_rare
    GROUP BY _dq_feature, _dq_all_before, _dq_all_after
),
_dq_pooled AS (
    SELECT _dq_feature, _dq_place, _dq_label, _dq_before, _dq_after, _dq_all_before, _dq_all_after
    FROM _dq_sized
    WHERE NOT _dq_rare
    UNION ALL
    SELECT
        _dq_feature, NULL, unnest(['(other)', '(unseen)']), unnest([_dq_pooled_before, 0]),
        unnest([_dq_pooled_after - _dq_unseen, _dq_unseen]), _dq_all_before, _dq_all_after
    FROM _dq_pools
)
SELECT
    * REPLACE (_dq_before::BIGINT AS _dq_before, _dq_after::BIGINT AS _dq_after),
    _dq_filled_share(_dq_before, _dq_after, _dq_all_before, _dq_all_after) AS _dq_then,
    _dq_filled_share(_dq_after, _dq_before, _dq_all_after, _dq_all_before) AS _dq_now,
    (_dq_now - _dq_then) * ln(_dq_now / _dq_then) AS _dq_psi
FROM _dq_pooled
WHERE _dq_before + _dq_after > 0;

-- A count's part in the G statistic.
CREATE OR REPLACE MACRO _dq_deviance(_dq_n, _dq_expected) AS
CASE WHEN _dq_n > 0 THEN 2 * _dq_n * ln(_dq_n / _dq_expected) ELSE 0 END;

-- Each feature's PSI, and the p-value of the G-test that both tables come from one distribution. G runs high in
-- bins that expect few rows, by about 1 / (6 * expected) as Williams gives it, and never by more than a sixth.
CREATE OR REPLACE MACRO _dq_stability_tests(_dq_table) AS TABLE
WITH _dq_expecting AS (
    SELECT *, (_dq_before + _dq_after)::DOUBLE / (_dq_all_before + _dq_all_after) AS _dq_joint
    FROM _dq_stability(_dq_table)
),
_dq_summed AS (
    SELECT
        _dq_feature,
        sum(_dq_psi) AS _dq_total,
        count(*) - 1 AS _dq_freedom,
        sum(_dq_deviance(_dq_before, _dq_joint * _dq_all_before) + _dq_deviance(_dq_after, _dq_joint * _dq_all_after))
            / (1 + avg(1 / (6 * greatest(_dq_joint * least(_dq_all_before, _dq_all_after), 1)))) AS _dq_g
    FROM _dq_expecting
    GROUP BY _dq_feature
)
SELECT
    _dq_feature,
    _dq_total AS _dq_psi,
    CASE WHEN _dq_total IS NOT NULL THEN _dq_chi_square_tail(_dq_g, _dq_freedom) END AS _dq_p
FROM _dq_summed;

-- The input of _dq_stability, from a model's training profile and a table's counts by the same keys. A key that
-- the profile lacks is a category that training never saw. _dq_is_category has a BOOLEAN for each feature.
-- Positions past the last feature go round again, once for each further segment.
CREATE OR REPLACE MACRO _dq_profile_bins(_dq_trained, _dq_counts, _dq_is_category) AS TABLE
WITH _dq_matched AS (
    SELECT
        coalesce(_dq_a.position, _dq_b.position) AS _dq_feature,
        coalesce(_dq_a.missing, false) AS _dq_missing,
        _dq_is_category[_dq_feature % len(_dq_is_category) + 1] AND NOT _dq_missing AS _dq_is_level,
        CASE WHEN _dq_is_level THEN coalesce(_dq_a.number, _dq_b.number) END AS _dq_number,
        CASE WHEN _dq_is_level THEN encode(coalesce(_dq_a.level, _dq_b.level)) END AS _dq_level,
        _dq_a.bin AS _dq_place,
        _dq_a.label AS _dq_name,
        _dq_a.outside IS NOT false AS _dq_is_outside,
        coalesce(_dq_a.n, 0) AS _dq_n_a,
        coalesce(_dq_b.n, 0) AS _dq_n_b
    FROM query_table(_dq_trained) AS _dq_a FULL JOIN query_table(_dq_counts) AS _dq_b
        ON _dq_a.position = _dq_b.position AND _dq_a.number = _dq_b.number AND encode(_dq_a.level) = encode(_dq_b.level)
)
SELECT
    _dq_feature,
    _dq_place,
    _dq_missing,
    _dq_is_level,
    -- Format 1 gave labels to the commonest categories only.
    CASE
        WHEN any_value(_dq_name) = '(other)' THEN coalesce(nullif(decode(_dq_level), ''), _dq_number::VARCHAR)
        ELSE any_value(_dq_name)
    END AS _dq_label,
    sum(_dq_n_a) AS _dq_before,
    sum(_dq_n_b) AS _dq_after,
    sum(CASE WHEN _dq_is_outside THEN _dq_n_b ELSE 0 END) AS _dq_outside
FROM _dq_matched
GROUP BY _dq_feature, _dq_place, _dq_missing, _dq_is_level, _dq_number, _dq_level;
