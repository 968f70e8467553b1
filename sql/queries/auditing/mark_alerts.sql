UPDATE dq_alerts SET problem = $$problem, sent_at = CASE WHEN $$problem::VARCHAR IS NULL THEN now() END
WHERE list_contains($$ids, alert_id);
