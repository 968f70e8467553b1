-- Chi-squared is a poor guide in a grade that expects few bads or few goods.
WITH _dq_large AS (
    FROM _dq_studied
    WHERE judged AND sample = $sample
    QUALIFY least(sum(score) OVER (PARTITION BY grade), sum(1 - score) OVER (PARTITION BY grade)) >= $expected
)
SELECT statistic, p_value, (SELECT count(DISTINCT grade) FROM _dq_large) AS grades
FROM dq_rating_tests('_dq_large', bad, score, grade)
WHERE test = 'hosmer_lemeshow';
