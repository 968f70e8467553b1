-- In the order that each check returned them, which may well be the worst first. Keys go in angle brackets,
-- or a spreadsheet would save 039 as 39, 1-2 as a date and a long number as 1.23457E+11.
WITH failures AS (
    SELECT rowid AS place, check_name, key, json_extract_string(record, $pointers::VARCHAR[]) AS texts
    FROM dq_failures
    WHERE run_id = $run AND list_contains($checks, check_name)
)
SELECT
    check_name,
    CASE WHEN regexp_full_match(key, '0|[1-9][0-9]{0,10}') THEN key ELSE '<' || key || '>' END AS key,
    verdict,
    reviewer,
    note
    $cells
FROM failures LEFT JOIN dq_verdicts USING (check_name, key)
ORDER BY failures.place;
