-- What is counted in a sample of each batch, a row per batch and column. Equal rows are drawn together, with a
-- weight that is rounded by their hash, so neither the rows' order nor many copies of one can bias it.
WITH _dq_batches AS (
    SELECT
        unnest($positions::BIGINT[]) AS _dq_position, least($sample / unnest($sizes::BIGINT[]), 1) AS _dq_share,
        unnest($most_copies::BIGINT[]) AS _dq_most_copies
),
_dq_drawn AS (
    SELECT _dq_position, _dq_lot, floor(count(*) * any_value(_dq_share) + (_dq_lot >> 32) / 2 ** 32)::BIGINT AS _dq_weight
    FROM ($rows) JOIN _dq_batches USING (_dq_position)
    -- Most rows could not be drawn even with all the batch's copies, and need not be grouped.
    WHERE _dq_most_copies * _dq_share + (_dq_lot >> 32) / 2 ** 32 >= 1
    GROUP BY 1, 2
    HAVING _dq_weight > 0
),
_dq_sample AS MATERIALIZED (
    SELECT DISTINCT ON (_dq_position, _dq_lot) *
    FROM ($rows) JOIN _dq_drawn USING (_dq_position, _dq_lot)
),
_dq_cells AS (
    SELECT _dq_position, _dq_weight, unnest([$places]) AS place, unnest([$texts]) AS text, unnest([$numbers]::DOUBLE[]) AS x
    FROM _dq_sample
),
_dq_values AS MATERIALIZED (
    SELECT _dq_position, place, encode(text) AS bytes, sum(_dq_weight)::BIGINT AS n,
        n / sum(n) OVER (PARTITION BY _dq_position, place) >= $least_share AS is_frequent
    FROM _dq_cells
    WHERE text IS NOT NULL
    GROUP BY 1, 2, 3
),
-- Texts that are many mostly differ in their digits, and those are far quicker to replace than letters.
_dq_alike AS (
    SELECT _dq_position, place, encode(_dq_nines(decode(bytes))) AS bytes, sum(n) AS n
    FROM _dq_values
    WHERE list_contains([$shaped]::INTEGER[], place)
    GROUP BY 1, 2, 3
),
-- A letter that has no case would stay as it is, and the shape of a Chinese name would be the name.
_dq_shapes AS (
    SELECT _dq_position, place, encode(regexp_replace(_dq_shape(decode(bytes)), '\p{Lo}', 'a', 'g')) AS bytes, sum(n)::BIGINT AS n
    FROM _dq_alike
    GROUP BY 1, 2, 3
    QUALIFY sum(n) / sum(sum(n)) OVER (PARTITION BY _dq_position, place) >= $least_share
),
-- A number's size is its power of two, counted from below the smallest DOUBLE, with its sign.
_dq_sizes AS (
    SELECT
        _dq_position, place, CASE WHEN x = 0 THEN 0 ELSE sign(x) * (floor(log2(abs(x))) + $unit_size) END::INTEGER AS size,
        sum(_dq_weight)::BIGINT AS n, sum(_dq_weight * ln(nullif(abs(x), 0))) AS logs, sum(_dq_weight * ln(nullif(abs(x), 0)) ** 2) AS squares
    FROM _dq_cells
    WHERE isfinite(x)
    GROUP BY 1, 2, 3
)
SELECT _dq_position, place, json_object(
    'sampled', sum(n), 'commonest', max(n),
    'values', map_from_entries(list((decode(bytes), n)) FILTER (is_frequent AND list_contains([$kept]::INTEGER[], place)))
)
FROM _dq_values
GROUP BY 1, 2
UNION ALL
SELECT _dq_position, place, json_object('shapes', map(list(decode(bytes)), list(n))) FROM _dq_shapes GROUP BY 1, 2
UNION ALL
SELECT _dq_position, place, json_object(
    'sizes', map(list(size), list(n)), 'logs', round(sum(logs), 6), 'squares', round(sum(squares), 6)
)
FROM _dq_sizes
GROUP BY 1, 2;
