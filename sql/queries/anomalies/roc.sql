-- The columns of dq_roc for weighted scores. The counts are estimates for the table, rounded to whole rows.
WITH _dq_read AS (FROM _dq_scores('_dq_held_out', confirmed, score, NULL, weight)),
_dq_flagged AS (
    SELECT
        _dq_value,
        sum(_dq_bads) OVER _dq_falling AS _dq_tp,
        sum(_dq_goods) OVER _dq_falling AS _dq_fp,
        sum(_dq_bads) OVER () AS _dq_all_bads,
        sum(_dq_goods) OVER () AS _dq_all_goods
    FROM _dq_score_counts('_dq_read')
    WINDOW _dq_falling AS (ORDER BY _dq_value DESC ROWS UNBOUNDED PRECEDING)
)
SELECT
    _dq_value AS threshold,
    _dq_tp::BIGINT AS tp,
    _dq_fp::BIGINT AS fp,
    _dq_all_bads::BIGINT - tp AS fn,
    _dq_all_goods::BIGINT - fp AS tn,
    least(_dq_tp / _dq_all_bads, 1) AS tpr,
    least(_dq_fp / _dq_all_goods, 1) AS fpr,
    _dq_tp / (_dq_tp + _dq_fp) AS "precision",
    2 * _dq_tp / (_dq_tp + _dq_fp + _dq_all_bads) AS f1
FROM _dq_flagged
ORDER BY _dq_value DESC;
