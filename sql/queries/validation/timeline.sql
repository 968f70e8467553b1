-- How the rows lie in time. A row is later if it follows every row that the model learned from.
WITH _dq_dated AS (SELECT $time AS _dq_time, $trained AS _dq_trained, $bad AS _dq_bad FROM $source),
_dq_end AS (SELECT max(_dq_time) AS _dq_last FROM _dq_dated WHERE _dq_trained AND _dq_bad IS NOT NULL)
SELECT
    any_value(_dq_last)::VARCHAR AS development_end,
    count(*) FILTER (NOT _dq_trained) AS unseen,
    count(*) FILTER (NOT _dq_trained AND _dq_time > _dq_last) AS later,
    count(*) FILTER (NOT _dq_trained AND _dq_time > _dq_last AND _dq_bad) AS later_bads,
    count(*) FILTER (NOT _dq_trained AND _dq_time > _dq_last AND NOT _dq_bad) AS later_goods,
    count(DISTINCT year(_dq_time)) AS year,
    count(DISTINCT date_trunc('quarter', _dq_time)) AS quarter,
    count(DISTINCT date_trunc('month', _dq_time)) AS month
FROM _dq_dated, _dq_end;
