-- All that the plots need of each row. `trained` is whether it meets the model's training condition.
CREATE OR REPLACE TEMP TABLE _dq_scores AS
SELECT
    dq_score AS score,
    dq_flag AS flag,
    _dq_outcome(nullif($bad::DOUBLE, 'nan')) AS bad,
    $trained::BOOLEAN IS true AS trained,
    $diagnosis::VARCHAR AS diagnosis
FROM $scored;
