SELECT loan_id, round(dq_score, 2) AS pd, round(dq_points) AS points, loan_pd_reasons(l)[1].feature AS reason
FROM loan_pd_scored AS l
ORDER BY dq_score DESC
LIMIT 3;
