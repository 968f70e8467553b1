-- The arguments of a statistic, checked, a row at a time. A row that cannot be used has a NULL _dq_value.
CREATE OR REPLACE MACRO _dq_scores(_dq_table, _dq_target, _dq_input, _dq_by, _dq_weight) AS TABLE
WITH _dq_read AS (
    SELECT
        _dq_exact(_dq_column(_dq_by)) AS _dq_segment,
        _dq_outcome(_dq_target) AS _dq_bad,
        _dq_number(_dq_input) AS _dq_score,
        _dq_weighing(_dq_weight)::DOUBLE AS _dq_w
    FROM query_table(_dq_table)
)
SELECT
    *,
    CASE WHEN _dq_bad IS NULL OR _dq_w IS NULL OR isnan(_dq_score) THEN NULL ELSE _dq_score END AS _dq_value
FROM _dq_read;

-- Rows, weights and squared weights for each segment and distinct score of _dq_scores.
CREATE OR REPLACE MACRO _dq_score_counts(_dq_table) AS TABLE
SELECT
    _dq_segment,
    _dq_value,
    count(*) AS _dq_rows,
    count_if(_dq_bad)::BIGINT AS _dq_bad_rows,
    sum(_dq_w * (NOT _dq_bad)::DOUBLE) AS _dq_goods,
    sum(_dq_w * _dq_bad::DOUBLE) AS _dq_bads,
    sum(_dq_w * _dq_w * (NOT _dq_bad)::DOUBLE) AS _dq_good_squares,
    sum(_dq_w * _dq_w * _dq_bad::DOUBLE) AS _dq_bad_squares
FROM query_table(_dq_table)
GROUP BY ALL;

-- Add to _dq_score_counts the goods and bads of its segment that score the same or lower.
CREATE OR REPLACE MACRO _dq_running(_dq_table) AS TABLE
SELECT
    *,
    sum(_dq_goods) OVER _dq_rising AS _dq_goods_to,
    sum(_dq_bads) OVER _dq_rising AS _dq_bads_to
FROM query_table(_dq_table)
WINDOW _dq_rising AS (PARTITION BY _dq_segment ORDER BY _dq_value ASC NULLS LAST ROWS UNBOUNDED PRECEDING);

-- The usable scores of _dq_scores, counted, with their running totals.
CREATE OR REPLACE MACRO _dq_score_totals(_dq_table) AS TABLE
WITH _dq_counted AS (FROM _dq_score_counts(_dq_table))
FROM _dq_running('_dq_counted')
WHERE _dq_value IS NOT NULL;

-- Each distinct score's DeLong placements: the share of goods that a bad there outranks, and the share
-- of bads that outrank a good there. Ties count half.
CREATE OR REPLACE MACRO _dq_placements(_dq_table) AS TABLE
WITH _dq_used AS MATERIALIZED (FROM _dq_score_totals(_dq_table)),
_dq_sizes AS (
    SELECT
        _dq_segment AS _dq_of,
        nullif(sum(_dq_goods), 0) AS _dq_all_goods,
        nullif(sum(_dq_bads), 0) AS _dq_all_bads
    FROM _dq_used
    GROUP BY _dq_segment
)
SELECT
    *,
    (_dq_goods_to - _dq_goods / 2) / _dq_all_goods AS _dq_bad_place,
    1 - (_dq_bads_to - _dq_bads / 2) / _dq_all_bads AS _dq_good_place
FROM _dq_used JOIN _dq_sizes ON _dq_segment IS NOT DISTINCT FROM _dq_of;

-- One class's part in DeLong's variance of the AUC. Weights are taken for sampling weights, whose scale means nothing.
CREATE OR REPLACE MACRO _dq_placement_variance(_dq_place, _dq_mean, _dq_squares, _dq_total) AS
abs(sum(_dq_squares * _dq_place * _dq_place) - _dq_mean * (2 * sum(_dq_squares * _dq_place) - _dq_mean * sum(_dq_squares)))
/ nullif(any_value(_dq_total) ** 2 - sum(_dq_squares), 0);

-- Each segment's AUC, its variance, and KS, from rows of _dq_scores.
CREATE OR REPLACE MACRO _dq_aucs(_dq_table) AS TABLE
SELECT
    _dq_segment AS _dq_of,
    fsum(_dq_bads * _dq_bad_place) / any_value(_dq_all_bads) AS _dq_auc,
    _dq_placement_variance(_dq_bad_place, _dq_auc, _dq_bad_squares, _dq_all_bads)
        + _dq_placement_variance(_dq_good_place, _dq_auc, _dq_good_squares, _dq_all_goods) AS _dq_variance,
    max(abs(_dq_goods_to / _dq_all_goods - _dq_bads_to / _dq_all_bads)) AS _dq_ks
FROM _dq_placements(_dq_table)
GROUP BY _dq_segment;

-- Whether a score can be a probability.
CREATE OR REPLACE MACRO _dq_is_probability(_dq_x) AS _dq_x BETWEEN 0 AND 1;

-- One row's absolute error, squared error and log loss, from the probability given to what happened.
-- As in scikit-learn, 0 is raised to the machine epsilon, so that one row cannot make a loss infinite.
CREATE OR REPLACE MACRO _dq_row_losses(_dq_p) AS
[1 - _dq_p, (1 - _dq_p) ** 2, -ln(CASE WHEN _dq_p < 2 ** (-52) THEN 2 ** (-52) ELSE _dq_p END)];

-- The probability that a score gave to what happened. NULL for a score outside [0, 1].
CREATE OR REPLACE MACRO _dq_hit(_dq_was_bad, _dq_x) AS
CASE WHEN _dq_is_probability(_dq_x) THEN abs((NOT _dq_was_bad)::DOUBLE - _dq_x) END;
