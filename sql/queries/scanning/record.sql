-- A cell's new answer replaces the one before. It keeps that one's rule, as its finding has since been overruled.
CREATE TEMP TABLE _dq_recorded AS
SELECT
    $key_column::VARCHAR AS key_column, g.key, g.column_name, g.value, g.wrong, g.corrected,
    CASE WHEN a.key IS NULL THEN f.rule ELSE a.rule END AS rule,
    CASE WHEN a.key IS NULL THEN f.kind ELSE a.kind END AS kind,
    -- Those who answer a question here and there have picked them.
    coalesce(a.asked, CASE WHEN q._dq_rank <= 2 * count(DISTINCT q._dq_key) OVER () THEN q._dq_why END) AS asked,
    r.digest,
    make_timestamp(epoch_us(now())) AS answered_at
FROM ($given) AS g
LEFT JOIN (
    SELECT _dq_key AS key, min($digest) AS digest FROM (SELECT $key AS _dq_key, * FROM $source)
    WHERE _dq_key IN (SELECT key FROM ($given)) GROUP BY _dq_key
) AS r ON r.key = g.key
LEFT JOIN $questions AS q ON q._dq_key = g.key
LEFT JOIN $findings AS f ON (f.key, f.column_name, f.value) IS NOT DISTINCT FROM (g.key, g.column_name, g.value)
LEFT JOIN $answers AS a ON (a.key_column, a.key, a.column_name, a.value)
    IS NOT DISTINCT FROM ($key_column::VARCHAR, g.key, g.column_name, g.value);
DELETE FROM $answers AS a USING _dq_recorded AS r
WHERE (a.key_column, a.key, a.column_name, a.value) IS NOT DISTINCT FROM (r.key_column, r.key, r.column_name, r.value);
INSERT INTO $answers FROM _dq_recorded;
DROP TABLE temp._dq_recorded
