SELECT input, round(importance, 2) AS importance, kept FROM service_net_sensitivity ORDER BY 2 DESC LIMIT 5;
