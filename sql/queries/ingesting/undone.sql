-- Pair each of a batch's journal entries with the place where its row is now: in the entry of the next batch that
-- replaced it, or else in the table. A row that was deleted, and whose key a later batch added again, is 'gone'.
-- Of equal rows, those are taken that have the fewest values in other columns, and then the latest.
CREATE TEMP TABLE $undone AS
WITH _dq_own AS (
    SELECT rowid AS _dq_entry, row($identity) AS _dq_id, row_number() OVER (PARTITION BY $identity) AS _dq_nth
    FROM $journal
    WHERE dq_batch = $batch_id
),
_dq_places AS (
    SELECT
        CASE WHEN dq_replaced THEN 'replaced' ELSE 'gone' END AS _dq_where,
        rowid AS _dq_place, row($identity) AS _dq_id, dq_batch AS _dq_batch, 0 AS _dq_others
    FROM $journal
    WHERE dq_batch > $batch_id AND (dq_replaced OR $is_keyed)
    UNION ALL
    SELECT 'table', rowid, row($identity), NULL, $others FROM $table
),
_dq_ranked AS (
    SELECT *, row_number() OVER (PARTITION BY _dq_id ORDER BY _dq_batch NULLS LAST, _dq_others, _dq_place DESC) AS _dq_nth
    FROM _dq_places SEMI JOIN _dq_own ON _dq_places._dq_id IS NOT DISTINCT FROM _dq_own._dq_id
)
SELECT _dq_entry, _dq_where, _dq_place
FROM _dq_own JOIN _dq_ranked ON _dq_own._dq_id IS NOT DISTINCT FROM _dq_ranked._dq_id AND _dq_own._dq_nth = _dq_ranked._dq_nth;
