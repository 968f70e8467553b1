INSERT INTO dq_alerts
SELECT coalesce(max(alert_id), 0) + 1, now(), ?, ?, ?, ?, ?, ?, NULL, NULL FROM dq_alerts;
