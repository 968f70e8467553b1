-- A table's rows with NaN as NULL, and a hash of each. The outer hash mixes what the inner one combines.
-- Without row(), it would refuse columns of different collations.
CREATE OR REPLACE MACRO _dq_hashed_rows(_dq_table) AS TABLE
SELECT hash(hash(row(*COLUMNS(*)))) AS _dq_lot, *
FROM (SELECT _dq_exact(_dq_known(COLUMNS(*))) AS "\0" FROM query_table(_dq_table));

-- The argument, or NULL if it is a VARCHAR.
CREATE OR REPLACE MACRO _dq_unless_text(_dq_x) AS
CASE WHEN typeof(_dq_x) <> 'VARCHAR' THEN _dq_x END;

-- The lower half of a hash, which is enough to find a row by.
CREATE OR REPLACE MACRO _dq_tag(_dq_hash) AS
_dq_hash & 4294967295::UBIGINT;

-- For a VARCHAR that is not NULL, a number that sorts as its hash does, and ends with the tag of its row.
CREATE OR REPLACE MACRO _dq_tagged_text(_dq_x, _dq_row_tag) AS
CASE WHEN typeof(_dq_x) = 'VARCHAR' AND _dq_x IS NOT NULL THEN (hash(_dq_x) & ~4294967295::UBIGINT) | _dq_row_tag END;

-- A row per filled cell, as text, of rows that have a lot and a count of copies.
CREATE OR REPLACE MACRO _dq_text_cells(_dq_table) AS TABLE
FROM (SELECT _dq_lot, _dq_copies, COLUMNS(* EXCLUDE (_dq_lot, _dq_copies))::VARCHAR AS "\0" FROM query_table(_dq_table))
UNPIVOT (_dq_cell FOR _dq_feature IN (COLUMNS(* EXCLUDE (_dq_lot, _dq_copies))));

-- A row per column, with its type, counts and extremes in all the rows. _dq_lots is about the distinct rows.
-- The min and max of text would take several times as long as all the rest. So the extremes of a VARCHAR are the
-- values with the lowest and highest hash, and _dq_holders has the tag of a row that holds each.
CREATE OR REPLACE MACRO _dq_totals(_dq_table) AS TABLE
SELECT _dq_feature, row_number() OVER () AS _dq_position, _dq_all, _dq_lots, unnest(_dq_total)
FROM (
    SELECT count(*) AS _dq_all, approx_count_distinct(_dq_lot) AS _dq_lots, {
        '_dq_type': typeof(any_value(COLUMNS(* EXCLUDE (_dq_lot)))),
        '_dq_filled': count(COLUMNS(* EXCLUDE (_dq_lot))),
        '_dq_low': min(_dq_unless_text(COLUMNS(* EXCLUDE (_dq_lot))))::VARCHAR,
        '_dq_high': max(_dq_unless_text(COLUMNS(* EXCLUDE (_dq_lot))))::VARCHAR,
        '_dq_holders': [
            min(_dq_tagged_text(COLUMNS(* EXCLUDE (_dq_lot)), _dq_tag(_dq_lot))),
            max(_dq_tagged_text(COLUMNS(* EXCLUDE (_dq_lot)), _dq_tag(_dq_lot)))
        ]
    } AS "\0"
    FROM _dq_hashed_rows(_dq_table)
)
UNPIVOT (_dq_total FOR _dq_feature IN (COLUMNS(* EXCLUDE (_dq_all, _dq_lots))));

