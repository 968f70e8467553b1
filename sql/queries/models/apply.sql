-- A table's columns, then a model's. The table is read in a CTE because DuckDB would take a model's view,
-- expanded within the same model's macro, for endless recursion.
WITH _dq_unscored AS (FROM $source)
SELECT
    COLUMNS(lambda _dq_name: NOT regexp_full_match(lower(_dq_name), '_dq_[vo][0-9]*') AND lower(_dq_name) NOT IN $replaced),
    $columns
FROM $outputs('_dq_unscored');
