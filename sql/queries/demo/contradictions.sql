SELECT service_id, service_code, speciality, dq_diagnosis, planted_column
FROM speciality_check_scored
WHERE dq_diagnosis <> speciality
ORDER BY dq_score DESC
LIMIT 3;
