-- Each bin's WOE and IV, as dq_woe gives them.
WITH _dq_totals AS (
    SELECT *, sum(goods) OVER _dq_own AS all_goods, sum(bads) OVER _dq_own AS all_bads
    FROM _dq_given
    WINDOW _dq_own AS (PARTITION BY feature)
)
SELECT unnest(_dq_evidence(goods, bads, all_goods, all_bads, 1))
FROM _dq_totals
ORDER BY feature, bin;
