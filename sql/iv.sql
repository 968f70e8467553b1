-- A row per cell of a table that has a _dq_bad column.
CREATE OR REPLACE MACRO _dq_cells(_dq_table) AS TABLE
SELECT _dq_bad, _dq_feature, _dq_both['number'] AS _dq_value, _dq_exact(_dq_both['category']) AS _dq_category
FROM (SELECT _dq_bad, _dq_comparable(COLUMNS(* EXCLUDE (_dq_bad))) AS "\0" FROM query_table(_dq_table))
UNPIVOT (_dq_both FOR _dq_feature IN (COLUMNS(* EXCLUDE (_dq_bad))));

-- Whether an expression, as alias() writes it, uses a column. alias() does not quote names, so those of
-- the table's columns that contain this one's are blanked first, and so are constants and types.
CREATE OR REPLACE MACRO _dq_mentions(_dq_expression, _dq_name, _dq_names) AS
lower(_dq_expression) = lower(_dq_name) OR regexp_matches(
    regexp_replace(
        list_reduce(
            list_filter(_dq_names, lambda _dq_other:
                _dq_other <> _dq_name AND contains(lower(_dq_other), lower(_dq_name))
            ),
            lambda _dq_rest, _dq_other: regexp_replace(_dq_rest, regexp_escape(_dq_other), '?', 'gi'),
            _dq_expression
        ),
        '''[^'']*''| AS [A-Z]+', ' ', 'g'
    ),
    '(?i)(^|[ (])' || regexp_escape(_dq_name) || '($|[ ),])'
);

-- A table's rows that have a target, with it as _dq_bad.
CREATE OR REPLACE MACRO _dq_with_outcome(_dq_table, _dq_target) AS TABLE
FROM (SELECT _dq_outcome(_dq_target) AS _dq_bad, * FROM query_table(_dq_table)) WHERE _dq_bad IS NOT NULL;

-- Ranks every column except the target by information value, highest first. It is the sum of iv in dq_woe, or in
-- dq_woe_binned for amounts and dates. If a column has over 100,000 values, its intervals come from a repeatable
-- sample. The counts always come from every row. Rows with a NULL target are left out.
-- Columns are read by their role in dq_profile, so a code has a bin for each value, even if it is a number. Keys,
-- entities and personal columns get a NULL iv and the note 'identifier'. Other text that rarely repeats also gets NULL,
-- with its own note. For the remaining columns, note gives the conventional interpretation of the iv.
-- Columns: feature, iv, bins, note.
-- Example: FROM dq_iv('loans', defaulted);
CREATE OR REPLACE MACRO dq_iv(tbl, target, bins := 10) AS TABLE
WITH _dq_name(_dq_text) AS (SELECT '' || alias(target) FROM query_table(tbl) LIMIT 1),
-- Each use reads the table again: a shared CTE would be copied, as a stored macro forgets NOT MATERIALIZED.
_dq_labelled AS (FROM _dq_with_outcome(tbl, target)),
_dq_to_sample AS (FROM _dq_with_outcome(tbl, target)),
_dq_kinds AS MATERIALIZED (
    SELECT
        column_name AS _dq_feature,
        distinct_values AS _dq_distinct,
        role = 'code' AS _dq_coded,
        CASE
            WHEN role IN ('key', 'entity', 'personal') THEN 'identifier'
            WHEN role = 'free text' THEN role
            WHEN role IN ('amount', 'date') AND shapes IS NOT NULL AND distinct_values > greatest(20, (n - nulls) / 2)
                THEN 'held as text: cast it'
        END AS _dq_skipped
    FROM dq_profile(tbl)
),
-- Rows are picked by a hash of their content, so that their order and the client play no part.
_dq_sample AS (
    SELECT * EXCLUDE (_dq_lot)
    FROM _dq_hashed_rows('_dq_to_sample')
    WHERE _dq_lot / 2 ** 64 <= 100000 / greatest(1, least(
        (SELECT max(_dq_distinct) FROM _dq_kinds), (SELECT count(*) FROM _dq_with_outcome(tbl, target))
    ))
),
_dq_values AS MATERIALIZED (
    SELECT _dq_feature, _dq_value, count(*) AS _dq_mass FROM _dq_cells('_dq_sample') GROUP BY ALL
),
_dq_ranges AS (FROM _dq_intervals('_dq_values', bins, NULL)),
_dq_plan AS MATERIALIZED (
    SELECT
        _dq_feature,
        list(_dq_lower ORDER BY _dq_lower ASC NULLS LAST) AS _dq_lowers,
        any_value(_dq_coded) AS _dq_coded,
        any_value(_dq_skipped) AS _dq_skipped
    FROM _dq_ranges LEFT JOIN _dq_kinds USING (_dq_feature), _dq_name
    GROUP BY _dq_feature, _dq_text
    QUALIFY NOT _dq_mentions(_dq_text, _dq_feature, list(_dq_feature) OVER ())
),
_dq_counts AS (
    SELECT
        _dq_feature,
        CASE
            WHEN _dq_coded THEN _dq_value ELSE len(list_filter(_dq_lowers, lambda _dq_edge: _dq_edge <= _dq_value))
        END AS _dq_interval,
        _dq_category,
        count(*) - count_if(_dq_bad) AS _dq_goods,
        count_if(_dq_bad) AS _dq_bads
    FROM _dq_cells('_dq_labelled') JOIN (FROM _dq_plan WHERE _dq_skipped IS NULL) USING (_dq_feature)
    GROUP BY 1, 2, 3
),
_dq_parts AS (
    SELECT *, _dq_evidence(_dq_goods, _dq_bads, _dq_all_goods, _dq_all_bads, 1)['iv'] AS _dq_part
    FROM (
        SELECT *, sum(_dq_goods) OVER _dq_own AS _dq_all_goods, sum(_dq_bads) OVER _dq_own AS _dq_all_bads
        FROM _dq_counts
        WINDOW _dq_own AS (PARTITION BY _dq_feature)
    )
),
_dq_sums AS (
    SELECT _dq_feature, sum(_dq_part) AS _dq_total, count(*) AS _dq_used, avg(_dq_goods + _dq_bads) AS _dq_size
    FROM _dq_parts
    GROUP BY _dq_feature
)
SELECT
    _dq_feature AS feature,
    _dq_total AS iv,
    _dq_used AS bins,
    CASE
        WHEN _dq_skipped IS NOT NULL THEN _dq_skipped
        WHEN _dq_total IS NULL THEN 'one class only'
        WHEN _dq_used = 1 THEN 'constant'
        WHEN _dq_used > 20 AND _dq_size < 30 THEN 'overstated: many small bins'
        WHEN _dq_total < 0.02 THEN 'useless'
        WHEN _dq_total < 0.1 THEN 'weak'
        WHEN _dq_total < 0.3 THEN 'medium'
        WHEN _dq_total < 0.5 THEN 'strong'
        ELSE 'very strong: check for a leak'
    END AS note
FROM _dq_plan LEFT JOIN _dq_sums USING (_dq_feature)
ORDER BY _dq_total DESC NULLS LAST, _dq_feature ASC NULLS LAST;
