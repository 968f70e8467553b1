-- A cell's new answer replaces the one before. It keeps that one's rule, as its finding has since been overruled.
CREATE TEMP TABLE _dq_recorded AS
SELECT
    $key_column::VARCHAR AS key_column, g.key, g.column_name, g.value, g.wrong, g.corrected,
    CASE WHEN a.key IS NULL THEN f.rule ELSE a.rule END AS rule,
    CASE WHEN a.key IS NULL THEN f.kind ELSE a.kind END AS kind,
    make_timestamp(epoch_us(now())) AS answered_at
FROM ($given) AS g
LEFT JOIN $findings AS f ON (f.key, f.column_name, f.value) IS NOT DISTINCT FROM (g.key, g.column_name, g.value)
LEFT JOIN $answers AS a ON (a.key_column, a.key, a.column_name, a.value)
    IS NOT DISTINCT FROM ($key_column::VARCHAR, g.key, g.column_name, g.value);
DELETE FROM $answers AS a USING _dq_recorded AS r
WHERE (a.key_column, a.key, a.column_name, a.value) IS NOT DISTINCT FROM (r.key_column, r.key, r.column_name, r.value);
INSERT INTO $answers FROM _dq_recorded;
DROP TABLE temp._dq_recorded
