-- A value as a number or a category, with the family of its type. Dates count as seconds.
CREATE OR REPLACE MACRO _dq_comparable(_dq_x) AS
{
    'family': CASE WHEN _dq_is_number(_dq_x) THEN 'numbers' WHEN _dq_is_moment(_dq_x) THEN 'dates' ELSE 'categories' END,
    'number': CASE
        WHEN _dq_is_number(_dq_x) THEN _dq_known(_dq_as_written(_dq_x))
        WHEN _dq_is_moment(_dq_x) THEN epoch(try_cast(_dq_x AS TIMESTAMP))
    END,
    'category': CASE WHEN NOT (_dq_is_number(_dq_x) OR _dq_is_moment(_dq_x)) THEN _dq_column(_dq_x)::VARCHAR END
};

-- An edge between dates, from its seconds.
CREATE OR REPLACE MACRO _dq_date_label(_dq_seconds) AS
CASE
    WHEN isfinite(_dq_seconds) THEN replace(make_timestamp((_dq_seconds * 1e6)::BIGINT)::VARCHAR, ' 00:00:00', '')
    ELSE _dq_seconds::VARCHAR
END;

-- Returns the population stability index of a feature between two tables, bin by bin. Sum psi to get the index. By
-- convention, below 0.1 is stable, and above 0.25 is a shift. A model's NAME_drift uses the same definition.
-- Numbers and dates are divided into at most `bins` quantile intervals of `reference`, or compared by value if they
-- have no more distinct values than that. Other types have a bin for each value. With over 20 values, a value needs ten
-- rows and 1% of either table, and the rest share the bin (other). New values beyond the expected number go to
-- (unseen). NULL and NaN share a bin.
-- If a bin is empty in one table, 0.5 is added to both counts, and the bin is ignored if that table is too small to
-- expect it. If either table is empty, psi is NULL. Comparing numbers with text is an error.
-- With a segment, such as a month, each segment of `current` is compared with all of `reference`, and the first column
-- is segment.
-- Columns: bin, reference_n, current_n, reference_share, current_share, psi.
-- Example: WITH recent AS (FROM loans WHERE split = 'test') FROM dq_psi('loans', 'recent', income);
CREATE OR REPLACE MACRO dq_psi(reference, current, feature, bins := 10, segment := NULL) AS TABLE
WITH _dq_read AS (
    SELECT true AS _dq_old, NULL AS _dq_segment, _dq_comparable(feature) AS _dq_raw FROM query_table(reference)
    UNION ALL
    SELECT false, _dq_exact(_dq_optional_segment(segment)), _dq_comparable(feature) FROM query_table(current)
),
_dq_values AS MATERIALIZED (
    SELECT
        0 AS _dq_feature,
        _dq_exact(_dq_segment) AS _dq_part,
        _dq_raw['family'] AS _dq_family,
        _dq_raw['number'] AS _dq_value,
        _dq_exact(_dq_raw['category']) AS _dq_category,
        count(*) FILTER (_dq_old) AS _dq_mass,
        count(*) FILTER (NOT _dq_old) AS _dq_new
    FROM _dq_read
    GROUP BY ALL
),
-- Intervals are cut from a row per value, which takes a second grouping only if there are segments.
_dq_masses AS (
    SELECT _dq_feature, _dq_value, _dq_mass FROM _dq_values WHERE NOT _dq_is_segmented(_dq_part)
    UNION ALL
    SELECT _dq_feature, _dq_value, max(_dq_mass) FROM _dq_values WHERE _dq_is_segmented(_dq_part) GROUP BY ALL
),
_dq_families AS (
    SELECT CASE
        WHEN min(_dq_family) <> max(_dq_family) THEN error(
            'The feature holds ' || min(_dq_family) || ' in one table and ' || max(_dq_family) || ' in the other. Cast it.'
        )
        ELSE min(_dq_family) = 'dates'
    END AS _dq_dated
    FROM _dq_values
    WHERE _dq_value IS NOT NULL OR _dq_category IS NOT NULL
),
_dq_binned AS MATERIALIZED (
    SELECT _dq_part, _dq_lower, _dq_upper, _dq_category, sum(_dq_mass) AS _dq_n_old, sum(_dq_new) AS _dq_n_new
    FROM _dq_values LEFT JOIN _dq_intervals('_dq_masses', bins, NULL) AS _dq_ranges
        ON _dq_values._dq_feature = _dq_ranges._dq_feature AND _dq_within(_dq_value, _dq_lower, _dq_upper)
    GROUP BY ALL
),
_dq_segments AS (
    SELECT _dq_part AS _dq_feature FROM _dq_binned GROUP BY _dq_part
    QUALIFY sum(_dq_n_new) > 0 OR count(*) OVER () = 1
),
_dq_counts AS (
    SELECT
        _dq_feature,
        row_number() OVER (ORDER BY _dq_lower ASC NULLS LAST, _dq_category ASC NULLS LAST) AS _dq_place,
        coalesce(
            CASE
                WHEN (FROM _dq_families) THEN '[' || _dq_date_label(_dq_lower) || ', ' || _dq_date_label(_dq_upper) || ')'
                ELSE _dq_interval_label(_dq_lower, _dq_upper)
            END,
            _dq_category::VARCHAR
        ) AS _dq_label,
        _dq_category IS NOT NULL AS _dq_is_level,
        sum(_dq_n_old) AS _dq_before,
        coalesce(sum(_dq_n_new) FILTER (_dq_part IS NOT DISTINCT FROM _dq_feature), 0) AS _dq_after
    FROM _dq_segments JOIN _dq_binned ON _dq_part IS NULL OR _dq_part = _dq_feature
    GROUP BY _dq_feature, _dq_lower, _dq_upper, _dq_category
)
SELECT
    unnest(_dq_with_segment(_dq_feature, {'bin': _dq_label})),
    _dq_before AS reference_n,
    _dq_after AS current_n,
    _dq_before / nullif(_dq_all_before, 0) AS reference_share,
    _dq_after / nullif(_dq_all_after, 0) AS current_share,
    _dq_psi AS psi
FROM _dq_stability('_dq_counts')
ORDER BY
    _dq_feature ASC NULLS LAST, _dq_label IS NULL ASC NULLS LAST, _dq_place ASC NULLS LAST, _dq_label ASC NULLS LAST;
