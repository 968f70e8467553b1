SELECT
    name,
    version,
    active,
    method,
    alias_of,
    source,
    (figures ->> 'rows')::BIGINT AS rows,
    date_trunc('second', trained_at) AS trained_at_utc
FROM dq_models
ORDER BY name, version;