-- Each column's values, as text, in the distinct rows with the lowest hashes: order and threads play no part.
-- _dq_n counts a value's rows, and _dq_seen the distinct ones. The extremes are there even if the sample
-- misses them, so a column that is seldom filled, or nearly constant, still shows what it holds.
CREATE OR REPLACE MACRO _dq_sampled_values(_dq_table, _dq_totals_table, _dq_size) AS TABLE
WITH _dq_holding AS (
    SELECT _dq_feature AS _dq_of, _dq_tag(unnest(_dq_holders)) AS _dq_holder FROM query_table(_dq_totals_table)
),
-- This passes more than enough, however far off the estimate is, and spares the grouping the whole table.
_dq_share AS (SELECT 2e0 * _dq_size / max(_dq_lots) FROM query_table(_dq_totals_table)),
_dq_passed AS MATERIALIZED (
    SELECT _dq_lot, count(*) AS _dq_copies, any_value(COLUMNS(* EXCLUDE (_dq_lot))) AS "\0"
    FROM _dq_hashed_rows(_dq_table)
    WHERE _dq_lot / 2 ** 64 <= (FROM _dq_share) OR _dq_tag(_dq_lot) IN (SELECT _dq_holder FROM _dq_holding)
    GROUP BY _dq_lot
),
_dq_drawn AS (
    SELECT _dq_lot FROM _dq_passed WHERE _dq_lot / 2 ** 64 <= (FROM _dq_share)
    ORDER BY _dq_lot ASC NULLS LAST
    LIMIT _dq_size
),
_dq_picked AS (FROM _dq_passed SEMI JOIN _dq_drawn USING (_dq_lot)),
_dq_held AS (FROM _dq_passed SEMI JOIN _dq_holding ON _dq_tag(_dq_lot) = _dq_holder),
_dq_found AS (
    SELECT _dq_feature, _dq_cell, _dq_copies FROM _dq_text_cells('_dq_picked')
    UNION ALL
    SELECT _dq_feature, _dq_cell, 0
    FROM _dq_text_cells('_dq_held') SEMI JOIN _dq_holding ON _dq_feature = _dq_of AND _dq_tag(_dq_lot) = _dq_holder
    UNION ALL
    SELECT _dq_feature, unnest([_dq_low, _dq_high]), 0 FROM query_table(_dq_totals_table) WHERE _dq_low IS NOT NULL
),
_dq_counted AS (
    SELECT
        _dq_feature, encode(_dq_cell) AS _dq_bytes,
        sum(_dq_copies)::BIGINT AS _dq_n, count(nullif(_dq_copies, 0)) AS _dq_seen
    FROM _dq_found
    GROUP BY 1, 2
)
SELECT _dq_feature, decode(_dq_bytes) AS _dq_text, _dq_n, _dq_seen, _dq_feature IN (
    SELECT _dq_feature FROM query_table(_dq_totals_table) WHERE regexp_full_match(_dq_type, _dq_text_types())
) AS _dq_textual
FROM _dq_counted;

-- A weighted mean in which NULL counts as 0. Its sums are of whole numbers, which add up alike in any order.
CREATE OR REPLACE MACRO _dq_mean(_dq_term, _dq_weight) AS
coalesce(sum((_dq_term)::BIGINT * _dq_weight) / nullif(sum(_dq_weight), 0), 0);

-- A row per column: the facts of its sampled values that _dq_roles decides by.
CREATE OR REPLACE MACRO _dq_column_facts(_dq_values_table) AS TABLE
WITH _dq_read AS (
    SELECT
        *,
        -- Neither a placeholder in half the rows, nor many typing errors, should decide what a column looks like.
        least(greatest(_dq_n, 1), 10) AS _dq_w,
        CASE WHEN abs(_dq_x) < 1000 THEN _dq_x::BIGINT END AS _dq_small,
        CASE
            WHEN _dq_textual THEN _dq_look(_dq_tidied)
            WHEN _dq_x >= 0 AND _dq_x = floor(_dq_x) THEN 'digits'
            ELSE 'number'
        END AS _dq_like,
        CASE
            WHEN _dq_textual THEN length(_dq_text) ELSE 1 + floor(log10(least(greatest(abs(_dq_x), 1), 1e30)))::BIGINT
        END AS _dq_chars
    FROM (
        SELECT
            *, try_cast(_dq_text AS DOUBLE) AS _dq_x, CASE WHEN _dq_textual THEN _dq_text END AS _dq_written,
            -- Named here, as _dq_look would compute its argument again for each pattern.
            replace(trim(_dq_written), '^', ', ') AS _dq_tidied
        FROM query_table(_dq_values_table)
    )
)
SELECT
    _dq_feature,
    count(*) AS _dq_values,
    sum(_dq_n) AS _dq_taken,
    sum((_dq_seen = 1)::BIGINT) AS _dq_once,
    sum((_dq_seen = 2)::BIGINT) AS _dq_twice,
    -- The share of each look. _dq_ragged is for 401.9 beside 250.00: no format writes amounts so.
    _dq_mean(_dq_like = 'digits', _dq_w) AS _dq_digits,
    _dq_mean(_dq_like IN ('digits', 'number'), _dq_w) AS _dq_numbers,
    _dq_mean(_dq_like = 'code', _dq_w) AS _dq_codes,
    _dq_mean(_dq_like = 'grouped digits', _dq_w) AS _dq_grouped,
    _dq_mean(_dq_like = 'date', _dq_w) AS _dq_dates,
    _dq_mean(_dq_like = 'contact', _dq_w) AS _dq_contacts,
    _dq_mean(_dq_like = 'address', _dq_w) AS _dq_addresses,
    _dq_mean(_dq_like = 'person id', _dq_w) AS _dq_person_ids,
    _dq_mean(_dq_like = 'hash', _dq_w) AS _dq_hashes,
    _dq_mean(_dq_like = 'label', _dq_w) AS _dq_labels,
    _dq_mean(regexp_full_match(_dq_written, '[A-Za-z-]*\d{7,}[A-Za-z\d-]*'), _dq_w) AS _dq_long_runs,
    _dq_mean(_dq_like = 'common name', _dq_w) AS _dq_names,
    _dq_mean(_dq_like IN ('common name', 'two capitals'), _dq_w) AS _dq_capitals,
    _dq_mean(_dq_like IN ('common name', 'two capitals', 'words'), _dq_w) AS _dq_wordy,
    _dq_mean(_dq_x % 5 = 0, _dq_w) AS _dq_round,
    _dq_mean(_dq_x BETWEEN 19000101 AND 21001231 AND _dq_x % 10000 BETWEEN 101 AND 1231 AND _dq_x % 100 <= 31, _dq_w)
        AS _dq_days,
    _dq_mean(strlen(_dq_written) - strlen(replace(_dq_written, ' ', '')), _dq_w) AS _dq_spaces,
    least(_dq_mean(_dq_written LIKE '%._', _dq_w), _dq_mean(_dq_written LIKE '%._0', _dq_w)) AS _dq_ragged,
    _dq_mean(_dq_chars, _dq_w) AS _dq_width,
    _dq_mean(_dq_chars * _dq_chars, _dq_w) - _dq_width ** 2 AS _dq_width_variance,
    min(_dq_x) AS _dq_least,
    max(_dq_x) AS _dq_most,
    _dq_mean(_dq_small * _dq_small, _dq_n) - _dq_mean(_dq_small, _dq_n) ** 2 AS _dq_variance,
    bool_and(coalesce(NOT _dq_textual AND _dq_x = floor(_dq_x), false)) AS _dq_integers,
    bool_and(coalesce(
        _dq_x IN (0, 1) OR lower(_dq_text) IN ('true', 'false', 't', 'f', 'yes', 'no', 'y', 'n', 'none', ''), false
    )) AS _dq_yes_no
