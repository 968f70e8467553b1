-- A monitor's states are of no later version, so its next refresh judges each series again.
ALTER TABLE $table ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE $table ADD COLUMN began BIGINT;
ALTER TABLE $table ADD COLUMN oldest BIGINT;
ALTER TABLE $table ADD COLUMN cleared BIGINT[][];

-- A plan is one JSON object, as each method has its own.
ALTER TABLE $table ALTER zone TYPE VARCHAR USING to_json({
    'step': step, 'origin': origin, 'zone': zone, 'period': period, 'start': start, 'knee': knee, 'scale': scale, 'size': size
});
ALTER TABLE $table RENAME zone TO plan;
ALTER TABLE $table DROP origin;
ALTER TABLE $table DROP start;
ALTER TABLE $table DROP scale;
ALTER TABLE $table DROP size;
