-- A segment, checked. Where none was given, it is a NULL whose type says so: DuckDB 1.4 would soon make it an INTEGER.
CREATE OR REPLACE MACRO _dq_optional_segment(_dq_by) AS
{'none': NULL::ENUM('_dq_whole'), 'given': _dq_column(_dq_by)}[
    CASE WHEN typeof([_dq_by]) = '"NULL"[]' THEN 'none' ELSE 'given' END
];

-- Whether an _dq_optional_segment was given. It is known before any row is read.
CREATE OR REPLACE MACRO _dq_is_segmented(_dq_by) AS typeof(_dq_by) <> 'ENUM(''_dq_whole'')';

-- A struct of figures, to be unnested. It starts with the _dq_optional_segment only if one was given.
CREATE OR REPLACE MACRO _dq_with_segment(_dq_by, _dq_figures) AS
{'none': _dq_figures, 'given': struct_concat({'segment': _dq_by}, _dq_figures)}[
    CASE WHEN _dq_is_segmented(_dq_by) THEN 'given' ELSE 'none' END
];
