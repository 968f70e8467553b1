SELECT count(*) FILTER (NOT _dq_cleared), count(*) FILTER (_dq_cleared) FROM $rows;
