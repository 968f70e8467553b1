-- A row for each suspect cell, from a row for each rule that a row breaks.
-- A broken rule is blamed on the one of its cells that has the most evidence against it, from all the rules, so a
-- wrong key does not make all that depends on it look wrong. The cell then takes the words of the rule that
-- is most about it alone.
-- Evidence is summed in whole numbers, which add up alike in any order.
CREATE OR REPLACE MACRO _dq_blame(_dq_violations_table) AS TABLE
WITH _dq_cells AS (
    SELECT
        * EXCLUDE (_dq_suspects),
        unnest(_dq_suspects) AS _dq_cell,
        generate_subscripts(_dq_suspects, 1) AS _dq_place,
        len(_dq_suspects) AS _dq_among
    FROM query_table(_dq_violations_table)
    WHERE _dq_sure > 0
),
_dq_weighed AS (
    SELECT
        *,
        _dq_exact(_dq_cell.name) AS _dq_name,
        _dq_exact(_dq_cell.value) AS _dq_value,
        sum((1000 * _dq_sure * _dq_cell.weight)::BIGINT) OVER (PARTITION BY _dq_key, _dq_name) AS _dq_evidence
    FROM _dq_cells
    WHERE _dq_cell.weight > 0
),
_dq_blamed AS (
    FROM _dq_weighed
    QUALIFY rank() OVER (
        PARTITION BY _dq_key, _dq_rule ORDER BY _dq_evidence DESC NULLS LAST, _dq_name ASC NULLS LAST
    ) = 1
)
SELECT
    _dq_key AS key,
    _dq_name AS column_name,
    _dq_value AS value,
    -- A value is a better suggestion than a blank.
    coalesce(
        first_value(nullif(_dq_cell.suggestion, '') IGNORE NULLS) OVER _dq_surest,
        first_value(_dq_cell.suggestion IGNORE NULLS) OVER _dq_surest
    ) AS suggestion,
    _dq_kind AS kind,
    _dq_rule AS rule,
    round(max(_dq_sure) OVER _dq_surest, 3) AS confidence,
    confidence >= 0.5 AS dq_flag,
    _dq_note AS note
FROM _dq_blamed
WINDOW _dq_surest AS (
    PARTITION BY _dq_key, _dq_name, _dq_value
    ORDER BY
        _dq_sure >= 0.5 DESC NULLS LAST, _dq_place ASC NULLS LAST, _dq_among ASC NULLS LAST, _dq_order ASC NULLS LAST,
        _dq_note ASC NULLS LAST
    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
)
QUALIFY row_number() OVER _dq_surest = 1;
