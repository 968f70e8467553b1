INSERT INTO dq_results BY NAME
SELECT
    $$run_id AS run_id,
    $$started_at::TIMESTAMPTZ AS started_at,
    $$models::JSON::MAP(VARCHAR, INTEGER) AS models,
    unnest($$results, recursive := true);
