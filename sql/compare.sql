-- Compares a champion's score with a challenger's on the same rows. Each metric has a paired test: DeLong's for gini,
-- and Student's t on the rows' losses for mae, brier and log_loss. winner is 'champion' or 'challenger' if
-- p_value < 0.05, and otherwise 'tie'.
-- Only rows with a target and both scores are used. A metric that is undefined (gini with one class, or a loss with a
-- score outside [0, 1]) is NULL, and so are its p_value and winner.
-- Columns: segment, metric, n, champion, challenger, difference, p_value, winner.
-- Example: FROM dq_compare('loans', defaulted, -income, amount / income, segment := split);
CREATE OR REPLACE MACRO dq_compare(tbl, target, champion, challenger, segment := NULL) AS TABLE
WITH _dq_read AS (
    SELECT
        _dq_exact(_dq_column(segment)) AS _dq_segment,
        _dq_outcome(target) AS _dq_bad,
        _dq_number(champion) AS _dq_old,
        _dq_number(challenger) AS _dq_new
    FROM query_table(tbl)
),
_dq_pairs AS MATERIALIZED (
    FROM _dq_read WHERE _dq_bad IS NOT NULL AND NOT isnan(_dq_old) AND NOT isnan(_dq_new)
),
_dq_olds AS (SELECT _dq_segment, _dq_bad, 1e0 AS _dq_w, _dq_old AS _dq_value FROM _dq_pairs),
_dq_news AS (SELECT _dq_segment, _dq_bad, 1e0 AS _dq_w, _dq_new AS _dq_value FROM _dq_pairs),
_dq_placed AS (
    SELECT
        _dq_pairs.*,
        CASE WHEN _dq_bad THEN _dq_a._dq_bad_place ELSE _dq_a._dq_good_place END AS _dq_old_place,
        CASE WHEN _dq_bad THEN _dq_b._dq_bad_place ELSE _dq_b._dq_good_place END AS _dq_new_place
    FROM _dq_pairs
    JOIN _dq_placements('_dq_olds') AS _dq_a
        ON _dq_a._dq_segment IS NOT DISTINCT FROM _dq_pairs._dq_segment AND _dq_a._dq_value = _dq_old
    JOIN _dq_placements('_dq_news') AS _dq_b
        ON _dq_b._dq_segment IS NOT DISTINCT FROM _dq_pairs._dq_segment AND _dq_b._dq_value = _dq_new
),
_dq_classes AS (
    SELECT
        _dq_segment,
        count(*) AS _dq_n,
        favg(_dq_old_place) AS _dq_old_auc,
        favg(_dq_new_place) AS _dq_new_auc,
        var_samp(_dq_new_place - _dq_old_place) / count(*) AS _dq_part
    FROM _dq_placed
    GROUP BY _dq_segment, _dq_bad
),
_dq_losses AS (
    SELECT
        _dq_segment,
        unnest([2, 3, 4]) AS _dq_order,
        unnest(_dq_row_losses(_dq_hit(_dq_bad, _dq_old))) AS _dq_old_loss,
        unnest(_dq_row_losses(_dq_hit(_dq_bad, _dq_new))) AS _dq_new_loss
    FROM _dq_pairs
),
_dq_tests AS (
    SELECT
        _dq_segment,
        1 AS _dq_order,
        sum(_dq_n)::BIGINT AS _dq_rows,
        2 * avg(_dq_old_auc) - 1 AS _dq_before,
        2 * avg(_dq_new_auc) - 1 AS _dq_after,
        CASE WHEN count(_dq_part) = 2 THEN 2 * sqrt(sum(_dq_part)) END AS _dq_error,
        NULL::DOUBLE AS _dq_freedom
    FROM _dq_classes
    GROUP BY _dq_segment
    UNION ALL
    SELECT
        _dq_segment,
        _dq_order,
        count(*),
        CASE WHEN count(_dq_old_loss) = count(*) THEN favg(_dq_old_loss) END,
        CASE WHEN count(_dq_new_loss) = count(*) THEN favg(_dq_new_loss) END,
        sqrt(var_samp(_dq_new_loss - _dq_old_loss) / count(*)),
        count(*) - 1
    FROM _dq_losses
    GROUP BY _dq_segment, _dq_order
),
_dq_statistics AS (
    SELECT
        *,
        _dq_after - _dq_before AS _dq_change,
        -- Scores that differ only by rounding must not win on a standard error of next to nothing.
        CASE
            WHEN abs(_dq_change) < 1e-14 THEN 0 * _dq_error
            ELSE _dq_change / (_dq_error + 1e-100)
        END AS _dq_statistic
    FROM _dq_tests
)
SELECT
    _dq_segment AS segment,
    ['gini', 'mae', 'brier', 'log_loss'][_dq_order] AS metric,
    _dq_rows AS n,
    _dq_before AS champion,
    _dq_after AS challenger,
    _dq_change AS difference,
    _dq_two_tails(_dq_statistic, _dq_freedom) AS p_value,
    CASE
        WHEN p_value < 0.05 AND (_dq_change > 0) = (metric = 'gini') THEN 'challenger'
        WHEN p_value < 0.05 THEN 'champion'
        WHEN _dq_change IS NOT NULL THEN 'tie'
    END AS winner
FROM _dq_statistics
ORDER BY _dq_segment ASC NULLS LAST, _dq_order ASC NULLS LAST;
