SELECT loan_id, round(loan_gbm(l), 3) AS boosting, round(loan_pd(l), 3) AS scorecard FROM loans AS l LIMIT 3;
