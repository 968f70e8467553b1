-- How held-out scores do among the reviewed rows, when flagged from the threshold that is the parameter.
WITH counted AS (
    SELECT
        any_value(threshold) AS threshold,
        count_if(score >= threshold) AS flagged,
        count_if(score >= threshold AND confirmed) AS found
    FROM _dq_held_out, (SELECT ?::DOUBLE AS threshold)
)
SELECT
    threshold,
    found / nullif(flagged, 0) AS "precision",
    found / bads AS recall,
    2 * found / (flagged + bads) AS f1,
    auc,
    n::BIGINT AS reviewed,
    bads::BIGINT AS confirmed
FROM counted, dq_gini('_dq_held_out', confirmed, score);
