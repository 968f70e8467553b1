-- Measures how well a score ranks, and how accurate it is as a probability. n, bads, skipped, auc and gini are as in
-- dq_gini. gini_low and gini_high are DeLong's 95% interval, clipped to [-1, 1], and need two goods and two bads. ks is
-- the largest gap between the cumulative score distributions of goods and bads. mae, brier and log_loss are NULL in a
-- segment that has a score outside [0, 1].
-- A weight applies to everything except the counts. The interval treats it as a sampling weight or an amount, and not
-- as a number of rows, so doubling every weight changes nothing.
-- Columns: segment, n, bads, skipped, auc, gini, gini_low, gini_high, ks, mae, brier, log_loss.
-- Example: FROM dq_metrics('loans', defaulted, -income, segment := split);
CREATE OR REPLACE MACRO dq_metrics(tbl, target, score, segment := NULL, weight := NULL) AS TABLE
WITH _dq_read AS MATERIALIZED (FROM _dq_scores(tbl, target, score, segment, weight)),
_dq_tally AS (
    SELECT
        _dq_segment,
        count(_dq_value) AS _dq_n,
        count(_dq_value) FILTER (_dq_bad) AS _dq_n_bad,
        count(*) - count(_dq_value) AS _dq_skipped,
        CASE WHEN count(_dq_loss[1]) = count(_dq_value) THEN nullif(sum(_dq_w) FILTER (_dq_value IS NOT NULL), 0) END
            AS _dq_total,
        {
            'mae': fsum(_dq_w * _dq_loss[1]) / _dq_total,
            'brier': fsum(_dq_w * _dq_loss[2]) / _dq_total,
            'log_loss': fsum(_dq_w * _dq_loss[3]) / _dq_total
        } AS _dq_losses
    FROM (SELECT *, _dq_row_losses(_dq_hit(_dq_bad, _dq_value)) AS _dq_loss FROM _dq_read)
    GROUP BY _dq_segment
),
_dq_figures AS (SELECT *, 2 * 1.959963984540054e0 * sqrt(_dq_variance) AS _dq_margin FROM _dq_aucs('_dq_read'))
SELECT
    _dq_segment AS segment,
    _dq_n AS n,
    _dq_n_bad AS bads,
    _dq_skipped AS skipped,
    _dq_auc AS auc,
    2 * _dq_auc - 1 AS gini,
    CASE WHEN _dq_margin IS NOT NULL THEN greatest(gini - _dq_margin, -1) END AS gini_low,
    CASE WHEN _dq_margin IS NOT NULL THEN least(gini + _dq_margin, 1) END AS gini_high,
    _dq_ks AS ks,
    unnest(_dq_losses)
FROM _dq_tally LEFT JOIN _dq_figures ON _dq_segment IS NOT DISTINCT FROM _dq_of
ORDER BY _dq_segment ASC NULLS LAST;
