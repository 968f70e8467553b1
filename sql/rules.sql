-- No rows, with the table's columns, or the error of _dq_column. Inside a rule's own condition, that macro
-- would keep DuckDB from skipping row groups and from testing each dictionary entry only once.
CREATE OR REPLACE MACRO _dq_refuse_quoted(_dq_table, _dq_x) AS TABLE
SELECT _dq_none.*
FROM (FROM query_table(_dq_table) LIMIT 0) AS _dq_none RIGHT JOIN (SELECT 1 AS _dq_one) ON true
WHERE _dq_column(_dq_x)::VARCHAR IS DISTINCT FROM _dq_x::VARCHAR;

-- The rows where a column is NULL.
-- Columns: the table's.
-- Example: FROM dq_not_null('loans', income);
CREATE OR REPLACE MACRO dq_not_null(tbl, col) AS TABLE
FROM query_table(tbl)
WHERE col IS NULL
UNION ALL
FROM _dq_refuse_quoted(tbl, col);

-- Every row whose key occurs more than once. For a key of several columns, pass (a, b).
-- A NULL key repeats nothing, but NULL as a part of a key is a value like any other.
-- Columns: the table's.
-- Example: FROM dq_unique('loans', loan_id);
CREATE OR REPLACE MACRO dq_unique(tbl, col) AS TABLE
-- Where nearly every key is distinct, sorting takes half as long as grouping.
WITH _dq_repeated AS (
    SELECT DISTINCT _dq_value
    FROM (SELECT _dq_column(col) AS _dq_value FROM query_table(tbl))
    QUALIFY _dq_value IS NOT DISTINCT FROM lag(_dq_value) OVER (ORDER BY _dq_value)
)
FROM query_table(tbl) SEMI JOIN _dq_repeated ON col = _dq_value;

-- The rows where a column holds a value that is not in the list. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_accepted_values('loans', split, ['train', 'test']);
CREATE OR REPLACE MACRO dq_accepted_values(tbl, col, accepted) AS TABLE
FROM query_table(tbl)
WHERE col IS NOT NULL AND NOT list_contains(coalesce(accepted, []), col)
UNION ALL
FROM _dq_refuse_quoted(tbl, col);

-- The rows where a column is below low or above high. The bounds themselves pass, and either may be left
-- out. NaN is out of every range. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_range('loans', income, low := 0, high := 1e7);
CREATE OR REPLACE MACRO dq_range(tbl, col, low := NULL, high := NULL) AS TABLE
FROM query_table(tbl)
WHERE col < low OR col > high OR (typeof(col) IN ('FLOAT', 'DOUBLE') AND isnan(try_cast(col AS DOUBLE)))
UNION ALL
FROM _dq_refuse_quoted(tbl, col);

-- The rows where a column's whole text does not match a regular expression. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_pattern('loans', split, '[a-z]+');
CREATE OR REPLACE MACRO dq_pattern(tbl, col, pattern) AS TABLE
FROM query_table(tbl)
WHERE NOT regexp_full_match(col::VARCHAR, coalesce(pattern, ''))
UNION ALL
FROM _dq_refuse_quoted(tbl, col);

-- The rows whose key is not among the parent's. For keys of several columns, pass (a, b) twice.
-- A NULL key is no orphan, and a NULL among the parent's keys hides none.
-- Columns: the table's.
-- Example: WITH grades AS (SELECT unnest(['A', 'B', 'C']) AS code) FROM dq_orphans('loans', grade, 'grades', code);
CREATE OR REPLACE MACRO dq_orphans(tbl, col, parent, parent_col) AS TABLE
-- In a subquery, a name that the parent lacks would bind to the child's column, and every row would pass.
WITH _dq_parents AS (SELECT _dq_column(parent_col) AS _dq_value FROM query_table(parent))
FROM query_table(tbl) ANTI JOIN _dq_parents ON col = _dq_value
WHERE col IS NOT NULL
UNION ALL
FROM _dq_refuse_quoted(tbl, col);

-- One row if a column's latest date or time is more than max_age before as_of, which is now by default.
-- An empty table fails, with a NULL latest. Values over a day after as_of are ignored, so that one mistyped
-- year cannot keep a dead feed fresh. A DATE counts as its midnight in the session's time zone.
-- Columns: latest, age.
-- Example: FROM dq_freshness('services', served, INTERVAL 2 DAYS);
CREATE OR REPLACE MACRO dq_freshness(tbl, col, max_age, as_of := NULL) AS TABLE
WITH _dq_newest AS (
    SELECT max(col) AS _dq_latest, coalesce(as_of::TIMESTAMPTZ, now()) AS _dq_now
    FROM query_table(tbl)
    WHERE epoch_us(_dq_column(col)) <= epoch_us(coalesce(as_of::TIMESTAMPTZ, now()) + INTERVAL 1 DAY)
)
SELECT _dq_latest AS latest, _dq_now - _dq_latest::TIMESTAMPTZ AS age
FROM _dq_newest
WHERE (_dq_latest::TIMESTAMPTZ >= _dq_now - max_age::INTERVAL) IS NOT TRUE;

-- One row if a table has fewer rows than low or more than high.
-- Columns: n.
-- Example: FROM dq_row_count('loans', low := 1000);
CREATE OR REPLACE MACRO dq_row_count(tbl, low := 1, high := NULL) AS TABLE
WITH _dq_counted AS (SELECT count(*) AS _dq_n FROM query_table(tbl))
SELECT _dq_n AS n FROM _dq_counted WHERE _dq_n < low OR _dq_n > high;
