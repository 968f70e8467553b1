-- Shows the effect of each possible cut-off. Rows that score below it are approved, and the others are declined, as
-- with dq_flag. There is one row for each distinct score, and a last one for infinity.
-- approved, bads and bad_rate describe the approved rows. profit is the sum of `gain` over the approved goods, minus
-- the sum of `loss` over the approved bads. Each may be a column, and profit is NULL if neither is given. A missing
-- gain or loss in a row, or a negative loss, is an error.
-- Rows with a NULL target, or a NULL or NaN score, are left out.
-- Columns: cutoff, approved, bads, approved_share, bad_rate, profit.
-- Example: FROM dq_cutoffs('loans', defaulted, late_payments, gain := 0.1 * amount, loss := 0.6 * amount);
CREATE OR REPLACE MACRO dq_cutoffs(tbl, target, score, gain := NULL, loss := NULL) AS TABLE
WITH _dq_read AS (
    SELECT
        _dq_outcome(target) AS _dq_bad,
        _dq_number(score) AS _dq_value,
        _dq_number(gain) AS _dq_gain,
        _dq_number(loss) AS _dq_loss,
        typeof(gain) <> '"NULL"' OR typeof(loss) <> '"NULL"' AS _dq_priced
    FROM query_table(tbl)
),
_dq_levels AS (
    SELECT
        _dq_value,
        count(*) AS _dq_rows,
        count(*) FILTER (_dq_bad) AS _dq_bad_rows,
        fsum(CASE
            WHEN NOT _dq_priced THEN NULL
            WHEN _dq_bad AND _dq_loss >= 0 AND isfinite(_dq_loss) THEN -_dq_loss
            WHEN NOT _dq_bad AND isfinite(_dq_gain) THEN _dq_gain
            ELSE error('Each good row needs a finite gain, and each bad row a finite loss of 0 or more.')
        END) AS _dq_money
    FROM _dq_read
    WHERE _dq_bad IS NOT NULL AND NOT isnan(_dq_value)
    GROUP BY _dq_value
),
-- The rows up to a score are those below the next. The lowest score also gives the cut-off that approves nobody.
_dq_steps AS (
    SELECT
        _dq_value,
        lead(_dq_value, 1, 'inf'::DOUBLE) OVER _dq_rising AS _dq_next,
        sum(_dq_rows) OVER _dq_rising AS _dq_n,
        sum(_dq_bad_rows) OVER _dq_rising AS _dq_k,
        sum(_dq_money) OVER _dq_rising AS _dq_profit,
        sum(_dq_rows) OVER () AS _dq_all,
        unnest(CASE WHEN _dq_n = _dq_rows THEN [0, 1] ELSE [1] END) AS _dq_any
    FROM _dq_levels
    WINDOW _dq_rising AS (ORDER BY _dq_value ASC NULLS LAST ROWS UNBOUNDED PRECEDING)
)
SELECT
    CASE WHEN _dq_any = 1 THEN _dq_next ELSE _dq_value END AS cutoff,
    (_dq_any * _dq_n)::BIGINT AS approved,
    (_dq_any * _dq_k)::BIGINT AS bads,
    approved / _dq_all AS approved_share,
    bads / nullif(approved, 0) AS bad_rate,
    _dq_any * _dq_profit + 0 AS profit
FROM _dq_steps
WHERE _dq_any = 0 OR _dq_value < _dq_next
ORDER BY cutoff ASC NULLS LAST;

-- Compares approval rates between groups. impact_ratio is a group's approved_share divided by that of the reference
-- group, and a value below 0.8 breaks the four-fifths rule. The reference is the most often approved group that is not
-- NULL and has at least 2% of the rows. p_value is Fisher's exact two-sided test against it.
-- false_positive_rate is the share of goods that are declined, and false_negative_rate is the share of bads that are
-- approved. Only these two need a target. Rows where `declined` is NULL are left out.
-- Columns: grp, n, approved_share, impact_ratio, false_positive_rate, false_negative_rate, p_value, is_reference.
-- Example: FROM dq_fairness('loans', age < 30, late_payments > 1, target := defaulted);
CREATE OR REPLACE MACRO dq_fairness(tbl, grp, declined, target := NULL) AS TABLE
WITH _dq_read AS (
    SELECT _dq_exact(_dq_column(grp)) AS _dq_group, _dq_outcome(declined) AS _dq_no, _dq_outcome(target) AS _dq_bad
    FROM query_table(tbl)
),
_dq_groups AS MATERIALIZED (
    SELECT
        _dq_group,
        count(*) AS _dq_n,
        count(*) FILTER (NOT _dq_no) AS _dq_k,
        avg(_dq_no::DOUBLE) FILTER (NOT _dq_bad) AS _dq_goods_declined,
        avg((NOT _dq_no)::DOUBLE) FILTER (_dq_bad) AS _dq_bads_approved,
        _dq_n * 50 >= sum(_dq_n) OVER () AS _dq_is_large
    FROM _dq_read
    WHERE _dq_no IS NOT NULL
    GROUP BY _dq_group
),
_dq_reference AS (
    SELECT _dq_group AS _dq_best, _dq_n AS _dq_best_n, _dq_k AS _dq_best_k
    FROM _dq_groups
    ORDER BY
        _dq_group IS NULL ASC NULLS LAST, _dq_is_large DESC NULLS LAST, _dq_k / _dq_n DESC NULLS LAST,
        _dq_n DESC NULLS LAST, _dq_group ASC NULLS LAST
    LIMIT 1
)
SELECT
    _dq_group AS grp,
    _dq_n AS n,
    _dq_k / _dq_n AS approved_share,
    _dq_k::DOUBLE * _dq_best_n / nullif(_dq_n::DOUBLE * _dq_best_k, 0) AS impact_ratio,
    _dq_goods_declined AS false_positive_rate,
    _dq_bads_approved AS false_negative_rate,
    CASE WHEN _dq_group IS DISTINCT FROM _dq_best THEN _dq_fisher_test(_dq_k, _dq_k + _dq_best_k, _dq_n, _dq_best_n) END
        AS p_value,
    _dq_group IS NOT DISTINCT FROM _dq_best AS is_reference
FROM _dq_groups, _dq_reference
ORDER BY _dq_group ASC NULLS LAST;
