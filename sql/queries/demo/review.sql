-- In place of reviewers, a queued service is confirmed if an error was planted in it.
CREATE TABLE reviews AS
SELECT service_id, planted_column IS NOT NULL AS confirmed
FROM dq_review_queue('service_check_scored', dq_score, 150, random_rows := 450);

CREATE VIEW reviewed_services AS
SELECT *, service_check(services) AS mismatch FROM services LEFT JOIN reviews USING (service_id);
