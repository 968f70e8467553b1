-- Cut each feature into intervals of about equal mass, or at the given cuts. The input has a row per
-- _dq_feature and distinct _dq_value, with its _dq_mass. A value is placed by the middle of its mass, so
-- a very common one does not swallow its neighbours. Where there are no more values with mass than bins,
-- each gets an interval, and so does each run of massless values between them.
CREATE OR REPLACE MACRO _dq_intervals(_dq_table, _dq_bins, _dq_cuts) AS TABLE
WITH _dq_sizes AS (
    SELECT
        _dq_feature AS _dq_of,
        sum(_dq_mass::DOUBLE) FILTER (isfinite(_dq_value)) AS _dq_total,
        count(*) FILTER (isfinite(_dq_value) AND _dq_mass > 0) <= _dq_bins AS _dq_few
    FROM query_table(_dq_table)
    GROUP BY _dq_feature
),
_dq_placed AS (
    SELECT
        _dq_feature,
        _dq_value,
        sum(CASE WHEN _dq_few THEN sign(_dq_mass) ELSE _dq_mass::DOUBLE END) OVER _dq_rising AS _dq_reached,
        CASE
            WHEN _dq_few THEN 2 * _dq_reached - sign(_dq_mass)
            ELSE floor(_dq_bins * (_dq_reached - _dq_mass / 2) / _dq_total)
        END AS _dq_band
    FROM query_table(_dq_table) JOIN _dq_sizes ON _dq_feature IS NOT DISTINCT FROM _dq_of
    WHERE _dq_cuts IS NULL AND isfinite(_dq_value) AND (_dq_few OR _dq_mass > 0)
    WINDOW _dq_rising AS (PARTITION BY _dq_feature ORDER BY _dq_value ASC NULLS LAST ROWS UNBOUNDED PRECEDING)
),
_dq_edges AS (
    SELECT _dq_feature, min(_dq_value) AS _dq_lower
    FROM _dq_placed
    GROUP BY _dq_feature, _dq_band
    QUALIFY _dq_band > min(_dq_band) OVER (PARTITION BY _dq_feature)
    UNION
    SELECT _dq_of, unnest(list_concat(
        ['-inf'::DOUBLE], list_filter(_dq_cuts::DOUBLE[], lambda _dq_cut: isfinite(_dq_cut))
    ))
    FROM _dq_sizes
    WHERE CASE
        WHEN _dq_bins >= 1 AND _dq_bins = floor(_dq_bins) THEN true
        ELSE error('bins must be a whole number, 1 or more.')
    END
)
SELECT
    _dq_feature,
    _dq_lower,
    lead(_dq_lower, 1, 'inf'::DOUBLE) OVER (PARTITION BY _dq_feature ORDER BY _dq_lower ASC NULLS LAST) AS _dq_upper
FROM _dq_edges;

-- Whether a value lies in [lower, upper). Infinity lies in the last interval; NULL and NaN in none.
CREATE OR REPLACE MACRO _dq_within(_dq_x, _dq_from, _dq_to) AS
_dq_x >= _dq_from AND CASE WHEN isinf(_dq_x) THEN sign(_dq_x) * 1.7976931348623157e308 ELSE _dq_x END < _dq_to;

-- An interval's label, with every digit of its edges.
CREATE OR REPLACE MACRO _dq_interval_label(_dq_from, _dq_to) AS
regexp_replace('[' || (_dq_from + 0)::VARCHAR || ', ' || (_dq_to + 0)::VARCHAR || ')', '\.0([,)])', '\1', 'g');
