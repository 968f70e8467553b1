-- Whether a value's type is one that a model reads as a number.
CREATE OR REPLACE MACRO _dq_feeds_number(x) AS
_dq_is_number(x) OR typeof(x) = 'BOOLEAN';

-- The message for a model's input whose type has changed family since training.
CREATE OR REPLACE MACRO _dq_changed_type(name, trained) AS
'Column "' || name || '" held ' || trained || ' when the model was trained, and its type has changed. '
    || 'Cast it in a view, or train again.';

-- A column as a graph's number: NULL is NaN. If it is a FLOAT now, its 0.12 is still 0.12. Like the other
-- `_dq_input` macros, it does not check the type.
CREATE OR REPLACE MACRO _dq_input_double(x) AS
coalesce(_dq_as_written(x), 'nan'::DOUBLE);

-- The same for a column that was a FLOAT at training. Other types are rounded as its values were.
CREATE OR REPLACE MACRO _dq_input_float(x) AS
coalesce(try_cast(try_cast(x AS DOUBLE) AS FLOAT)::DOUBLE, try_cast(x AS DOUBLE), 'nan'::DOUBLE);

-- A column as a graph's text: NULL is U+FFFF. Text is compared byte by byte, whatever its collation.
CREATE OR REPLACE MACRO _dq_input_text(x) AS
(coalesce(x::VARCHAR, chr(65535))) COLLATE "binary";

-- A column of whole-number codes, too long for a double to tell apart, as a graph's text.
CREATE OR REPLACE MACRO _dq_input_digits(x) AS
coalesce(x::HUGEINT::VARCHAR, chr(65535));

-- A date or timestamp as a graph's number: the seconds since 1970 began. NULL and infinity are NaN. Neither cast
-- crosses between local and universal time, so the connection's time zone has no say.
CREATE OR REPLACE MACRO _dq_input_date(x) AS
coalesce(
    CASE
        WHEN typeof(x) = 'TIMESTAMP WITH TIME ZONE' THEN epoch_ms(try_cast(x AS TIMESTAMPTZ))
        ELSE epoch_ms(try_cast(x AS TIMESTAMP))
    END / 1000e0,
    'nan'::DOUBLE
);

-- `_dq_input_double`, with a check. A value of another type gives `failure`, which raises an error, so such a
-- column passes only while it is all NULL.
CREATE OR REPLACE MACRO _dq_feed_double(x, failure) AS
CASE WHEN _dq_feeds_number(x) OR x IS NULL THEN _dq_input_double(x) ELSE failure END;

-- The same, but NULL stays NULL, which the UDF replaces at less cost.
CREATE OR REPLACE MACRO _dq_nullable_double(x, failure) AS
CASE WHEN _dq_feeds_number(x) OR x IS NULL THEN _dq_as_written(x) ELSE failure END;

-- The same for text.
CREATE OR REPLACE MACRO _dq_nullable_text(x, failure) AS
CASE WHEN _dq_is_text(x) THEN x::VARCHAR WHEN x IS NOT NULL THEN failure::VARCHAR END;

-- `_dq_input_float`, with a check.
CREATE OR REPLACE MACRO _dq_feed_float(x, failure) AS
CASE WHEN _dq_feeds_number(x) OR x IS NULL THEN _dq_input_float(x) ELSE failure END;

-- The same for `_dq_input_text`.
CREATE OR REPLACE MACRO _dq_feed_text(x, failure) AS
_dq_input_text(_dq_nullable_text(x, failure));

-- The same for `_dq_input_digits`.
CREATE OR REPLACE MACRO _dq_feed_digits(x, failure) AS
CASE WHEN _dq_feeds_number(x) OR x IS NULL THEN _dq_input_digits(x) ELSE failure::VARCHAR END;

-- The same for `_dq_input_date`.
CREATE OR REPLACE MACRO _dq_feed_date(x, failure) AS
CASE WHEN _dq_is_moment(x) OR x IS NULL THEN _dq_input_date(x) ELSE failure END;

-- How the private macros of format 1 read every number.
CREATE OR REPLACE MACRO _dq_feed_number(x, failure) AS
coalesce(CASE WHEN _dq_feeds_number(x) THEN x::DOUBLE WHEN x IS NOT NULL THEN failure END, 'nan'::DOUBLE);

-- Whether a row has a column of this name, from its type alone.
CREATE OR REPLACE MACRO _dq_has_field(_dq_row, _dq_field) AS
regexp_matches(typeof(_dq_row), '(?i)[(,] ?"?' || regexp_escape(replace(_dq_field, '"', '""')) || '"? ');
