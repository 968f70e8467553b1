-- The training sample's spread over the bins that drift is measured on. A NULL bin holds the missing values.
SELECT feature, any_value(label) AS bin, sum(n)::BIGINT AS n, sum(n) / sum(sum(n)) OVER (PARTITION BY position) AS share
FROM $profile AS _dq_profile
GROUP BY position, feature, _dq_profile.bin
ORDER BY position, _dq_profile.bin;
