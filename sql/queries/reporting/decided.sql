-- The stored failing rows that have a verdict.
WITH tied AS ($verdicts),
decided AS (
    SELECT check_name, unnest(cleared_rows) AS row_id, 'cleared' AS verdict, decided_at FROM tied
    UNION ALL
    SELECT check_name, unnest(confirmed_rows), 'confirmed', decided_at FROM tied
)
SELECT run_id, check_name, place, verdict, make_timestamp(epoch_us(decided_at))::DATE AS day
FROM ($rows) JOIN decided USING (check_name, row_id);
