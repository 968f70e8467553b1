-- A date or time as a TIMESTAMP, in UTC if it has a time zone, and anything else as NULL. A client's settings may
-- forbid a cast to or from TIMESTAMPTZ even in a branch that is never computed, so those bind as text.
CREATE OR REPLACE MACRO _dq_moment(_dq_x) AS
CASE
    WHEN NOT _dq_is_moment(_dq_x) THEN NULL
    WHEN NOT regexp_matches(typeof(_dq_x), 'ZONE|TZ') THEN try_cast(replace_type(_dq_x, NULL::TIMESTAMPTZ, NULL::VARCHAR) AS TIMESTAMP)
    ELSE coalesce(
        make_timestamp(epoch_us(try_cast(
            replace_type(replace_type(replace_type(replace_type(replace_type(
                _dq_x, NULL::DATE, NULL::VARCHAR), NULL::TIMESTAMP, NULL::VARCHAR), NULL::TIMESTAMP_S, NULL::VARCHAR),
                NULL::TIMESTAMP_MS, NULL::VARCHAR), NULL::TIMESTAMP_NS, NULL::VARCHAR
            ) AS TIMESTAMPTZ
        ))),
        try_cast(_dq_x::VARCHAR AS TIMESTAMP)  -- infinity
    )
END;

-- One row with an argument's name and type, even if the table is empty.
CREATE OR REPLACE MACRO _dq_described(_dq_table, _dq_x) AS TABLE
FROM (
    SELECT alias(_dq_x), typeof(_dq_x) FROM (FROM query_table(_dq_table) LIMIT 0) RIGHT JOIN (SELECT 1 AS _dq_one) ON true
) AS _dq_names (_dq_name, _dq_type);

