SELECT count(*), count(*) FILTER ($cleared) FROM $rows;