FROM _dq_read
GROUP BY _dq_feature;

-- Each column's commonest shapes, with their shares.
CREATE OR REPLACE MACRO _dq_column_shapes(_dq_values_table) AS TABLE
-- Most texts that are many differ only in their digits, and those are far quicker to replace than letters.
WITH _dq_alike AS (
    SELECT _dq_feature, encode(_dq_nines(left(_dq_text, 30))) AS _dq_bytes, sum(_dq_n) AS _dq_n
    FROM query_table(_dq_values_table)
    WHERE _dq_textual AND _dq_n > 0
    GROUP BY 1, 2
),
_dq_shaped AS (
    SELECT
        _dq_feature, encode(_dq_shape(decode(_dq_bytes))) AS _dq_form,
        sum(_dq_n) / sum(sum(_dq_n)) OVER (PARTITION BY _dq_feature) AS _dq_part
    FROM _dq_alike
    GROUP BY 1, 2
)
SELECT
    _dq_feature,
    list({'shape': decode(_dq_form), 'share': _dq_part} ORDER BY _dq_part DESC NULLS LAST, _dq_form ASC NULLS LAST)[:3]
        AS _dq_shapes
FROM _dq_shaped
GROUP BY _dq_feature;

-- Describes each column of a table. role is key, entity, personal, code, flag, amount, date, free text, constant or
-- other. It depends on the column's name and values, and never on the order of the rows. is_personal says whether the
-- column identifies a person. reason says why training leaves the column out, or is NULL.
-- n, nulls (which includes NaN), low and high use all the rows. low and high are the minimum and maximum as text, for
-- numbers and dates that are not personal. distinct_values and shapes, the three most common patterns of text, are
-- exact up to `sample` distinct rows, and estimated above that.
-- Columns: column_name, type, role, is_personal, reason, n, nulls, distinct_values, low, high, shapes.
-- Example: FROM dq_profile('loans');
CREATE OR REPLACE MACRO dq_profile(tbl, sample := 20000) AS TABLE
WITH _dq_column_totals AS MATERIALIZED (FROM _dq_totals(tbl)),
_dq_column_values AS MATERIALIZED (FROM _dq_sampled_values(tbl, '_dq_column_totals', sample)),
_dq_facts AS (FROM _dq_column_totals LEFT JOIN _dq_column_facts('_dq_column_values') USING (_dq_feature)),
_dq_decided AS (
    SELECT
        *,
        _dq_verdict[1] = 'personal' OR coalesce(_dq_verdict[2] = 'an identifier of a person', false) AS _dq_private,
        CASE WHEN NOT (_dq_private OR _dq_textual OR _dq_verdict[1] = 'other') THEN [_dq_low, _dq_high] END
            AS _dq_ends
    FROM _dq_roles('_dq_facts')
)
SELECT
    _dq_feature AS column_name,
    _dq_type AS type,
    _dq_verdict[1] AS role,
    _dq_private AS is_personal,
    _dq_verdict[2] AS reason,
    _dq_all AS n,
    _dq_all - _dq_filled AS nulls,
    _dq_distinct AS distinct_values,
    _dq_ends[1] AS low,
    _dq_ends[2] AS high,
    _dq_shapes AS shapes
FROM _dq_decided LEFT JOIN _dq_column_shapes('_dq_column_values') USING (_dq_feature)
ORDER BY _dq_position ASC NULLS LAST;
