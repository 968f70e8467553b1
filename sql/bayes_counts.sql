-- Counts how often each value of each sign (input column) occurs with each diagnosis (class), in one pass. `signs` is a
-- list of column names, of any types. An unknown name is an error. Values are returned as text.
-- Every diagnosis has a row for every value, with n = 0 if they never occur together. A NULL or NaN sign counts as not
-- examined. likelihood is n / n_examined, or NULL if n_examined is 0. Rows with a NULL diagnosis are left out.
-- Columns: diagnosis, sign, value, n, n_examined, n_diagnosis, n_total, likelihood, prior.
-- Example: FROM dq_bayes_counts('services', speciality, ['region', 'units']);
CREATE OR REPLACE MACRO dq_bayes_counts(tbl, diagnosis, signs) AS TABLE
-- The constant sign _dq_case counts the cases in the same scan.
WITH _dq_read AS (
    SELECT _dq_exact(_dq_column(diagnosis)) AS _dq_diagnosis, '' AS _dq_case, _dq_known(COLUMNS(signs))::VARCHAR AS '\0'
    FROM query_table(tbl)
    WHERE diagnosis IS NOT NULL
),
_dq_tallies AS MATERIALIZED (
    SELECT _dq_diagnosis, _dq_exact(_dq_name) AS _dq_sign, _dq_exact(_dq_text) AS _dq_value, count(*) AS _dq_n
    FROM _dq_read UNPIVOT (_dq_text FOR _dq_name IN (COLUMNS(* EXCLUDE (_dq_diagnosis))))
    GROUP BY ALL
),
_dq_seen AS (FROM _dq_tallies WHERE _dq_sign <> '_dq_case'),
_dq_diagnoses AS (
    SELECT _dq_diagnosis, _dq_n AS _dq_cases, (sum(_dq_n) OVER ())::BIGINT AS _dq_total
    FROM _dq_tallies
    WHERE _dq_sign = '_dq_case'
),
_dq_cells AS (
    SELECT
        _dq_diagnosis,
        _dq_sign,
        _dq_value,
        _dq_cases,
        _dq_total,
        coalesce(_dq_n, 0)::BIGINT AS _dq_count,
        (sum(coalesce(_dq_n, 0)) OVER (PARTITION BY _dq_diagnosis, _dq_sign))::BIGINT AS _dq_examined
    FROM _dq_diagnoses
    CROSS JOIN (SELECT DISTINCT _dq_sign, _dq_value FROM _dq_seen)
    LEFT JOIN _dq_seen USING (_dq_diagnosis, _dq_sign, _dq_value)
)
SELECT
    _dq_diagnosis AS "diagnosis",
    _dq_sign AS sign,
    _dq_value AS value,
    _dq_count AS n,
    _dq_examined AS n_examined,
    _dq_cases AS n_diagnosis,
    _dq_total AS n_total,
    _dq_count / nullif(_dq_examined, 0) AS likelihood,
    _dq_cases / _dq_total AS prior
FROM _dq_cells
ORDER BY _dq_diagnosis ASC NULLS LAST, _dq_sign ASC NULLS LAST, _dq_value ASC NULLS LAST;
