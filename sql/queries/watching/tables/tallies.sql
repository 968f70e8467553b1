(position BIGINT NOT NULL, column_name VARCHAR NOT NULL, is_baseline BOOLEAN NOT NULL, tally VARCHAR NOT NULL)
