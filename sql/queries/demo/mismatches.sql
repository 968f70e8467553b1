SELECT service_id, service_check_reasons(s)[1].note AS reason, planted_column
FROM service_check_scored AS s
ORDER BY dq_score DESC
LIMIT 5;
