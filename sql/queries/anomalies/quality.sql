-- How weighted scores do, when flagged from the threshold that is the parameter.
WITH counted AS (
    SELECT
        sum(weight * (score >= threshold)::INT) AS flagged,
        sum(weight * (score >= threshold AND confirmed)::INT) AS found,
        sum(weight * confirmed::INT) AS wrong
    FROM _dq_held_out, (SELECT ?::DOUBLE AS threshold)
)
SELECT found / nullif(flagged, 0) AS "precision", found / wrong AS recall, 2 * found / (flagged + wrong) AS f1, auc
FROM counted, dq_gini('_dq_held_out', confirmed, score, weight := weight);
