-- The synthetic services as the text of seven files. The fourth has two bad rows, the fifth is the second again,
-- and the last has cents in place of dollars.
SELECT * EXCLUDE (planted_column) REPLACE (
    CASE WHEN service_id = 500004 THEN '2026-02-30' ELSE served::VARCHAR END AS served,
    CASE WHEN service_id = 500011 THEN '1.4' ELSE units::VARCHAR END AS units,
    CASE WHEN $night = 7 THEN round(100 * billed) ELSE billed END AS billed
)
FROM services
WHERE planted_column IS NULL AND (service_id - 500000) % 7 = CASE $night WHEN 5 THEN 2 ELSE $night % 7 END
