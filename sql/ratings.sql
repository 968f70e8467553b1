-- The rows that a rating can be tested on, checked. The tests would mean nothing for a score that is no probability.
CREATE OR REPLACE MACRO _dq_rated(_dq_table, _dq_target, _dq_input, _dq_rating, _dq_by, _dq_condition) AS TABLE
WITH _dq_cells AS (
    SELECT
        _dq_exact(_dq_column(_dq_by)) AS _dq_part,
        _dq_exact(_dq_column(_dq_rating)) AS _dq_grade,
        coalesce(_dq_outcome(_dq_condition), false) AS _dq_developed,
        _dq_outcome(_dq_target) AS _dq_bad,
        _dq_number(_dq_input) AS _dq_score
    FROM query_table(_dq_table)
)
SELECT * REPLACE (CASE
    WHEN _dq_is_probability(_dq_score) THEN _dq_score
    ELSE error('The score holds ' || _dq_score || '. This test needs a probability, from 0 to 1.')
END AS _dq_score)
FROM _dq_cells
WHERE _dq_bad IS NOT NULL AND NOT isnan(_dq_score);

-- Tests whether each grade's probability of default matches its bad rate, by the Jeffreys test. jeffreys_p is the
-- distribution function of Beta(bads + 1/2, goods + 1/2) at the grade's mean score. A small value means that the score
-- is too low.
-- Grades are sorted by mean score, safest first. NULL counts as a grade, and as a segment. Rows with a NULL target, or
-- a NULL or NaN score, are left out. A score outside [0, 1] is an error.
-- Columns: segment, grade, n, bads, mean_score, bad_rate, jeffreys_p.
-- Example: FROM dq_backtest('loans', defaulted, 0.1, grade, segment := split);
CREATE OR REPLACE MACRO dq_backtest(tbl, target, score, grade, segment := NULL) AS TABLE
WITH _dq_grades AS (
    SELECT _dq_part, _dq_grade, count(*) AS _dq_n, count(*) FILTER (_dq_bad) AS _dq_k, favg(_dq_score) AS _dq_p
    FROM _dq_rated(tbl, target, score, grade, segment, NULL)
    GROUP BY ALL
)
SELECT
    _dq_part AS segment,
    _dq_grade AS grade,
    _dq_n AS n,
    _dq_k AS bads,
    _dq_p AS mean_score,
    _dq_k / _dq_n AS bad_rate,
    _dq_jeffreys_test(_dq_k, _dq_n, _dq_p) AS jeffreys_p
FROM _dq_grades
-- As a FLOAT, equal means stay equal however their sums were rounded.
ORDER BY _dq_part ASC NULLS LAST, _dq_p::FLOAT ASC NULLS LAST, _dq_grade ASC NULLS LAST;

