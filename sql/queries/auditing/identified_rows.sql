-- A row's content is its fields by name, but for those that are NULL or begin with dq_. A time with a zone
-- is written in the session's, so the instant takes its place. 7 and 7.0 are one number.
WITH _dq_fields AS (
    SELECT *, array_to_string(list_sort(list_transform(
        list_filter(
            map_entries(record::MAP(VARCHAR, JSON)),
            lambda field: NOT starts_with(lower(field.key), 'dq_') AND field.value::VARCHAR <> 'null'
        ),
        lambda field: to_json(lower(field.key))::VARCHAR || regexp_replace(field.value::VARCHAR, '\.0+$$', '')
    )), ',') AS _dq_text, '\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?[-+]\d\d(?::\d\d)*' AS _dq_zoned
    FROM ($rows)
),
_dq_digests AS (
    SELECT * EXCLUDE (_dq_text, _dq_zoned), left(sha256(to_json([
        $source,
        key,
        regexp_replace(_dq_text, _dq_zoned, '@', 'g'),
        list_transform(
            regexp_extract_all(_dq_text, _dq_zoned), lambda t: coalesce(epoch_us(try_cast(t AS TIMESTAMPTZ))::VARCHAR, t)
        )::VARCHAR
    ])::VARCHAR), 20) AS _dq_digest
    FROM _dq_fields
)
-- The letter keeps a spreadsheet from reading an id as a number.
SELECT * EXCLUDE (_dq_digest), 'r' || _dq_digest || '-' || row_number() OVER (PARTITION BY _dq_digest ORDER BY place) AS row_id
FROM _dq_digests;
