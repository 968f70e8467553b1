-- The rows of entities, under private names. An amount is NULL if it is zero, as a denied claim tells nothing of a
-- price, or if it is too large or too small to be money and to be squared.
CREATE OR REPLACE MACRO _dq_peer_rows(_dq_table, _dq_who, _dq_money, _dq_what, _dq_when, _dq_among) AS TABLE
SELECT _dq_group, _dq_entity, _dq_code, CASE WHEN abs(_dq_amount) BETWEEN 1e-50 AND 1e50 THEN _dq_amount END AS _dq_amount, _dq_day
FROM (
    SELECT
        _dq_exact(_dq_among) AS _dq_group,
        _dq_exact(_dq_who) AS _dq_entity,
        _dq_exact(_dq_what) AS _dq_code,
        _dq_number(_dq_money) AS _dq_amount,
        CASE
            WHEN typeof(_dq_when) = 'DATE' THEN try_cast(replace_type(_dq_when, NULL::TIMESTAMPTZ, NULL::VARCHAR) AS DATE)
            ELSE _dq_moment(_dq_when)::DATE
        END AS _dq_day
    FROM query_table(_dq_table)
)
WHERE _dq_entity IS NOT NULL;

-- An entity's rows with one code are a cell. Each has its rows, money and sum of squares, net of negative amounts.
CREATE OR REPLACE MACRO _dq_peer_cells(_dq_table, _dq_who, _dq_money, _dq_what, _dq_among) AS TABLE
-- An amount counts as at most 5 times its code's median. That is more than a habit usually adds, and less than a
-- slipped decimal point.
WITH _dq_caps AS (
    SELECT _dq_group, _dq_code, 5 * median(_dq_amount) AS _dq_cap
    FROM _dq_peer_rows(_dq_table, _dq_who, _dq_money, _dq_what, NULL, _dq_among)
    WHERE _dq_amount > 0
    GROUP BY _dq_group, _dq_code
),
_dq_codes AS MATERIALIZED (
    SELECT *, (row_number() OVER ())::INTEGER AS _dq_code_id FROM _dq_caps
),
_dq_capped AS (
    SELECT _dq_code_id, _dq_entity, _dq_amount, least(_dq_amount, _dq_cap) AS _dq_counted
    FROM _dq_peer_rows(_dq_table, _dq_who, _dq_money, _dq_what, NULL, _dq_among) AS _dq_rows
    JOIN _dq_codes ON _dq_rows._dq_group IS NOT DISTINCT FROM _dq_codes._dq_group
        AND _dq_rows._dq_code IS NOT DISTINCT FROM _dq_codes._dq_code
),
_dq_charges AS (
    SELECT
        _dq_code_id,
        _dq_entity,
        count(*)::DOUBLE AS _dq_lines,
        sum(_dq_counted) AS _dq_charged,
        sum(_dq_counted * _dq_counted) AS _dq_charged_squares,
        sum(_dq_amount - _dq_counted) AS _dq_cut,
        max(_dq_amount) AS _dq_largest
    FROM _dq_capped
    WHERE _dq_amount > 0
    GROUP BY _dq_code_id, _dq_entity
),
_dq_negatives AS MATERIALIZED (
    SELECT _dq_group, _dq_code, _dq_entity, -_dq_amount AS _dq_size, count(*) AS _dq_times
    FROM _dq_peer_rows(_dq_table, _dq_who, _dq_money, _dq_what, NULL, _dq_among)
    WHERE _dq_amount < 0
    GROUP BY _dq_group, _dq_code, _dq_entity, _dq_size
),
-- A negative amount reverses an equal charge of its cell, if one is left. Otherwise it is a refund.
_dq_matched AS (
    SELECT _dq_n._dq_group, _dq_n._dq_code, _dq_n._dq_entity, _dq_size, least(count(*), _dq_times) AS _dq_pairs
    FROM _dq_peer_rows(_dq_table, _dq_who, _dq_money, _dq_what, NULL, _dq_among) AS _dq_rows
    JOIN _dq_negatives AS _dq_n ON _dq_amount = _dq_size AND _dq_rows._dq_entity = _dq_n._dq_entity
        AND _dq_rows._dq_group IS NOT DISTINCT FROM _dq_n._dq_group AND _dq_rows._dq_code IS NOT DISTINCT FROM _dq_n._dq_code
    GROUP BY _dq_n._dq_group, _dq_n._dq_code, _dq_n._dq_entity, _dq_size, _dq_times
),
_dq_credits AS (
    SELECT
        _dq_code_id,
        _dq_entity,
        sum(_dq_pairs) AS _dq_reversals,
        sum(_dq_pairs * least(_dq_size, _dq_cap)) AS _dq_reversed,
        sum(_dq_pairs * least(_dq_size, _dq_cap) ** 2) AS _dq_reversed_squares,
        sum(_dq_pairs * greatest(_dq_size - _dq_cap, 0)) AS _dq_reversed_cut,
        sum(_dq_times - _dq_pairs) AS _dq_refunds,
        sum((_dq_times - _dq_pairs) * _dq_size) AS _dq_refunded
    FROM (
        SELECT _dq_group, _dq_code, _dq_entity, _dq_size, _dq_times, 0 AS _dq_pairs FROM _dq_negatives
        UNION ALL
        SELECT _dq_group, _dq_code, _dq_entity, _dq_size, 0, _dq_pairs FROM _dq_matched
    ) AS _dq_both
    JOIN _dq_codes ON _dq_both._dq_group IS NOT DISTINCT FROM _dq_codes._dq_group
        AND _dq_both._dq_code IS NOT DISTINCT FROM _dq_codes._dq_code
    GROUP BY _dq_code_id, _dq_entity
),
_dq_netted AS (
    SELECT
        _dq_code_id,
        _dq_entity,
        _dq_lines - coalesce(_dq_reversals, 0)::DOUBLE AS _dq_n,
        _dq_charged - coalesce(_dq_reversed, 0) AS _dq_kept,
        -- No refund is taken to exceed the largest charge, and it comes first out of the money above the cap.
        greatest(_dq_cut - coalesce(_dq_reversed_cut, 0), 0)
            - coalesce(least(_dq_refunded, _dq_refunds::DOUBLE * _dq_largest), 0) AS _dq_rest,
        _dq_kept + least(_dq_rest, 0) AS _dq_total,
        (_dq_charged_squares - coalesce(_dq_reversed_squares, 0)) * (_dq_total / _dq_kept) * (_dq_total / _dq_kept) AS _dq_squares,
        _dq_refunds IS NOT NULL AS _dq_is_net
    FROM _dq_charges LEFT JOIN _dq_credits USING (_dq_code_id, _dq_entity)
)
SELECT _dq_group, _dq_code_id, _dq_entity, _dq_n, _dq_total, _dq_squares, greatest(_dq_rest, 0) AS _dq_beyond, _dq_is_net
FROM _dq_netted JOIN _dq_codes USING (_dq_code_id)
-- What a full refund leaves may be a rounding error.
WHERE _dq_n > 0 AND _dq_total > 1e-9 * _dq_kept;
