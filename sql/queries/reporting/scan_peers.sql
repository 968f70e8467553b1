SELECT entity_column, amount_column, entity::VARCHAR, measure, n, ratio, high, excess, dq_flag
FROM $peers
WHERE isfinite(ratio) AND ratio > 0 AND isfinite(high) AND high > 1
ORDER BY z DESC, entity, measure;
