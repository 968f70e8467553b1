SELECT region, kind, started, peak_value, round(peak_expected) AS expected
FROM claims_watch_incidents
ORDER BY started DESC
LIMIT 4;
