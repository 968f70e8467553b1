-- The score from which flagging gives the best weighted F-measure. Of equally good ones, the highest.
WITH _dq_read AS (FROM _dq_scores('_dq_labelled', bad, score, NULL, weight)),
_dq_flagged AS (
    SELECT
        _dq_value,
        sum(_dq_bads) OVER () AS _dq_all_bads,
        sum(_dq_bads) OVER _dq_falling AS _dq_tp,
        sum(_dq_goods) OVER _dq_falling AS _dq_fp
    FROM _dq_score_counts('_dq_read')
    WHERE _dq_value IS NOT NULL
    WINDOW _dq_falling AS (ORDER BY _dq_value DESC ROWS UNBOUNDED PRECEDING)
)
SELECT _dq_value
FROM _dq_flagged
ORDER BY 2 * _dq_tp / (_dq_tp + _dq_fp + _dq_all_bads) DESC, _dq_value DESC
LIMIT 1;
