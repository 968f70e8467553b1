-- Two-sided p-value of Student's t, or of a normal z if the degrees of freedom are NULL. DuckDB has no
-- distribution functions. This is Craig's integral, with cot(angle) = exp(u), which the trapezoid rule
-- gives to about 12 digits.
CREATE OR REPLACE MACRO _dq_two_tails(_dq_t, _dq_df) AS
CASE
    WHEN _dq_t = 0 THEN 1
    ELSE list_sum(list_transform(range(-400, 401), lambda _dq_i:
        CASE
            WHEN _dq_df IS NULL THEN exp(-(_dq_t ** 2) * (1 + exp(_dq_i / 5)) / 2)
            ELSE (1 + _dq_t ** 2 * (1 + exp(_dq_i / 5)) / _dq_df) ** (-_dq_df / 2)
        END / cosh(_dq_i / 10)
    )) / (10 * pi())
END;

-- The chance that a standard normal variable is above z.
CREATE OR REPLACE MACRO _dq_upper_tail(_dq_z) AS
abs((_dq_z < 0)::DOUBLE - _dq_two_tails(_dq_z, NULL) / 2);

-- The chance that chi-squared with whole degrees of freedom is above x: a finite series, and for odd degrees a
-- normal tail.
CREATE OR REPLACE MACRO _dq_chi_square_tail(_dq_x, _dq_df) AS
CASE
    WHEN isinf(_dq_x) THEN 0
    WHEN _dq_x <= 0 OR _dq_df = 0 THEN 1
    ELSE least(1, CASE WHEN _dq_df % 2 = 1 THEN _dq_two_tails(sqrt(_dq_x), NULL) ELSE 0 END + coalesce(list_sum(
        list_transform(range(_dq_df % 2, _dq_df - 1, 2), lambda _dq_k:
            exp(_dq_k / 2 * ln(_dq_x / 2) - _dq_x / 2 - lgamma(_dq_k / 2 + 1))
        )
    ), 0))
END;

-- Log of the binomial probability of k bads among n, for a probability strictly between 0 and 1.
CREATE OR REPLACE MACRO _dq_log_binomial(_dq_k, _dq_n, _dq_p) AS
lgamma(_dq_n + 1) - lgamma(_dq_k + 1) - lgamma(_dq_n - _dq_k + 1)
+ _dq_k * ln(_dq_p) + (_dq_n - _dq_k) * ln(1 - _dq_p);

-- The counts from low to high that can matter, of n draws with a mean. Those further than 20 * sqrt(n) from it add
-- less than the smallest DOUBLE (Hoeffding's bound).
CREATE OR REPLACE MACRO _dq_likely_counts(_dq_low, _dq_high, _dq_n, _dq_mean) AS
range(greatest(_dq_low, _dq_mean - 20 * sqrt(_dq_n))::BIGINT, least(_dq_high, _dq_mean + 20 * sqrt(_dq_n))::BIGINT + 1);

-- Exact two-sided binomial test: the total probability of the counts that are no likelier than k.
CREATE OR REPLACE MACRO _dq_binomial_test(_dq_k, _dq_n, _dq_p) AS
CASE
    WHEN _dq_p IN (0, 1) THEN (_dq_k = _dq_n * _dq_p)::DOUBLE
    WHEN _dq_p > 0 AND _dq_p < 1 THEN least(1, list_sum(list_transform(
        _dq_likely_counts(0, _dq_n, _dq_n, _dq_n * _dq_p),
        lambda _dq_i: CASE
            WHEN _dq_log_binomial(_dq_i, _dq_n, _dq_p) <= _dq_log_binomial(_dq_k, _dq_n, _dq_p) + 1e-7
                THEN exp(_dq_log_binomial(_dq_i, _dq_n, _dq_p))
            ELSE 0
        END
    )))
END;

-- Jeffreys' test: the distribution function of Beta(k + 1/2, n - k + 1/2) at p. Each step from there to
-- Beta(n + 1/2, 1/2) takes away a binomial term, and what is left is a tail of Student's t.
CREATE OR REPLACE MACRO _dq_jeffreys_test(_dq_k, _dq_n, _dq_p) AS
CASE
    WHEN _dq_p <= 0 OR _dq_p >= 1 THEN round(_dq_p)
    ELSE least(1, _dq_two_tails(sqrt((2 * _dq_n + 1) * (1 - _dq_p) / _dq_p), 2 * _dq_n + 1) + coalesce(list_sum(
        list_transform(
            _dq_likely_counts(_dq_k, _dq_n - 1, _dq_n, _dq_n * _dq_p),
            lambda _dq_i: exp(_dq_log_binomial(_dq_i + 0.5e0, _dq_n, _dq_p))
        )
    ), 0))
END;

-- Log of the probability that k of some events fall among n rows, and the rest among m others.
CREATE OR REPLACE MACRO _dq_log_hypergeometric(_dq_k, _dq_events, _dq_n, _dq_m) AS
_dq_log_binomial(_dq_k, _dq_n, 0.5e0) + _dq_log_binomial(_dq_events - _dq_k, _dq_m, 0.5e0)
- _dq_log_binomial(_dq_events, _dq_n + _dq_m, 0.5e0);

-- Fisher's exact two-sided test of the same: the total probability of the counts that are no likelier than k.
CREATE OR REPLACE MACRO _dq_fisher_test(_dq_k, _dq_events, _dq_n, _dq_m) AS
least(1, coalesce(list_sum(list_transform(
    list_filter(
        list_transform(
            _dq_likely_counts(
                greatest(0, _dq_events - _dq_m), least(_dq_n, _dq_events), _dq_n, _dq_events / (_dq_n + _dq_m) * _dq_n
            ),
            lambda _dq_i: _dq_log_hypergeometric(_dq_i, _dq_events, _dq_n, _dq_m)
        ),
        lambda _dq_log: _dq_log <= _dq_log_hypergeometric(_dq_k, _dq_events, _dq_n, _dq_m) + 1e-7
    ),
    lambda _dq_log: exp(_dq_log)
)), 0));
