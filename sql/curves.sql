-- Returns the ROC and precision-recall curves: the result of flagging every score at or above each threshold. There is
-- one row for each distinct score, highest first. Rows with a NULL target, or a NULL or NaN score, are left out. tpr is
-- NULL if there are no bads, and fpr if there are no goods.
-- Columns: threshold, tp, fp, fn, tn, tpr, fpr, precision, f1.
-- Example: FROM dq_roc('loans', defaulted, -income) ORDER BY f1 DESC LIMIT 1;
CREATE OR REPLACE MACRO dq_roc(tbl, target, score) AS TABLE
WITH _dq_read AS (FROM _dq_scores(tbl, target, score, NULL, NULL)),
_dq_used AS MATERIALIZED (FROM _dq_score_totals('_dq_read')),
_dq_sizes AS (SELECT sum(_dq_goods)::BIGINT AS _dq_all_goods, sum(_dq_bads)::BIGINT AS _dq_all_bads FROM _dq_used)
SELECT
    _dq_value AS threshold,
    _dq_all_bads - (_dq_bads_to - _dq_bads)::BIGINT AS tp,
    _dq_all_goods - (_dq_goods_to - _dq_goods)::BIGINT AS fp,
    _dq_all_bads - tp AS fn,
    _dq_all_goods - fp AS tn,
    tp / nullif(_dq_all_bads, 0) AS tpr,
    fp / nullif(_dq_all_goods, 0) AS fpr,
    tp / (tp + fp) AS "precision",
    2 * tp / (2 * tp + fp + fn) AS f1
FROM _dq_used, _dq_sizes
ORDER BY _dq_value DESC NULLS LAST;

-- Each segment's score bands of about equal weight, numbered from the highest scores down. Equal scores share one.
CREATE OR REPLACE MACRO _dq_score_bands(_dq_table, _dq_target, _dq_input, _dq_bins, _dq_by, _dq_weight) AS TABLE
WITH _dq_read AS (FROM _dq_scores(_dq_table, _dq_target, _dq_input, _dq_by, _dq_weight) WHERE _dq_w > 0),
_dq_values AS MATERIALIZED (
    SELECT _dq_segment AS _dq_feature, _dq_value, _dq_rows, _dq_bad_rows, _dq_bads, _dq_goods + _dq_bads AS _dq_mass
    FROM _dq_score_counts('_dq_read')
)
SELECT
    _dq_values._dq_feature AS _dq_segment,
    sum(_dq_mass) AS _dq_band_weight,
    sum(_dq_bads) AS _dq_bad_weight,
    row_number() OVER (PARTITION BY _dq_values._dq_feature ORDER BY _dq_lower DESC NULLS LAST) AS band,
    min(_dq_value) AS min_score,
    max(_dq_value) AS max_score,
    sum(_dq_rows)::BIGINT AS n,
    sum(_dq_bad_rows)::BIGINT AS bads,
    _dq_bad_weight / _dq_band_weight AS bad_rate,
    sum(_dq_value * _dq_mass) / _dq_band_weight AS mean_score
FROM _dq_values JOIN _dq_intervals('_dq_values', _dq_bins, NULL) AS _dq_ranges
    ON _dq_values._dq_feature IS NOT DISTINCT FROM _dq_ranges._dq_feature AND _dq_within(_dq_value, _dq_lower, _dq_upper)
GROUP BY _dq_values._dq_feature, _dq_lower;

-- Returns the gains table: score bands of about equal size, riskiest first. Equal scores share a band, so there can be
-- fewer than `bins`. lift is the band's bad rate divided by the overall bad rate. captured is the share of all bads
-- that are in this band or a riskier one. Plotted against population, it is the Lorenz (CAP) curve.
-- With a weight, n and bads still count rows, and everything else is weighted, including the bands' sizes. Rows with a
-- NULL target, a NULL or NaN score, or a weight that is NULL or 0, are left out.
-- Columns: band, min_score, max_score, n, bads, bad_rate, mean_score, lift, population, captured.
-- Example: FROM dq_gains('loans', defaulted, -income, bins := 5);
CREATE OR REPLACE MACRO dq_gains(tbl, target, score, bins := 10, weight := NULL) AS TABLE
SELECT
    * EXCLUDE (_dq_segment, _dq_band_weight, _dq_bad_weight),
    bad_rate / nullif(sum(_dq_bad_weight) OVER () / sum(_dq_band_weight) OVER (), 0) AS lift,
    sum(_dq_band_weight) OVER (ORDER BY band ASC NULLS LAST) / sum(_dq_band_weight) OVER () AS population,
    sum(_dq_bad_weight) OVER (ORDER BY band ASC NULLS LAST) / nullif(sum(_dq_bad_weight) OVER (), 0) AS captured
FROM _dq_score_bands(tbl, target, score, bins, NULL, weight)
ORDER BY band ASC NULLS LAST;

-- Compares predicted probabilities with observed bad rates, in the same score bands as dq_gains. expected_bads is the
-- sum of a band's scores. p_value is the exact two-sided binomial test of its bads against its mean score, so a small
-- value means that the band is miscalibrated. Both are NULL if any score is outside [0, 1].
-- With a segment, each segment has its own bands, and the first column is segment.
-- Columns: band, min_score, max_score, n, bads, bad_rate, mean_score, expected_bads, p_value.
-- Example: FROM dq_calibration('loans', defaulted, 0.1);
CREATE OR REPLACE MACRO dq_calibration(tbl, target, score, bins := 10, segment := NULL) AS TABLE
WITH _dq_bands AS (
    SELECT
        *,
        CASE WHEN bool_and(_dq_is_probability(min_score) AND _dq_is_probability(max_score)) OVER _dq_own
            THEN mean_score
        END AS _dq_chance
    FROM _dq_score_bands(tbl, target, score, bins, _dq_optional_segment(segment), NULL)
    WINDOW _dq_own AS (PARTITION BY _dq_segment)
)
SELECT
    unnest(_dq_with_segment(_dq_segment, {'band': band})),
    * EXCLUDE (_dq_segment, _dq_band_weight, _dq_bad_weight, band, _dq_chance),
    n * _dq_chance AS expected_bads,
    _dq_binomial_test(bads, n, _dq_chance) AS p_value
FROM _dq_bands
ORDER BY _dq_segment ASC NULLS LAST, _dq_bands.band ASC NULLS LAST;
