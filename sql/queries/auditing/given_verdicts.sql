SELECT unnest(from_json(
    $$verdicts,
    '[{"check_name": "VARCHAR", "key": "VARCHAR", "verdict": "VARCHAR", "reviewer": "VARCHAR", "note": "VARCHAR"}]'
), recursive := true);
