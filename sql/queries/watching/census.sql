-- Each batch's rows, from the one column that names it. Its extremes let later queries skip all other row groups.
SELECT $key, count(*), min($by)::VARCHAR, max($by)::VARCHAR, max(epoch_us($moment))
FROM $source
GROUP BY 1
LIMIT $most;
