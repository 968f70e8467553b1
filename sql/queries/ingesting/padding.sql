-- Of a column's codes that are all digits: whether any starts with a zero, and their lengths.
{
    'is_padded': bool_or(regexp_full_match($cell, '0\d+')),
    'shortest': min(strlen($cell)) FILTER (regexp_full_match($cell, '\d+')),
    'longest': max(strlen($cell)) FILTER (regexp_full_match($cell, '\d+'))
}
