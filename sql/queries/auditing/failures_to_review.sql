-- In the order that each check returned them, which may well be the worst first. Keys go in angle brackets,
-- or a spreadsheet would save 039 as 39, 1-2 as a date and a long number as 1.23457E+11.
WITH failures AS (
    SELECT place, check_name, key, row_id, json_extract_string(record, $pointers::VARCHAR[]) AS texts FROM ($rows)
),
verdicts AS (
    SELECT check_name, unnest(cleared_rows) AS row_id, 'cleared' AS verdict, reviewer, note FROM ($verdicts)
    UNION ALL
    SELECT check_name, unnest(confirmed_rows), 'confirmed', reviewer, note FROM ($verdicts)
)
SELECT
    check_name,
    CASE WHEN regexp_full_match(key, '0|[1-9][0-9]{0,10}') THEN key ELSE '<' || key || '>' END AS key,
    verdict,
    reviewer,
    note
    $cells,
    -- The key's digest shows whether a sort has parted the two.
    row_id || '-' || left(sha256(failures.key), 6) AS dq_row
FROM failures LEFT JOIN verdicts USING (check_name, row_id)
ORDER BY failures.place;
