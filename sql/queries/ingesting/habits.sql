-- The habits of a table's loaded batches. One that a single batch showed is left out if its rival came both before
-- that batch and after it was loaded.
WITH _dq_shown AS (
    SELECT unnest(habits::JSON::VARCHAR[][]) AS habit, offered_at, changed_at $batches AND status = 'loaded'
),
_dq_spans AS (
    SELECT
        habit[1] AS name, habit[2] AS kind, habit[3] AS habit,
        count(*) AS n, min(offered_at) AS earliest, max(offered_at) AS latest, max(changed_at) AS loaded
    FROM _dq_shown
    GROUP BY 1, 2, 3
)
SELECT name, kind, habit
FROM _dq_spans
WINDOW _dq_rivals AS (PARTITION BY name, kind)
QUALIFY NOT (
    n = 1 AND kind IN $rivals AND min(earliest) OVER _dq_rivals < earliest AND max(latest) OVER _dq_rivals > loaded
);
