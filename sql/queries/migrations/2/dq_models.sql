-- A model says what it is, in columns of its own. Bayes brings its own function, and the catalog the profile view.
ALTER TABLE dq_models ADD COLUMN kind VARCHAR;
ALTER TABLE dq_models ADD COLUMN target VARCHAR;
ALTER TABLE dq_models ADD COLUMN training_filter VARCHAR;
ALTER TABLE dq_models ADD COLUMN threshold DOUBLE;
ALTER TABLE dq_models ADD COLUMN functions JSON;
ALTER TABLE dq_models ADD COLUMN fingerprint VARCHAR;
ALTER TABLE dq_models ADD COLUMN alias_of VARCHAR;

UPDATE dq_models SET
    kind = CASE
        WHEN method = 'monitor' THEN 'series'
        WHEN method = 'bayes' THEN 'diagnosis'
        WHEN list_contains(outputs ->> '$[*].name', 'dq_class') THEN 'class'
        WHEN method IN ('scorecard', 'forest-net') OR (figures ->> 'kind') = 'classifier' THEN 'probability'
        WHEN (figures ->> 'kind') = 'regressor' THEN 'prediction'
        ELSE 'anomaly'
    END,
    target = CASE WHEN method = 'monitor' THEN settings ->> 'target' ELSE figures ->> 'target' END,
    training_filter = figures ->> 'where',
    threshold = (figures ->> 'threshold')::DOUBLE,
    views = json_merge_patch(views, '{"profile": null}'),
    functions = CASE WHEN method = 'bayes' THEN json_array({
        'name': 'wald',
        'output': 'dq_log_likelihoods',
        'definition': '(r, diagnosis, versus, alpha := 0.05, beta := 0.05) AS '
            || '_dq_wald($values(r), $labels, diagnosis, versus, alpha, beta)'
    }) ELSE json_array() END;

-- A monitor's views spell out each order, and tell series apart by their bytes, whatever a client has set.
UPDATE dq_models SET views = (views::VARCHAR)
    .replace('BY series ORDER BY slot)', 'BY encode(series) ORDER BY slot ASC NULLS LAST)')
    .replace('ORDER BY score DESC, time)', 'ORDER BY score DESC NULLS LAST, time ASC NULLS LAST)')
    .replace('GROUP BY series, incident', 'GROUP BY series, encode(series), incident')
    .replace('gap.series IS NOT DISTINCT FROM watch.series', 'encode(gap.series) IS NOT DISTINCT FROM encode(watch.series)')
    .replace('\nORDER BY 1"', CASE WHEN (settings ->> 'series') IS NULL THEN '\nORDER BY  ' ELSE '\nORDER BY 1, ' END || '_dq_rows.step"')
    .regexp_replace('(_dq_rows\.(time|started|step))"', '\1 ASC NULLS LAST"', 'g')
    .replace(
        '\nORDER BY 1,',
        CASE WHEN contains(views, '_dq_rows.series::VARCHAR AS') THEN '\nORDER BY encode(_dq_rows.series)' ELSE '\nORDER BY 1' END
            || ' ASC NULLS LAST,'
    )
WHERE kind = 'series';
