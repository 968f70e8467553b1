-- The text of each member of a list or of (a, b).
CREATE OR REPLACE MACRO _dq_members(_dq_x) AS
('[' || rtrim((_dq_x::VARCHAR)[2:-2], ',') || ']')::VARCHAR[];

-- The text of each column that a rule's argument names. A column that holds lists or structs is one column.
CREATE OR REPLACE MACRO _dq_parts(_dq_x) AS
CASE
    WHEN NOT _dq_is_nested(_dq_x) THEN [_dq_x::VARCHAR]
    WHEN starts_with(_dq_x::VARCHAR, '(') THEN _dq_members(_dq_x)
    -- DuckDB 1.4 names an expression that is used twice by a number.
    WHEN NOT regexp_matches(alias(_dq_x), '^(#\d+$|[\w.]+\()') THEN [_dq_x::VARCHAR]
    WHEN typeof(_dq_x) LIKE '%]' THEN _dq_members(_dq_x)
    ELSE json_extract_string(to_json(_dq_x), '$.*')
END;

-- The first plain value in a list or struct. Only its type is used.
CREATE OR REPLACE MACRO _dq_innermost(_dq_x) AS
(SELECT #1 FROM (SELECT unnest([_dq_x], recursive := true)));

-- A table's rows, with a rule's argument in four forms: its value, that as a plain value, a row of all the
-- values that COLUMNS(...) gives, and each column's text. A rule tests one plain column in its own type, which
-- lets DuckDB skip row groups, and anything else by the texts. The types decide that before any row is read.
CREATE OR REPLACE MACRO _dq_given(_dq_table, _dq_x) AS TABLE
SELECT
    *,
    -- For a list or struct this is NULL, in a type with which the test of a plain value still binds.
    cast_to_type(CASE WHEN NOT _dq_is_nested(_dq_rule_value) THEN _dq_rule_value END, _dq_innermost(_dq_rule_value)) AS _dq_rule_plain,
    row(*COLUMNS('^_dq_rule_value')) AS _dq_rule_all,
    flatten([*COLUMNS('^_dq_rule_parts')]) AS _dq_rule_texts
FROM (SELECT *, _dq_exact(_dq_x) AS _dq_rule_value, _dq_exact(_dq_parts(_dq_x)) AS _dq_rule_parts FROM query_table(_dq_table));

-- Whether a row of values has no more than the given one.
CREATE OR REPLACE MACRO _dq_is_only(_dq_x, _dq_all) AS
typeof(_dq_all) = typeof(row(_dq_x));

-- No rows, with the table's columns, or an error if there is a complaint. Inside a rule's own condition, an
-- error would keep DuckDB from skipping row groups. As a LIMIT, it is raised whatever WHERE follows the rule.
CREATE OR REPLACE MACRO _dq_refuse(_dq_table, _dq_complaint) AS TABLE
FROM query_table(_dq_table)
LIMIT (SELECT CASE WHEN _dq_text IS NULL THEN 0 ELSE error(_dq_text) END FROM (SELECT _dq_complaint AS _dq_text));

-- The complaint about an argument that names its columns in single quotes, or in brackets within brackets.
CREATE OR REPLACE MACRO _dq_misnamed(_dq_table, _dq_x) AS TABLE
SELECT CASE
    WHEN regexp_matches(_dq_name, '^''|^(main\.)?("?row"?|list_value|array_value)\(([^()'']*, )?''[^'']*''[,)]')
        THEN _dq_name || ' has a text constant, not a column. Write each name bare or in double quotes.'
    WHEN regexp_matches(_dq_name, '^(main\.)?("?row"?|list_value)\(([^()'']*, )?(main\.)?("?row"?|list_value)\(')
        THEN _dq_name || ' has brackets within brackets. Write the columns as (a, b, c).'
END
FROM (
    SELECT alias(_dq_x) FROM (FROM query_table(_dq_table) LIMIT 0) RIGHT JOIN (SELECT 1 AS _dq_one) ON true
) AS _dq_names (_dq_name);

-- The complaint about a bound that is given, but is NULL in every row.
CREATE OR REPLACE MACRO _dq_unknown_bound(_dq_table, _dq_bound) AS (
    SELECT 'A bound is NULL in every row, so nothing can be judged. Give it a value, or leave it out.'
    FROM (SELECT typeof(_dq_bound) AS _dq_type FROM query_table(_dq_table) LIMIT 1)
    WHERE _dq_type <> '"NULL"' AND NOT EXISTS (FROM query_table(_dq_table) WHERE _dq_bound IS NOT NULL)
);

-- What a text holds: a number, an ISO date or time, a duration, a word or code, or something else.
CREATE OR REPLACE MACRO _dq_held(_dq_text) AS
CASE
    WHEN regexp_matches(_dq_text, '^\s*\d{4}[-/]') AND try_cast(_dq_text AS TIMESTAMP) IS NOT NULL THEN 'moment'
    WHEN NOT isnan(try_cast(_dq_text AS DOUBLE)) THEN 'number'
    WHEN regexp_matches(_dq_text, '^\pL') AND NOT regexp_matches(_dq_text, '(?i)\s\d|^nan$') THEN 'word'
    WHEN try_cast(_dq_text AS INTERVAL) IS NOT NULL THEN 'duration'
    ELSE 'other'
END;

-- Whether one text is above another, compared as what they hold. Texts of different kinds are in no order,
-- which counts as above.
CREATE OR REPLACE MACRO _dq_above(_dq_a, _dq_b) AS
CASE
    WHEN _dq_a IS NULL OR _dq_b IS NULL THEN false
    WHEN _dq_held(_dq_a) <> _dq_held(_dq_b) THEN true
    ELSE CASE _dq_held(_dq_a)
        WHEN 'moment' THEN try_cast(_dq_a AS TIMESTAMPTZ) > try_cast(_dq_b AS TIMESTAMPTZ)
        WHEN 'number' THEN CASE
            -- Long whole numbers can differ and still be one DOUBLE.
            WHEN try_cast(_dq_a AS DOUBLE) = try_cast(_dq_b AS DOUBLE) THEN try_cast(_dq_a AS HUGEINT) > try_cast(_dq_b AS HUGEINT)
            ELSE try_cast(_dq_a AS DOUBLE) > try_cast(_dq_b AS DOUBLE)
        END
        WHEN 'duration' THEN try_cast(_dq_a AS INTERVAL) > try_cast(_dq_b AS INTERVAL)
        WHEN 'word' THEN _dq_a > _dq_b
        ELSE error('dq_range cannot order texts that are not plain numbers, ISO dates or words. Cast them first.')
    END
END;

-- Whether comparing a bound with a value in the value's type could misread either of them.
CREATE OR REPLACE MACRO _dq_misreads(_dq_x, _dq_bound) AS
typeof(_dq_bound) = 'VARCHAR' AND CASE
    WHEN typeof(_dq_x) IN ('FLOAT', 'DOUBLE') THEN isnan(try_cast(_dq_bound AS DOUBLE)) IS TRUE
    WHEN _dq_is_number(_dq_x) THEN regexp_matches(_dq_bound::VARCHAR, '[.eE]')
    WHEN typeof(_dq_x) IN ('DATE', 'TIMESTAMP_S', 'TIMESTAMP_MS') THEN contains(_dq_bound::VARCHAR, ':')
    ELSE _dq_is_text(_dq_x) AND typeof(_dq_x) <> 'UUID'
END;

-- One spelling for equal numbers or equal times, if either of the two values that are compared is one.
CREATE OR REPLACE MACRO _dq_spelling(_dq_text, _dq_a, _dq_b) AS
coalesce(
    CASE
        WHEN _dq_is_number(_dq_a) OR _dq_is_number(_dq_b)
            THEN coalesce(try_cast(_dq_text AS DECIMAL(38, 15))::VARCHAR, try_cast(_dq_text AS DOUBLE)::VARCHAR)
        WHEN _dq_is_moment(_dq_a) OR _dq_is_moment(_dq_b) THEN epoch_us(try_cast(_dq_text AS TIMESTAMPTZ))::VARCHAR
    END,
    _dq_text
);

-- Returns the rows where a column is NULL. Like every rule, it accepts several columns as (a, b), [a, b] or
-- COLUMNS(...), and returns the rows where any of them fails.
-- Columns: the table's.
-- Example: FROM dq_not_null('loans', income);
CREATE OR REPLACE MACRO dq_not_null(tbl, col) AS TABLE
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_given(tbl, col)
WHERE CASE
    WHEN _dq_is_only(_dq_rule_plain, _dq_rule_all) THEN _dq_rule_plain IS NULL
    ELSE list_count(_dq_rule_texts) < len(_dq_rule_texts)
END
UNION ALL
FROM _dq_refuse(tbl, (FROM _dq_misnamed(tbl, col)));

-- Returns every row whose key occurs more than once. For a key of several columns, pass (a, b). With [a, b] or
-- COLUMNS(...), each column is checked separately.
-- A NULL key passes. Inside a key of several columns, NULL equals NULL.
-- Columns: the table's.
-- Example: FROM dq_unique('loans', loan_id);
CREATE OR REPLACE MACRO dq_unique(tbl, col) AS TABLE
-- Where nearly every key is distinct, sorting takes half as long as grouping.
WITH _dq_repeated AS (
    SELECT DISTINCT _dq_rule_value AS _dq_value
    FROM _dq_given(tbl, col)
    QUALIFY _dq_rule_value IS NOT DISTINCT FROM lag(_dq_rule_value) OVER (ORDER BY _dq_rule_value ASC NULLS LAST)
),
_dq_repeated_texts AS (
    SELECT _dq_place, _dq_text
    FROM (SELECT unnest(_dq_rule_texts) AS _dq_text, generate_subscripts(_dq_rule_texts, 1) AS _dq_place FROM _dq_given(tbl, col))
    GROUP BY _dq_place, _dq_text
    HAVING count(_dq_text) > 1
)
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_given(tbl, col) SEMI JOIN _dq_repeated ON _dq_rule_value = _dq_value
WHERE _dq_is_only(_dq_rule_value, _dq_rule_all) AND typeof(_dq_rule_value) NOT LIKE '%]'
UNION ALL
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_given(tbl, col)
WHERE NOT (_dq_is_only(_dq_rule_value, _dq_rule_all) AND typeof(_dq_rule_value) NOT LIKE '%]') AND EXISTS (
    FROM (SELECT unnest(_dq_rule_texts) AS _dq_text, generate_subscripts(_dq_rule_texts, 1) AS _dq_place)
    JOIN _dq_repeated_texts USING (_dq_place, _dq_text)
)
UNION ALL
FROM _dq_refuse(tbl, (FROM _dq_misnamed(tbl, col)));

-- Returns the rows where a column has a value that is not in the list. To check combinations, pass (a, b) and a list of
-- pairs. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_accepted_values('loans', split, ['train', 'test']);
CREATE OR REPLACE MACRO dq_accepted_values(tbl, col, accepted) AS TABLE
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM (SELECT *, coalesce(accepted, []) AS _dq_rule_list, coalesce(accepted, [])[1] AS _dq_rule_item FROM _dq_given(tbl, col))
WHERE CASE
    WHEN _dq_is_nested(_dq_rule_item) THEN _dq_rule_value IS NOT NULL
        AND NOT list_contains(_dq_rule_list::VARCHAR[], _dq_rule_value::VARCHAR)
    WHEN _dq_is_only(_dq_rule_plain, _dq_rule_all) THEN _dq_rule_plain IS NOT NULL
        AND NOT list_contains(cast_to_type(coalesce(accepted, []), [coalesce(_dq_innermost(_dq_rule_item), _dq_rule_plain)]), _dq_rule_plain)
    ELSE NOT list_has_all(
        list_transform(_dq_rule_list, lambda _dq_each: _dq_spelling(_dq_each::VARCHAR, _dq_rule_item, NULL)),
        list_transform(_dq_rule_texts, lambda _dq_each: _dq_spelling(_dq_each, _dq_rule_item, NULL))
    )
END
UNION ALL
FROM _dq_refuse(tbl, (FROM _dq_misnamed(tbl, col)));

-- Returns the rows where a column is below low or above high. The bounds themselves pass, and one may be omitted.
-- Numbers and ISO dates that are stored as text are compared as numbers and dates. NaN always fails, and so does text
-- of a different kind than its bound. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_range('loans', income, low := 0, high := 1e7);
CREATE OR REPLACE MACRO dq_range(tbl, col, low := NULL, high := NULL) AS TABLE
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM (SELECT *, low::VARCHAR AS _dq_rule_low, high::VARCHAR AS _dq_rule_high FROM _dq_given(tbl, col))
WHERE CASE
    WHEN _dq_is_only(_dq_rule_plain, _dq_rule_all)
        AND NOT (_dq_misreads(_dq_rule_plain, low) OR _dq_misreads(_dq_rule_plain, high))
    THEN _dq_rule_plain < low OR _dq_rule_plain > high
        OR (typeof(_dq_rule_plain) IN ('FLOAT', 'DOUBLE') AND isnan(try_cast(_dq_rule_plain AS DOUBLE)))
        OR (typeof(high) IN ('FLOAT', 'DOUBLE') AND isnan(try_cast(high AS DOUBLE)) AND _dq_rule_plain IS NOT NULL)
    ELSE len(list_filter(
        flatten(list_transform(_dq_rule_texts, lambda _dq_each: [[_dq_rule_low, _dq_each], [_dq_each, _dq_rule_high]])),
        lambda _dq_pair: _dq_above(_dq_pair[1], _dq_pair[2])
    )) > 0
END
UNION ALL
FROM _dq_refuse(tbl, coalesce(
    (FROM _dq_misnamed(tbl, col)),
    (SELECT 'dq_range needs a bound. Give low, high or both.'
        FROM (SELECT typeof(low) || typeof(high) AS _dq_types FROM query_table(tbl) LIMIT 1) WHERE _dq_types = '"NULL""NULL"'),
    _dq_unknown_bound(tbl, low),
    _dq_unknown_bound(tbl, high)
));

-- Returns the rows where a column's whole text does not match a regular expression. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_pattern('loans', split, '[a-z]+');
CREATE OR REPLACE MACRO dq_pattern(tbl, col, pattern) AS TABLE
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_given(tbl, col)
WHERE _dq_is_only(_dq_rule_plain, _dq_rule_all) AND NOT regexp_full_match(_dq_rule_plain::VARCHAR, coalesce(pattern, ''))
UNION ALL
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_given(tbl, col)
WHERE NOT _dq_is_only(_dq_rule_plain, _dq_rule_all) AND EXISTS (
    FROM (SELECT unnest(_dq_rule_texts) AS _dq_text) WHERE NOT regexp_full_match(_dq_text, coalesce(pattern, ''))
)
UNION ALL
FROM _dq_refuse(tbl, (FROM _dq_misnamed(tbl, col)));

-- Whether a child's key and a parent's can be compared as they are: each is one value or one (a, b), and
-- neither is a text that would be rounded to the other's type.
CREATE OR REPLACE MACRO _dq_joins(_dq_x, _dq_all, _dq_parent) AS
_dq_is_only(_dq_x, _dq_all) AND (_dq_is_nested(_dq_parent) OR NOT _dq_is_nested(_dq_x))
AND NOT (_dq_is_text(_dq_x) AND (_dq_is_number(_dq_parent) OR _dq_is_moment(_dq_parent)))
AND NOT (_dq_is_text(_dq_parent) AND (_dq_is_number(_dq_x) OR _dq_is_moment(_dq_x)));

-- Returns the rows whose key is missing from the parent table. For a key of several columns, pass (a, b) for both
-- tables. If you pass several columns and one parent column, each is checked separately.
-- A NULL key passes. NULLs in the parent do not affect the result.
-- Columns: the table's.
-- Example: WITH grades AS (SELECT unnest(['A', 'B', 'C']) AS code) FROM dq_orphans('loans', grade, 'grades', code);
CREATE OR REPLACE MACRO dq_orphans(tbl, col, parent, parent_col) AS TABLE
-- In a subquery, a name that the parent lacks would bind to the child's column, and every row would pass.
WITH _dq_parents AS (
    SELECT CASE
        WHEN _dq_is_only(_dq_rule_value, _dq_rule_all) THEN _dq_rule_value
        ELSE error('dq_orphans takes one key of the parent. Write a key of several columns as (a, b).')
    END AS _dq_value
    FROM _dq_given(parent, parent_col)
)
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM (SELECT *, cast_to_type(NULL, (FROM _dq_parents)) AS _dq_rule_parent FROM _dq_given(tbl, col))
ANTI JOIN _dq_parents ON _dq_rule_value = _dq_value
WHERE _dq_joins(_dq_rule_value, _dq_rule_all, _dq_rule_parent) AND _dq_rule_value IS NOT NULL
UNION ALL
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM (SELECT *, cast_to_type(NULL, (FROM _dq_parents)) AS _dq_rule_parent FROM _dq_given(tbl, col))
WHERE NOT _dq_joins(_dq_rule_value, _dq_rule_all, _dq_rule_parent) AND EXISTS (
    FROM (SELECT unnest(_dq_rule_texts) AS _dq_text)
    WHERE _dq_text IS NOT NULL AND _dq_spelling(_dq_text, _dq_rule_value, _dq_rule_parent) NOT IN (
        SELECT _dq_spelling(_dq_value::VARCHAR, _dq_value, cast_to_type(NULL, (SELECT _dq_rule_value FROM _dq_given(tbl, col))))
        FROM _dq_parents
        WHERE _dq_value IS NOT NULL
    )
)
UNION ALL
FROM _dq_refuse(tbl, coalesce((FROM _dq_misnamed(tbl, col)), (FROM _dq_misnamed(parent, parent_col))));

-- A date or time as an instant. By way of its text, since a client's settings may forbid the cast.
CREATE OR REPLACE MACRO _dq_instant(_dq_x) AS _dq_x::VARCHAR::TIMESTAMPTZ;

-- Returns one row if a column's latest date or time is more than max_age before as_of, which is now by default. An
-- empty table fails, with NULL in latest. Values more than a day after as_of are ignored, so that one mistyped year
-- cannot hide a feed that has stopped.
-- A DATE is read as midnight in the session's time zone. With several columns, the least recent one is used.
-- Columns: latest, age.
-- Example: FROM dq_freshness('services', served, INTERVAL 2 DAYS);
CREATE OR REPLACE MACRO dq_freshness(tbl, col, max_age, as_of := NULL) AS TABLE
WITH _dq_each AS (
    SELECT arg_max(_dq_text, _dq_instant(_dq_text))
        FILTER (_dq_instant(_dq_text) <= coalesce(_dq_instant(as_of), now()) + INTERVAL 1 DAY) AS _dq_latest
    FROM (
        SELECT unnest(_dq_rule_texts) AS _dq_text, generate_subscripts(_dq_rule_texts, 1) AS _dq_place
        FROM _dq_given(tbl, col)
        WHERE NOT _dq_is_only(_dq_rule_plain, _dq_rule_all)
    )
    GROUP BY _dq_place
),
_dq_newest AS (
    SELECT
        coalesce(
            max(_dq_rule_plain),
            cast_to_type((FROM _dq_each ORDER BY _dq_instant(_dq_latest) ASC NULLS FIRST LIMIT 1), max(_dq_rule_plain))
        ) AS _dq_latest,
        coalesce(_dq_instant(as_of), now()) AS _dq_now
    FROM _dq_given(tbl, col)
    WHERE _dq_is_only(_dq_rule_plain, _dq_rule_all)
        AND epoch_us(_dq_rule_plain) <= epoch_us(coalesce(_dq_instant(as_of), now()) + INTERVAL 1 DAY)
)
SELECT _dq_latest AS latest, _dq_now - _dq_instant(_dq_latest) AS age
FROM _dq_newest
WHERE (_dq_instant(_dq_latest) >= _dq_now - max_age::INTERVAL) IS NOT TRUE;

-- Returns one row if a table has fewer than low or more than high rows. You may omit a bound, but passing NULL or NaN
-- is an error.
-- Columns: n.
-- Example: FROM dq_row_count('loans', low := 1000);
CREATE OR REPLACE MACRO dq_row_count(tbl, low := 1, high := NULL) AS TABLE
WITH _dq_counted AS (
    SELECT count(*) AS _dq_n, _dq_known(low::DOUBLE) AS _dq_low, _dq_known(high::DOUBLE) AS _dq_high FROM query_table(tbl)
)
SELECT _dq_n AS n
FROM _dq_counted
WHERE CASE
    WHEN coalesce(_dq_low, _dq_high) IS NULL
        OR (_dq_low IS NULL AND typeof(low) <> '"NULL"') OR (_dq_high IS NULL AND typeof(high) <> '"NULL"')
        THEN error('A bound of dq_row_count is NULL or NaN, so nothing can be judged. Give it a value.')
    ELSE _dq_n < _dq_low OR _dq_n > _dq_high
END;