-- The complaint about an argument that is given, but is no date or time.
CREATE OR REPLACE MACRO _dq_undated(_dq_table, _dq_x) AS TABLE
SELECT CASE
    WHEN _dq_name LIKE '''%' THEN _dq_name || ' is a text constant, not a column. Write the name bare or in double quotes.'
    WHEN NOT regexp_full_match(_dq_type, 'DATE|TIMESTAMP[A-Z_ ]*|"NULL"')
        THEN _dq_name || ' is ' || _dq_type || ', not a date or a timestamp. Cast it, or pick another column.'
END
FROM _dq_described(_dq_table, _dq_x);

-- A key of several columns, or NULL for one plain column. That is compared as itself, since DuckDB 1.4 ignores a
-- column's own collation in a row of values, and in a hash.
CREATE OR REPLACE MACRO _dq_several(_dq_plain, _dq_all) AS
CASE WHEN NOT _dq_is_only(_dq_plain, _dq_all) THEN _dq_all END;

-- Returns every row that equals another row in the given columns, written as (a, b) or COLUMNS(...). NULL equals NULL.
-- With day and within, the two rows must also be at most that interval apart, and a row with a NULL day is never a
-- duplicate.
-- Columns: the table's.
-- Example: FROM dq_duplicates('services', (service_code, billed), day := served, within := INTERVAL 3 DAYS);
CREATE OR REPLACE MACRO dq_duplicates(tbl, cols, day := NULL, within := NULL) AS TABLE
WITH _dq_reach AS (
    -- A bare 3 would be read as seconds.
    SELECT CASE WHEN regexp_matches(within::VARCHAR, '[\pL:]') THEN try_cast(within::VARCHAR AS INTERVAL) END AS _dq_span
),
-- Sorting hashes is far quicker than sorting the rows, and leaves few of those.
_dq_shared AS (
    SELECT DISTINCT _dq_hash
    FROM (SELECT hash(_dq_several(_dq_rule_plain, _dq_rule_all)) AS _dq_hash FROM _dq_given(tbl, cols))
    QUALIFY _dq_hash = lag(_dq_hash) OVER (ORDER BY _dq_hash ASC NULLS LAST)
),
_dq_candidates AS (
    SELECT * EXCLUDE (_dq_rule_texts), _dq_moment(day) AS _dq_rule_day, typeof(day) = '"NULL"' AS _dq_rule_undated
    FROM _dq_given(tbl, cols) SEMI JOIN _dq_shared ON hash(_dq_several(_dq_rule_plain, _dq_rule_all)) = _dq_shared._dq_hash
)
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_candidates
WINDOW _dq_alike AS (PARTITION BY _dq_rule_plain, _dq_several(_dq_rule_plain, _dq_rule_all) ORDER BY _dq_rule_day ASC NULLS LAST)
QUALIFY CASE
    WHEN _dq_rule_undated THEN lag(true) OVER _dq_alike OR lead(true) OVER _dq_alike
    ELSE _dq_rule_day <= lag(_dq_rule_day) OVER _dq_alike + (FROM _dq_reach)
        OR lead(_dq_rule_day) OVER _dq_alike <= _dq_rule_day + (FROM _dq_reach)
END
UNION ALL
FROM _dq_refuse(tbl, coalesce(
    (FROM _dq_misnamed(tbl, cols)),
    (FROM _dq_undated(tbl, day)),
    (SELECT CASE
        WHEN (_dq_type = '"NULL"') <> (typeof(within) = '"NULL"')
            THEN 'dq_duplicates takes day and within together. Give both, or neither.'
        WHEN _dq_type <> '"NULL"' AND (_dq_span >= INTERVAL 0 DAYS) IS NOT TRUE
            THEN 'within must be an interval of zero or more, such as INTERVAL 3 DAYS.'
    END FROM _dq_described(tbl, day), _dq_reach)
));

-- Returns every row whose period overlaps another period of the same entity, which is a column or (a, b). A period that
-- starts exactly when another ends does not overlap it. If either column is a DATE, both are compared by day.
-- A NULL end means that the period is still open. A row is ignored if it has a NULL in its entity, a NULL start, or an
-- end before its start.
-- Columns: the table's.
-- Example: FROM dq_overlaps('services', (service_code, billed), served, served + INTERVAL 2 DAYS);
CREATE OR REPLACE MACRO dq_overlaps(tbl, entity, started, ended) AS TABLE
WITH _dq_moments AS (
    SELECT
        *,
        _dq_moment(started) AS _dq_rule_started,
        coalesce(_dq_moment(ended), 'infinity'::TIMESTAMP) AS _dq_rule_ended,
        'DATE' IN (typeof(started), typeof(ended)) AS _dq_rule_by_day
    FROM _dq_given(tbl, entity)
    WHERE CASE
        WHEN _dq_is_only(_dq_rule_plain, _dq_rule_all) THEN _dq_rule_plain IS NOT NULL
        ELSE list_count(_dq_rule_texts) = len(_dq_rule_texts)
    END
),
_dq_periods AS (
    SELECT
        *,
        CASE WHEN _dq_rule_by_day THEN _dq_rule_started::DATE ELSE _dq_rule_started END AS _dq_rule_from,
        CASE WHEN _dq_rule_by_day THEN _dq_rule_ended::DATE ELSE _dq_rule_ended END AS _dq_rule_to
    FROM _dq_moments
)
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_periods
WHERE _dq_rule_from <= _dq_rule_to
WINDOW _dq_own AS (
    PARTITION BY _dq_rule_plain, _dq_several(_dq_rule_plain, _dq_rule_all)
    ORDER BY _dq_rule_from ASC NULLS LAST, _dq_rule_to ASC NULLS LAST
)
-- In this order, a period overlaps a later one only if it overlaps the next.
QUALIFY _dq_rule_from < max(_dq_rule_to) OVER (_dq_own ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    OR lead(_dq_rule_from) OVER _dq_own < _dq_rule_to
UNION ALL
FROM _dq_refuse(tbl, coalesce(
    (FROM _dq_misnamed(tbl, entity)),
    (FROM _dq_undated(tbl, started)),
    (FROM _dq_undated(tbl, ended)),
    (SELECT CASE
        WHEN '"NULL"' IN (_dq_start._dq_type, _dq_end._dq_type) THEN 'dq_overlaps needs a column for the start and one for the end.'
        WHEN regexp_matches(_dq_start._dq_type, 'ZONE|TZ') <> regexp_matches(_dq_end._dq_type, 'ZONE|TZ')
            THEN 'Only one of ' || _dq_start._dq_name || ' and ' || _dq_end._dq_name || ' has a time zone. Cast them to one type.'
    END FROM _dq_described(tbl, started) AS _dq_start, _dq_described(tbl, ended) AS _dq_end)
));
