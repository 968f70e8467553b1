-- For each value of each code column, and for all rows as place -1: the rows, and the mean and variance of a metric in them.
SELECT place, decode(bytes), count(*), count(y), avg(y), var_pop(y)
FROM (SELECT unnest([$places]) AS place, unnest([$texts]) AS bytes, ($each)::DOUBLE AS y FROM $rows)
WHERE bytes IS NOT NULL
GROUP BY place, bytes
HAVING count(*) >= $fewest AND count(y) > 0
ORDER BY place ASC, bytes ASC;
