-- A violation for each new cell that does not have its column's type. Each of the cells is [name, text, type].
SELECT
    _dq_key, 'type' AS _dq_rule, 0 AS _dq_order, 'type' AS _dq_kind, 0.99::DOUBLE AS _dq_sure,
    concat(_dq_cell[1], ' "', left(_dq_cell[2], 80), '" does not fit the type ', _dq_cell[3]) AS _dq_note,
    [{'name': _dq_cell[1], 'value': _dq_cell[2], 'suggestion': NULL::VARCHAR, 'weight': 1::DOUBLE}] AS _dq_suspects
FROM (SELECT _dq_key, unnest(_dq_misfits) AS _dq_cell FROM _dq_rows)
