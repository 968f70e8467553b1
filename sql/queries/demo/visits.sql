-- The synthetic services as a billing office might have typed them. Each kind of error is planted in every
-- so many rows, and one provider bills double.
CREATE TABLE visits AS
WITH numbered AS (
    SELECT
        *, service_id - 500000 AS i, (i * i * 31 + i * 17) % 1009 AS lot,
        1 + floor(60 * (lot / 1009) ** 1.6)::INT AS who, 1 + (who = 7)::INT AS times,
        served + (2 + lot % 19)::INT AS sent
    FROM services
    WHERE planted_column IS NULL
),
typed AS (
    SELECT
        service_id + 200000 AS visit_id,
        printf('PRV%03d', who) AS provider,
        CASE WHEN i % 191 = 0 THEN sent ELSE served END AS served,
        CASE WHEN i % 191 = 0 THEN served ELSE sent END AS invoiced,
        CASE WHEN i % 347 = 0 THEN upper(region) ELSE region END AS region,
        CASE WHEN i % 613 = 0 THEN 'cardiology' ELSE speciality END AS speciality,
        CASE WHEN i % 431 = 0 THEN service_code || '?' ELSE service_code END AS service_code,
        CASE WHEN i % 263 = 0 THEN 999 ELSE patient_age END AS patient_age,
        units,
        round(times * billed, 2) AS billed,
        round(times * CASE WHEN i % 557 = 0 THEN 10 * paid ELSE paid END, 2) AS paid
    FROM numbered
)
FROM typed
UNION ALL
SELECT * REPLACE (visit_id + 8000 AS visit_id) FROM typed WHERE visit_id % 701 = 0
ORDER BY visit_id;
