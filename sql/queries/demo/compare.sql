WITH scored AS (SELECT *, loan_champion(l) AS old_pd, loan_pd(l) AS new_pd FROM loans AS l)
SELECT segment, metric, round(COLUMNS(['champion', 'challenger', 'p_value']), 4), winner
FROM dq_compare('scored', defaulted, old_pd, new_pd, segment := split);
