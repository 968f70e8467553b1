-- A night's feed, with the faults that the audit should catch: services sent twice, codes that lost their
-- leading zero, and unknown debt ratios filled with 0.
CREATE TABLE tariff AS SELECT DISTINCT service_code AS code FROM services;

CREATE TABLE new_services AS FROM services WHERE served >= '2026-06-20';
INSERT INTO new_services FROM new_services ORDER BY service_id LIMIT 2;
UPDATE new_services SET service_code = ltrim(service_code, '0') WHERE served = '2026-06-29';

CREATE TABLE new_loans AS
SELECT * EXCLUDE (defaulted, split) REPLACE (coalesce(debt_ratio, 0) AS debt_ratio)
FROM loans
WHERE issued >= '2025-09-01';
