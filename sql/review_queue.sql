-- A count of rows that a caller gave. LIMIT would take NULL for no limit, and round a share down to none.
CREATE OR REPLACE MACRO _dq_row_count(_dq_x, _dq_setting) AS
CASE
    WHEN _dq_x >= 0 AND _dq_x = floor(_dq_x) THEN _dq_x::BIGINT
    ELSE error(_dq_setting || ' must be a whole number of rows, not ' || coalesce(_dq_x::VARCHAR, 'NULL') || '.')
END;

-- Selects rows for review: the n highest scores, and then a random sample of random_rows others. With per and cap, at
-- most cap of the n come from one group. NULL counts as a group.
-- The random rows show what the score misses, and reduce the selection bias of a model that learns from the verdicts.
-- They, and the order of equal scores, depend only on the rows' contents and the seed, so the same table gives the same
-- queue. A row with a NULL or NaN score can only be in the random sample.
-- Columns: dq_rank (from 1), dq_pick ('top' or 'random'), then the table's own.
-- Example: FROM dq_review_queue('services', billed, 20, per := speciality, cap := 5, random_rows := 10);
CREATE OR REPLACE MACRO dq_review_queue(tbl, score, n, per := NULL, cap := NULL, random_rows := 0, seed := 0) AS TABLE
WITH _dq_read AS (
    SELECT *, _dq_known(_dq_number(score)) AS _dq_score, _dq_exact(_dq_column(per)) AS _dq_group FROM query_table(tbl)
),
-- Scores stay out of the lot: engines may round them differently.
_dq_rows AS MATERIALIZED (
    SELECT
        *,
        hash(hash(row(UNPACK(_dq_exact(COLUMNS(lambda _dq_c: _dq_c NOT IN ('dq_score', '_dq_score'))))))) AS _dq_content
    FROM _dq_read
),
-- Two branches, so that a queue with no cap pays for no window.
_dq_eligible AS (
    FROM _dq_rows WHERE cap IS NULL
    UNION ALL
    FROM _dq_rows WHERE cap IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY _dq_group ORDER BY _dq_score DESC NULLS LAST, _dq_content ASC NULLS LAST)
        <= _dq_row_count(coalesce(cap, 0), 'cap')
),
_dq_top AS MATERIALIZED (
    FROM _dq_eligible
    WHERE _dq_score IS NOT NULL
    ORDER BY _dq_score DESC NULLS LAST, _dq_content ASC NULLS LAST
    LIMIT _dq_row_count(n, 'n')
),
_dq_slice AS (
    FROM _dq_rows ANTI JOIN _dq_top USING (_dq_content)
    ORDER BY hash(xor(_dq_content, hash(seed::BIGINT))) ASC NULLS LAST
    LIMIT _dq_row_count(random_rows, 'random_rows')
),
_dq_picked AS (
    SELECT 'top' AS _dq_pick, * FROM _dq_top
    UNION ALL
    SELECT 'random', * FROM _dq_slice
)
SELECT
    row_number() OVER (ORDER BY _dq_pick DESC NULLS LAST, _dq_score DESC NULLS LAST, _dq_content ASC NULLS LAST) AS dq_rank,
    _dq_pick AS dq_pick,
    COLUMNS(lambda _dq_c: NOT starts_with(_dq_c, '_dq_') AND _dq_c NOT IN ('dq_rank', 'dq_pick'))
FROM _dq_picked
ORDER BY 1 ASC NULLS LAST;
