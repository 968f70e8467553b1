-- For each common value of one column, the values of another that occur with it often enough, as a list in text.
SELECT _dq_given, (list(_dq_value ORDER BY _dq_n DESC, _dq_value) FILTER (_dq_n >= $least))::VARCHAR, 1
FROM (SELECT $given AS _dq_given, $value AS _dq_value, count(*) AS _dq_n FROM $rows GROUP BY ALL)
WHERE _dq_given IS NOT NULL AND _dq_value IS NOT NULL
GROUP BY _dq_given
HAVING sum(_dq_n) >= $group_rows AND max(_dq_n) >= $least;
