-- The ROC and precision-recall curves: what flagging every score at or above a threshold would give.
-- There is a row per distinct score, highest first. Rows with a NULL target, or a NULL or NaN score,
-- are left out. tpr is NULL without bads, and fpr without goods.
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

-- Score bands of about equal size, numbered from the highest scores down. Equal scores share a band.
CREATE OR REPLACE MACRO _dq_score_bands(_dq_table, _dq_target, _dq_input, _dq_bins) AS TABLE
WITH _dq_read AS (FROM _dq_scores(_dq_table, _dq_target, _dq_input, NULL, NULL)),
_dq_values AS MATERIALIZED (
    SELECT 0 AS _dq_feature, _dq_value, _dq_rows AS _dq_mass, _dq_bad_rows FROM _dq_score_counts('_dq_read')
)
SELECT
    row_number() OVER (ORDER BY _dq_lower DESC NULLS LAST) AS band,
    min(_dq_value) AS min_score,
    max(_dq_value) AS max_score,
    sum(_dq_mass)::BIGINT AS n,
    sum(_dq_bad_rows)::BIGINT AS bads,
    bads / n AS bad_rate,
    sum(_dq_value * _dq_mass) / n AS mean_score
FROM _dq_values JOIN _dq_intervals('_dq_values', _dq_bins, NULL) AS _dq_ranges
    ON _dq_values._dq_feature = _dq_ranges._dq_feature AND _dq_within(_dq_value, _dq_lower, _dq_upper)
GROUP BY _dq_lower;

-- The gains table: score bands of about equal size, riskiest first. Equal scores share a band, so there
-- can be fewer than `bins`. lift is the band's bad rate over the overall one. captured is the share of
-- all bads in this band and the riskier ones: against population, it is the Lorenz (CAP) curve.
-- Rows with a NULL target, or a NULL or NaN score, are left out.
-- Columns: band, min_score, max_score, n, bads, bad_rate, mean_score, lift, population, captured.
-- Example: FROM dq_gains('loans', defaulted, -income, bins := 5);
CREATE OR REPLACE MACRO dq_gains(tbl, target, score, bins := 10) AS TABLE
SELECT
    *,
    bad_rate / nullif(sum(bads) OVER () / sum(n) OVER (), 0) AS lift,
    sum(n) OVER (ORDER BY band ASC NULLS LAST) / sum(n) OVER () AS population,
    sum(bads) OVER (ORDER BY band ASC NULLS LAST) / nullif(sum(bads) OVER (), 0) AS captured
FROM _dq_score_bands(tbl, target, score, bins)
ORDER BY band ASC NULLS LAST;

-- Whether predicted probabilities come true, in the bands of dq_gains. expected_bads is the sum of a
-- band's scores. p_value is the exact two-sided binomial test of its bads against its mean score, so a
-- small one says that the band is miscalibrated. Both are NULL if any score is outside [0, 1].
-- Columns: band, min_score, max_score, n, bads, bad_rate, mean_score, expected_bads, p_value.
-- Example: FROM dq_calibration('loans', defaulted, 0.1);
CREATE OR REPLACE MACRO dq_calibration(tbl, target, score, bins := 10) AS TABLE
WITH _dq_bands AS (
    SELECT
        *,
        CASE WHEN bool_and(_dq_is_probability(min_score) AND _dq_is_probability(max_score)) OVER ()
            THEN mean_score
        END AS _dq_chance
    FROM _dq_score_bands(tbl, target, score, bins)
)
SELECT * EXCLUDE (_dq_chance), n * _dq_chance AS expected_bads, _dq_binomial_test(bads, n, _dq_chance) AS p_value
FROM _dq_bands
ORDER BY band ASC NULLS LAST;
