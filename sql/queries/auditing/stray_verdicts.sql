SELECT check_name, count(*), min(key)
FROM ($given) ANTI JOIN dq_failures USING (check_name, key)
GROUP BY check_name
ORDER BY check_name;
