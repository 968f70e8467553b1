-- The training rows first, and then the others. A part that lacks goods or bads has no ROC curve.
SELECT segment, n, auc, gini, gini_low, gini_high, ks
FROM dq_metrics('_dq_scores', bad, score, segment := trained)
WHERE auc IS NOT NULL
ORDER BY segment DESC;
