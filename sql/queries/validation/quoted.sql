-- A row if an expression holds one of a column's rare values as a text constant.
SELECT true AS found
FROM (SELECT $column::VARCHAR AS x FROM $source)
WHERE contains($expression, '''' || replace(x, '''', '''''') || '''')
GROUP BY x
HAVING count(*) < $fewest;
