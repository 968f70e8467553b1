-- The rows within a Span. Old rows that the user has cleared away still happened, so their results stand in for them.
-- So do all the results of a series in `_dq_vanished`.
-- A checksum covers a value to seven digits and to the cent, as a view's parallel sum may vary in its last bits.
SELECT series, time, value, hash(time, try_cast(value AS FLOAT), round(value * 100)) >> 32 AS checksum
FROM (
    FROM ($rows) WHERE time > $cleared AND time <= $last
    UNION ALL
    SELECT series, time, value FROM $points WHERE has_rows AND time BETWEEN $first AND $cleared
    UNION ALL
    SELECT series, time, value
    FROM $points _dq_old
    SEMI JOIN _dq_vanished ON encode(_dq_old.series) IS NOT DISTINCT FROM encode(_dq_vanished.series)
    WHERE has_rows AND time > $cleared AND time <= $last
)
