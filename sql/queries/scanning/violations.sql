-- What the macro _dq_blame takes: a row for each rule that a row breaks.
(
    _dq_key VARCHAR,
    _dq_rule VARCHAR,
    _dq_order INTEGER,
    _dq_kind VARCHAR,
    _dq_sure DOUBLE,
    _dq_note VARCHAR,
    _dq_suspects STRUCT(name VARCHAR, value VARCHAR, suggestion VARCHAR, weight DOUBLE)[]
)
