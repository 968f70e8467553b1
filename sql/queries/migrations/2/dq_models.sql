-- A model says what it is, in columns of its own. Bayes brings its own function, and the catalog the profile view.
ALTER TABLE dq_models ADD COLUMN kind VARCHAR;
ALTER TABLE dq_models ADD COLUMN target VARCHAR;
ALTER TABLE dq_models ADD COLUMN training_filter VARCHAR;
ALTER TABLE dq_models ADD COLUMN threshold DOUBLE;
ALTER TABLE dq_models ADD COLUMN functions JSON;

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
