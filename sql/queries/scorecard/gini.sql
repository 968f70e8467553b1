-- Each feature's Gini, were it scored by the bad rates of its bins.
WITH _dq_outcomes AS (
    SELECT feature, bads / (goods + bads) AS rate, unnest([false, true]) AS bad, unnest([goods, bads]) AS n
    FROM _dq_given
)
SELECT gini FROM dq_gini('_dq_outcomes', bad, rate, segment := feature, weight := n);
