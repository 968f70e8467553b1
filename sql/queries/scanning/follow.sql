-- An answer holds for the row as it was reviewed. Where rows are numbered, it follows that row to its new number.
-- If the row has changed, only a value corrected under a key stands. Other answers lapse, and remain as lessons.
CREATE TEMP TABLE _dq_reviewed AS
SELECT _dq_key AS key, $digest AS digest FROM (SELECT $key AS _dq_key, * FROM $source)
WHERE $is_answered;
UPDATE $answers AS a SET key = (SELECT min(r.key::BIGINT)::VARCHAR FROM _dq_reviewed AS r WHERE r.digest = a.digest)
WHERE $key_column IS NULL AND key_column IS NULL AND digest IN (SELECT digest FROM _dq_reviewed)
    AND NOT EXISTS (FROM _dq_reviewed AS r WHERE r.key = a.key AND r.digest = a.digest);
UPDATE $answers AS a SET key_column = 'dq_lapsed'
WHERE key_column IS NOT DISTINCT FROM $key_column AND (corrected IS NULL OR key_column IS NULL)
    AND NOT EXISTS (FROM _dq_reviewed AS r WHERE r.key = a.key AND r.digest = a.digest);
DROP TABLE temp._dq_reviewed
