-- The argument itself. A name in single quotes would be a constant, so it is an error.
CREATE OR REPLACE MACRO _dq_column(_dq_x) AS
CASE
    WHEN alias(_dq_x) LIKE '''%'''
        THEN error(alias(_dq_x) || ' is a text constant, not a column. Write the name bare or in double quotes.')
    ELSE _dq_x
END;

-- A number or BOOLEAN as a DOUBLE. Any other type is an error.
CREATE OR REPLACE MACRO _dq_number(_dq_x) AS
CASE
    WHEN _dq_is_number(_dq_x) OR typeof(_dq_x) IN ('BOOLEAN', '"NULL"') THEN try_cast(_dq_x AS DOUBLE)
    WHEN _dq_column(_dq_x) IS NOT NULL
        THEN error(alias(_dq_x) || ' is ' || typeof(_dq_x) || ', not a number. Cast it, or pick another column.')
END;

-- The argument, with NaN as NULL. It keeps its type.
CREATE OR REPLACE MACRO _dq_known(_dq_x) AS
CASE WHEN typeof(_dq_x) IN ('FLOAT', 'DOUBLE') AND isnan(try_cast(_dq_x AS DOUBLE)) THEN NULL ELSE _dq_x END;

-- A target as a BOOLEAN. A plain cast would take 2 and 'yes' for true.
CREATE OR REPLACE MACRO _dq_outcome(_dq_x) AS
CASE
    WHEN CASE
        WHEN _dq_is_number(_dq_x) THEN try_cast(_dq_x AS DOUBLE) * (try_cast(_dq_x AS DOUBLE) - 1) <> 0
        ELSE typeof(_dq_x) <> 'BOOLEAN' AND _dq_x IS NOT NULL
    END THEN error(
        'target ' || alias(_dq_x) || ' holds ''' || _dq_column(_dq_x)::VARCHAR || ''', not true/false or 0/1. '
        || 'Say which is the bad outcome, as in: ' || alias(_dq_x) || ' = <the bad value>'
    )
    ELSE try_cast(_dq_x AS BOOLEAN)
END;

-- A weight in its own type, so that whole weights sum to whole counts. Without one, every row weighs 1.
CREATE OR REPLACE MACRO _dq_weighing(_dq_x) AS
CASE
    WHEN typeof(_dq_x) = '"NULL"' THEN 1
    WHEN _dq_number(_dq_x) < 0 OR NOT isfinite(_dq_number(_dq_x))
        THEN error('weight ' || alias(_dq_x) || ' holds ' || _dq_x::VARCHAR || '. A weight is finite and 0 or more.')
    ELSE _dq_x
END;
