-- A row per change and destination.
(
    alert_id BIGINT NOT NULL,
    noted_at TIMESTAMPTZ NOT NULL,
    checks_file VARCHAR NOT NULL,     -- empty for a dict; then any variables that the destination is per
    destination VARCHAR NOT NULL,     -- its name, and never its URL
    subject VARCHAR NOT NULL,         -- a check, or a table's batches
    status VARCHAR NOT NULL,          -- pass, warn, fail or error
    column_names VARCHAR[] NOT NULL,  -- all columns and causes that were named since the subject last passed
    message VARCHAR NOT NULL,
    sent_at TIMESTAMPTZ,              -- NULL while it waits
    problem VARCHAR                   -- why the latest try failed
);
