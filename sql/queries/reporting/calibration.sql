-- Ten bands are ten tests, so one is off only at a tenth of the usual 5%.
WITH _dq_part AS (FROM _dq_scores WHERE trained = $trained)
SELECT mean_score, bad_rate, p_value < 0.005 FROM dq_calibration('_dq_part', bad, score) ORDER BY mean_score;
