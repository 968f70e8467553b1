-- One quiet step, or half an hour of them, does not end an incident. Nor do closed steps, which `until` passes.
WITH _dq_flags AS (
    SELECT
        *,
        coalesce(slot - lag(slot) OVER earlier > 2 AND time - lag(time) OVER earlier > 1800000000, true)
            AND coalesce(time > lag(until) OVER earlier, true) AS opens
    FROM $points
    WHERE score > 1
    WINDOW earlier AS (PARTITION BY encode(series) ORDER BY slot ASC NULLS LAST)
),

_dq_numbered AS (
    SELECT *, sum(opens::INTEGER) OVER (PARTITION BY encode(series) ORDER BY slot ASC NULLS LAST) AS incident FROM _dq_flags
),

_dq_grouped AS (
    SELECT
        series,
        min(time) AS started,
        max(time) AS ended,
        count(*) AS points,
        first({'time': time, 'value': value, 'expected': expected, 'score': score, 'is_high': is_high} ORDER BY score DESC NULLS LAST, time ASC NULLS LAST) AS peak,
        -- A drift may tip a point over its own limit, but a jump is no drift for what follows it.
        CASE WHEN bool_or(cause = 'stuck') THEN 'stuck' ELSE first(cause ORDER BY time ASC NULLS LAST) END AS cause
    FROM _dq_numbered
    GROUP BY series, encode(series), incident
),

_dq_gaps AS (
    SELECT series, time AS started, until AS ended, missing AS points FROM $points WHERE missing > 0
)

SELECT
    $series
    coalesce(_dq_rows.cause, CASE _dq_rows.peak.is_high WHEN true THEN 'high' WHEN false THEN 'low' ELSE 'gap' END) AS kind,
    $as_time(_dq_rows.started)::$time_type AS started,
    $as_time(_dq_rows.ended)::$time_type AS ended,
    _dq_rows.points,
    $as_time(_dq_rows.peak.time)::$time_type AS peak_time,
    _dq_rows.peak.value AS peak_value,
    _dq_rows.peak.expected AS peak_expected,
    _dq_rows.peak.score AS peak_score
FROM (FROM _dq_grouped UNION ALL BY NAME FROM _dq_gaps) _dq_rows
ORDER BY $order _dq_rows.started ASC NULLS LAST
