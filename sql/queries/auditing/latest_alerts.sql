-- What a destination knows of each subject, once it has had all its messages.
SELECT subject, arg_max(status, alert_id), arg_max(column_names, alert_id)
FROM dq_alerts
WHERE checks_file = ? AND destination = ?
GROUP BY subject;
