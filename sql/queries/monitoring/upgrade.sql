-- Release 0.1.0 stored neither column. Its states are of no later version, so each series is judged again.
ALTER TABLE $watches ADD COLUMN checksum BIGINT DEFAULT 0;
ALTER TABLE $points ADD COLUMN has_rows BOOLEAN;
UPDATE $points SET has_rows = missing = 0 AND NOT ($counts AND value = 0);
