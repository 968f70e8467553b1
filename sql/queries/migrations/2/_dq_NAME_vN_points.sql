-- With counts, a 0 is taken for a step that had no row. Release 0.1.0 let `counts` be any value that Python finds true.
ALTER TABLE $table ADD COLUMN has_rows BOOLEAN;
ALTER TABLE $table ADD COLUMN cause VARCHAR;
ALTER TABLE $table ADD COLUMN until BIGINT;

UPDATE $table SET has_rows = missing = 0 AND NOT (value = 0 AND EXISTS (
    FROM dq_models
    WHERE format('_dq_{}_v{}_points', name, version) = $name
        AND json_extract(settings, 'counts')::VARCHAR NOT IN ('false', 'null', '0', '0.0', '""')
));
