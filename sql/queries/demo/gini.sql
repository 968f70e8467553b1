SELECT segment, n, bads, round(gini, 3) AS gini
FROM dq_gini('loan_pd_scored', defaulted, dq_score, segment := split);