-- Runs five tests of a rating system. In each, a small p_value is a failure. Rows that meet the condition `development`
-- give the baseline, and are not tested. Without such rows, the last three tests have no p_value.
-- jeffreys tests the overall bad rate against the mean score, as in dq_backtest.
-- hosmer_lemeshow is chi-squared over the grades, with one degree of freedom for each, as suits held-out rows.
-- herfindahl is the sum of the grades' squared shares (1 for a single grade), with the ECB's test for a rise.
-- auc tests for a fall in the score's AUC, with DeLong's variance, and treats the baseline as exact.
-- grade_auc does the same for the grades, ordered by mean score. This is the ECB's test.
-- NULLs and invalid scores are handled as in dq_backtest. The scale consists of the grades that occur in the table.
-- Columns: segment, test, n, statistic, baseline, p_value.
-- Example: FROM dq_rating_tests('loans', defaulted, 0.1, grade, development := split = 'train');
CREATE OR REPLACE MACRO dq_rating_tests(tbl, target, score, grade, segment := NULL, development := NULL) AS TABLE
-- Segments are numbered from 1, and the development rows are segment 0.
WITH _dq_read AS MATERIALIZED (
    SELECT * REPLACE (CASE WHEN NOT _dq_developed THEN _dq_part END AS _dq_part)
    FROM _dq_rated(tbl, target, score, grade, segment, development)
),
_dq_grades AS MATERIALIZED (
    SELECT
        _dq_developed,
        _dq_part,
        _dq_grade,
        CASE WHEN _dq_developed THEN 0 ELSE dense_rank() OVER (ORDER BY _dq_part ASC NULLS LAST) END AS _dq_sample,
        count(*) AS _dq_rows,
        count(*) FILTER (_dq_bad) AS _dq_k,
        favg(_dq_score) AS _dq_p,
        sum(_dq_rows * _dq_p) OVER (PARTITION BY _dq_grade) / sum(_dq_rows) OVER (PARTITION BY _dq_grade) AS _dq_order,
        dense_rank() OVER (ORDER BY _dq_grade ASC NULLS LAST) AS _dq_step
    FROM _dq_read
    GROUP BY _dq_developed, _dq_part, _dq_grade
),
_dq_ranked AS (
    SELECT
        unnest([2 * _dq_sample, 2 * _dq_sample + 1]) AS _dq_segment,
        unnest([_dq_score, _dq_order::FLOAT::DOUBLE]) AS _dq_value,
        _dq_bad,
        1e0 AS _dq_w
    FROM _dq_read AS _dq_a JOIN _dq_grades AS _dq_b
        ON _dq_a._dq_developed = _dq_b._dq_developed
        AND _dq_a._dq_part IS NOT DISTINCT FROM _dq_b._dq_part
        AND _dq_a._dq_grade IS NOT DISTINCT FROM _dq_b._dq_grade
),
_dq_samples AS MATERIALIZED (
    SELECT
        _dq_sample,
        _dq_part,
        sum(_dq_rows)::BIGINT AS _dq_n,
        sum(_dq_k)::BIGINT AS _dq_n_bad,
        fsum(_dq_rows * _dq_p) / _dq_n AS _dq_mean,
        sum(CASE
            WHEN _dq_p > 0 AND _dq_p < 1 THEN (_dq_k - _dq_rows * _dq_p) ** 2 / (_dq_rows * _dq_p * (1 - _dq_p))
            WHEN _dq_k = _dq_rows * _dq_p THEN 0
            ELSE 'inf'::DOUBLE
        END) AS _dq_chi_square,
        count(*) FILTER (_dq_p > 0 AND _dq_p < 1) AS _dq_freedom,
        max(max(_dq_step)) OVER () AS _dq_scale,
        -- The grades' coefficient of variation.
        sqrt((_dq_scale * sum(_dq_rows::HUGEINT * _dq_rows) - _dq_n::HUGEINT * _dq_n)::DOUBLE) / _dq_n AS _dq_cv
    FROM _dq_grades
    GROUP BY _dq_sample, _dq_part
),
-- _dq_worse rises as the test's subject gets worse, and _dq_error is its standard error.
_dq_tests(_dq_sample, _dq_test, _dq_statistic, _dq_p, _dq_worse, _dq_error) AS (
    SELECT
        _dq_sample,
        unnest([1, 2, 3]),
        unnest([_dq_n_bad / _dq_n, _dq_chi_square, (1 + _dq_cv ** 2) / _dq_scale]),
        unnest([_dq_jeffreys_test(_dq_n_bad, _dq_n, _dq_mean), _dq_chi_square_tail(_dq_chi_square, _dq_freedom)]),
        unnest([NULL, NULL, _dq_cv]),
        _dq_cv * sqrt((0.5e0 + _dq_cv ** 2) / nullif(_dq_scale - 1, 0))
    FROM _dq_samples
    UNION ALL
    SELECT _dq_of // 2, 4 + _dq_of % 2, _dq_auc, NULL, -_dq_auc, sqrt(_dq_variance) FROM _dq_aucs('_dq_ranked')
),
_dq_compared AS (
    SELECT
        *,
        any_value(_dq_statistic) FILTER (_dq_sample = 0) OVER _dq_same AS _dq_baseline,
        -- Figures that differ only by rounding must not fail on a standard error of 0.
        round(_dq_worse - any_value(_dq_worse) FILTER (_dq_sample = 0) OVER _dq_same, 14) / (_dq_error + 1e-100) AS _dq_z
    FROM _dq_tests
    WINDOW _dq_same AS (PARTITION BY _dq_test)
)
SELECT
    _dq_part AS segment,
    ['jeffreys', 'hosmer_lemeshow', 'herfindahl', 'auc', 'grade_auc'][_dq_test] AS test,
    _dq_n AS n,
    _dq_statistic AS statistic,
    _dq_baseline AS baseline,
    coalesce(_dq_p, _dq_upper_tail(_dq_z)) AS p_value
FROM _dq_compared JOIN _dq_samples USING (_dq_sample)
WHERE _dq_sample > 0
ORDER BY _dq_sample ASC NULLS LAST, _dq_test ASC NULLS LAST;

-- Returns the migration matrix, with a row for each pair of grades that occurs. share is the fraction of the old
-- grade's rows. NULL counts as a grade, so borrowers who joined or left are included.
-- Columns: old_grade, new_grade, n, share.
-- Example: FROM dq_migration('loans', grade, CASE WHEN defaulted THEN 'default' ELSE grade END);
CREATE OR REPLACE MACRO dq_migration(tbl, old_grade, new_grade) AS TABLE
WITH _dq_moves AS (
    SELECT _dq_exact(_dq_column(old_grade)) AS _dq_old, _dq_exact(_dq_column(new_grade)) AS _dq_new, count(*) AS _dq_n
    FROM query_table(tbl)
    GROUP BY 1, 2
)
SELECT _dq_old AS old_grade, _dq_new AS new_grade, _dq_n AS n, _dq_n / sum(_dq_n) OVER (PARTITION BY _dq_old) AS share
FROM _dq_moves
ORDER BY _dq_old ASC NULLS LAST, _dq_new ASC NULLS LAST;
