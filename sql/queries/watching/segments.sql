-- For each value of each code column in a batch, and for all its rows as place -1: the rows, and the count, mean and
-- variance of a metric in them. Then the count and mean in the earlier batches that the batch is paired with.
WITH _dq_parts AS MATERIALIZED (
    SELECT slot, place, bytes, count(*) AS size, count(y) AS n, avg(y) AS mean, var_pop(y) AS variance
    FROM (SELECT _dq_slot AS slot, unnest($places) AS place, unnest([$texts]) AS bytes, _dq_metric::DOUBLE AS y FROM $rows)
    WHERE bytes IS NOT NULL
    GROUP BY slot, place, bytes
    HAVING count(y) > 0
),
_dq_pairs AS (
    SELECT unnest($judged::BIGINT[]) AS judged, unnest($earlier::BIGINT[]) AS slot
),
_dq_earlier AS (
    SELECT judged AS slot, place, bytes, sum(n) AS earlier_n, sum(n * mean) / sum(n) AS earlier_mean
    FROM _dq_parts JOIN _dq_pairs USING (slot)
    GROUP BY judged, place, bytes
)
SELECT slot, place, decode(bytes), size, n, mean, variance, coalesce(earlier_n, 0), earlier_mean
FROM _dq_parts LEFT JOIN _dq_earlier USING (slot, place, bytes)
WHERE size >= $fewest AND slot IN (SELECT judged FROM _dq_pairs)
ORDER BY slot ASC, place ASC, bytes ASC;
