-- The subjects that are worst now come first, each with its changes in order. One that is late says so.
SELECT
    alert_id,
    status,
    message || CASE WHEN problem IS NOT NULL OR noted_at < now() - INTERVAL 1 HOUR
        THEN strftime(timezone('UTC', noted_at), ' (%Y-%m-%d %H:%M UTC)') ELSE '' END
FROM dq_alerts
WHERE checks_file = ? AND destination = ? AND sent_at IS NULL
ORDER BY
    list_position(['error', 'fail', 'warn', 'pass'], arg_max(status, alert_id) OVER (PARTITION BY subject)),
    min(alert_id) OVER (PARTITION BY subject),
    alert_id;
