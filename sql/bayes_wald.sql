-- Wald's sequential test. _dq_logs holds each sign's log likelihood under each diagnosis, sign after sign,
-- and NaN for a sign that was not examined.
-- A step is [log ratio, 1], and the walk adds steps until it passes a limit.
CREATE OR REPLACE MACRO _dq_wald(_dq_logs, _dq_diagnoses, diagnosis, versus, alpha, beta) AS
list_transform(
    [{
        'logs': _dq_logs,
        'at': list_transform([diagnosis::VARCHAR, versus::VARCHAR], lambda _dq_name: coalesce(
            list_position(_dq_diagnoses, _dq_name),
            error('The model has no diagnosis "' || _dq_name || '". It has ' || array_to_string(_dq_diagnoses, ', ') || '.')
        )),
        'upper': CASE
            WHEN alpha > 0 AND beta > 0 AND alpha + beta < 1 THEN ln((1 - beta::DOUBLE) / alpha)
            ELSE error('alpha and beta must be above 0, and their sum below 1.')
        END,
        'lower': ln(beta::DOUBLE / (1 - alpha)),
        'names': [diagnosis::VARCHAR, versus::VARCHAR]
    }],
    lambda _dq_w: list_transform(
        [list_reduce(
            list_filter(
                list_transform(range(0, len(_dq_w['logs']), len(_dq_diagnoses)), lambda _dq_i: [
                    _dq_w['logs'][_dq_i + _dq_w['at'][1]] - _dq_w['logs'][_dq_i + _dq_w['at'][2]], 1
                ]),
                lambda _dq_step: NOT isnan(_dq_step[1])
            ),
            lambda _dq_sum, _dq_step: CASE
                WHEN _dq_sum[1] >= _dq_w['upper'] OR _dq_sum[1] <= _dq_w['lower'] THEN _dq_sum
                ELSE [_dq_sum[1] + _dq_step[1], _dq_sum[2] + 1]
            END,
            [0e0, 0e0]
        )],
        lambda _dq_end: {
            'decision': CASE
                WHEN _dq_end[1] >= _dq_w['upper'] THEN _dq_w['names'][1]
                WHEN _dq_end[1] <= _dq_w['lower'] THEN _dq_w['names'][2]
            END,
            'signs': _dq_end[2]::INTEGER,
            'log_ratio': _dq_end[1]
        }
    )[1]
)[1];
