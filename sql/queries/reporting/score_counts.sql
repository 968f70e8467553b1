SELECT count(*), count(*) FILTER (flag), count(bad), count(*) FILTER (NOT trained) FROM _dq_scores;
