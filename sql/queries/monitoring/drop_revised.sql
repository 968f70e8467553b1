-- Unsettled results that came out the same stay, so a refresh writes no more than what is new.
DELETE FROM $points
WHERE time >= $since AND rowid IN (
    SELECT _dq_old.rowid
    FROM $points _dq_old
    JOIN _dq_settled ON _dq_old.series IS NOT DISTINCT FROM _dq_settled.series
    LEFT JOIN _dq_new ON _dq_old.series IS NOT DISTINCT FROM _dq_new.series AND _dq_old.slot = _dq_new.slot
    WHERE _dq_old.time >= $since
        AND coalesce(_dq_old.slot > _dq_settled.mark, true)
        AND _dq_old IS DISTINCT FROM _dq_new
)
