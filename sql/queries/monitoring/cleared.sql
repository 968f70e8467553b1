-- For each series, the first and last times of what reviewers have cleared in checks on this monitor's views.
-- Those found before stay until they are confirmed, as pruning deletes the rows that tell their times.
WITH _dq_reviewed AS (
    SELECT verdict, record::MAP(VARCHAR, VARCHAR) AS cells
    FROM dq_verdicts JOIN dq_failures USING (check_name, key) JOIN dq_results USING (run_id, check_name)
    WHERE started_at <= decided_at AND regexp_matches(query, '(?i)(^|\W)' || regexp_escape(?) || '_(scored|incidents)\b')
),

_dq_spans AS (
    SELECT
        series,
        verdict,
        [coalesce(cells[$time], cells['started'], cells['peak_time']), coalesce(cells[$time], cells['ended'], cells['peak_time'], cells['started'])]
            .list_transform(lambda cell: epoch_us(try_cast(cell AS $time_type))) AS span
    FROM _dq_reviewed
    JOIN $watches ON NOT map_contains(cells, $series) OR encode(cells[$series]) IS NOT DISTINCT FROM encode(series)
    WHERE span[1] <= span[2]
)

SELECT decode(name), list(span ORDER BY span ASC)
FROM (
    SELECT encode(series) AS name, unnest(cleared) AS span FROM $watches
    UNION SELECT encode(series), span FROM _dq_spans WHERE verdict = 'cleared'
    EXCEPT SELECT encode(series), span FROM _dq_spans WHERE verdict = 'confirmed'
)
GROUP BY name
