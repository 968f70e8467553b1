-- Up to 16 digits as one number with a digit in each half of a byte, and of those every other one, from the last
-- (shift 0) or from the last but one (shift 4). The bytes of such a number add up to its remainder by 255, which
-- is many times quicker than a list of digits.
CREATE OR REPLACE MACRO _dq_alternate(_dq_packed, _dq_shift) AS
(_dq_packed >> _dq_shift::UBIGINT) & '0x0F0F0F0F0F0F0F0F'::UBIGINT;

-- Luhn's sum of up to 16 packed digits, but for its tens. A doubled digit from 5 up, which reaches 8 when 3 is
-- added, carries 1.
CREATE OR REPLACE MACRO _dq_luhn_sum(_dq_packed) AS
_dq_alternate(_dq_packed, 0) % 255 + 2 * (_dq_alternate(_dq_packed, 4) % 255)
+ bit_count((_dq_alternate(_dq_packed, 4) + '0x0303030303030303'::UBIGINT) & '0x0808080808080808'::UBIGINT);

-- Whether a text of digits passes Luhn's test.
CREATE OR REPLACE MACRO _dq_luhn(_dq_digits) AS
list_sum(list_transform(
    list_transform(
        range(strlen(_dq_digits), 0, -16),
        lambda _dq_end: try_cast('0x' || _dq_digits[greatest(_dq_end - 15, 1):_dq_end] AS UBIGINT)
    ),
    lambda _dq_packed: _dq_luhn_sum(_dq_packed)::INTEGER
)) % 10 = 0;

-- Whether the characters, weighted 1, 2, 3 from the last, add up to a multiple of 11. X is 10.
CREATE OR REPLACE MACRO _dq_modulo_11(_dq_digits) AS
list_sum(list_transform(
    string_split(reverse(_dq_digits), ''), lambda _dq_digit, _dq_place: least(ascii(_dq_digit) - 48, 10) * _dq_place
)) % 11 = 0;

-- Whether a code without spaces, hyphens or small letters has a scheme's form and check digit. One that was held
-- as a number may have lost its leading zeros.
CREATE OR REPLACE MACRO _dq_checks_out(_dq_code, _dq_scheme, _dq_was_number) AS
CASE _dq_scheme
    WHEN 'luhn' THEN regexp_full_match(_dq_code, '\d{2,}') AND _dq_luhn(_dq_code)
    -- An NPI is checked as a card number with the prefix of health care in the United States.
    WHEN 'npi' THEN regexp_full_match(_dq_code, '\d{10}') AND _dq_luhn('80840' || _dq_code)
    WHEN 'iban' THEN regexp_full_match(_dq_code, '[A-Z]{2}\d\d[A-Z\d]{11,30}') AND list_reduce(
        list_transform(string_split(_dq_code[5:] || _dq_code[:4], ''), lambda _dq_char: ascii(_dq_char)::BIGINT),
        lambda _dq_rest, _dq_char: (CASE WHEN _dq_char < 65 THEN _dq_rest * 10 + _dq_char - 48 ELSE _dq_rest * 100 + _dq_char - 55 END) % 97,
        0::BIGINT
    ) = 1
    WHEN 'ean' THEN regexp_full_match(_dq_code, CASE WHEN _dq_was_number THEN '\d{7,14}' ELSE '\d{8}|\d{12,14}' END) AND (
        _dq_alternate(try_cast('0x' || _dq_code AS UBIGINT), 0) % 255
        + 3 * (_dq_alternate(try_cast('0x' || _dq_code AS UBIGINT), 4) % 255)
    ) % 10 = 0
    WHEN 'isbn10' THEN regexp_full_match(_dq_code, CASE WHEN _dq_was_number THEN '\d{7,10}' ELSE '\d{9}[\dX]' END)
        AND _dq_modulo_11(_dq_code)
    WHEN 'issn' THEN regexp_full_match(_dq_code, CASE WHEN _dq_was_number THEN '\d{5,8}' ELSE '\d{7}[\dX]' END)
        AND _dq_modulo_11(_dq_code)
END;

-- The complaint about a scheme that _dq_checks_out does not know.
CREATE OR REPLACE MACRO _dq_unknown_scheme(_dq_scheme) AS
CASE WHEN (lower(_dq_scheme::VARCHAR) IN ('luhn', 'npi', 'iban', 'ean', 'isbn10', 'issn')) IS NOT true
    THEN 'The scheme of a check digit is ''luhn'', ''npi'', ''iban'', ''ean'', ''isbn10'' or ''issn''.'
END;

-- Whether a text or a whole number has a scheme's form and the right check digit. NULL gives NULL.
CREATE OR REPLACE MACRO _dq_check_digit_ok(_dq_x, _dq_scheme) AS
CASE
    WHEN _dq_unknown_scheme(_dq_scheme) IS NOT NULL THEN error(_dq_unknown_scheme(_dq_scheme))
    WHEN _dq_x IS NOT NULL THEN list_transform(
        [CASE
            WHEN typeof(_dq_x) LIKE '%INT' OR typeof(_dq_x) LIKE '%INTEGER' THEN _dq_x::VARCHAR
            WHEN _dq_is_number(_dq_x) THEN regexp_replace(_dq_x::VARCHAR, '\.0+$', '')
            ELSE upper(regexp_replace(_dq_x::VARCHAR, '[-\s\pZ]', '', 'g'))
        END],
        lambda _dq_clean: _dq_checks_out(_dq_clean, lower(_dq_scheme::VARCHAR), _dq_is_number(_dq_x))
    )[1]
END;

-- Returns the rows where a column has a wrong check digit or format. The scheme is 'luhn' (payment cards, IMEI), 'npi',
-- 'iban', 'ean' (GTIN, UPC and ISBN-13), 'isbn10' or 'issn'. Spaces, hyphens and letter case are ignored, and a numeric
-- column may have lost its leading zeros. NULL passes: see dq_not_null.
-- Columns: the table's.
-- Example: FROM dq_check_digit('loans', loan_id, 'luhn');
CREATE OR REPLACE MACRO dq_check_digit(tbl, col, scheme) AS TABLE
SELECT COLUMNS(lambda _dq_name: NOT starts_with(_dq_name, '_dq_rule_'))
FROM _dq_given(tbl, col)
WHERE CASE
    WHEN _dq_is_only(_dq_rule_plain, _dq_rule_all) THEN NOT _dq_check_digit_ok(_dq_rule_plain, scheme)
    ELSE list_contains(list_transform(_dq_rule_texts, lambda _dq_each: _dq_check_digit_ok(_dq_each, scheme)), false)
END
UNION ALL
FROM _dq_refuse(tbl, coalesce((FROM _dq_misnamed(tbl, col)), _dq_unknown_scheme(scheme)));
