-- A monitor's states are of no later version, so its next refresh judges each series again.
ALTER TABLE $table ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE $table ADD COLUMN began BIGINT;
ALTER TABLE $table ADD COLUMN oldest BIGINT;
