-- The names of the number types, as a pattern. Python reads it from here.
CREATE OR REPLACE MACRO _dq_number_types() AS
'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BIGNUM|DECIMAL\([\d, ]+\)';

-- The same for the types that hold text.
CREATE OR REPLACE MACRO _dq_text_types() AS
'(?s)VARCHAR|UUID|ENUM\(.*\)';

-- Whether the argument has one of the number types.
CREATE OR REPLACE MACRO _dq_is_number(_dq_x) AS
regexp_full_match(typeof(_dq_x), _dq_number_types());

-- Whether the argument has one of the text types.
CREATE OR REPLACE MACRO _dq_is_text(_dq_x) AS
regexp_full_match(typeof(_dq_x), _dq_text_types());

-- Whether the argument is a list or a struct.
CREATE OR REPLACE MACRO _dq_is_nested(_dq_x) AS
regexp_matches(typeof(_dq_x), '^(STRUCT|TUPLE|MAP)\(|\]$');

-- Whether the argument is a date or a timestamp.
CREATE OR REPLACE MACRO _dq_is_moment(_dq_x) AS
regexp_full_match(typeof(_dq_x), 'DATE|TIMESTAMP[A-Z_ ]*');

-- A number as the DOUBLE that it is written as. Cast plainly, a FLOAT's 0.7 would fall below a cut at 0.7.
CREATE OR REPLACE MACRO _dq_as_written(_dq_x) AS
try_cast(replace_type(_dq_x, NULL::FLOAT, NULL::VARCHAR) AS DOUBLE);

-- The argument, with its text compared byte by byte whatever a client's default collation is. A column's own
-- collation stays. The second branch is never computed, and only lends its type: COLLATE alone would refuse
-- other types, and a cast from text to text is dropped, so it goes by way of a UNION.
CREATE OR REPLACE MACRO _dq_exact(_dq_x) AS
CASE WHEN true THEN _dq_x ELSE replace_type(
    replace_type(_dq_x, NULL::VARCHAR, NULL::UNION(_dq_text VARCHAR)),
    NULL::UNION(_dq_text VARCHAR),
    (NULL::VARCHAR) COLLATE "binary"
) END;
