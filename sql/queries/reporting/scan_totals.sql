SELECT rows, scanned_at, (SELECT count(*) FROM $rules), found.*
FROM dq_scans, (
    SELECT count(*) FILTER (dq_flag), count(DISTINCT [key]) FILTER (dq_flag), count(*) FILTER (NOT dq_flag)
    FROM $findings
) AS found
WHERE name = $name;
