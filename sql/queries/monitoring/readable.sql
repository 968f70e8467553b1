-- The rows within a Span. Old rows that the user has cleared away still happened, so their results stand in for them.
-- A checksum covers a value to seven digits and to the cent, as a view's parallel sum may vary in its last bits.
SELECT series, time, value, hash(time, try_cast(value AS FLOAT), round(value * 100)) >> 32 AS checksum
FROM (
    FROM ($rows) WHERE time > $cleared AND time <= $last
    UNION ALL
    SELECT series, time, value FROM $points WHERE has_rows AND time BETWEEN $first AND $cleared
)
