{
    'filled': count($x),
    'distinct': count(DISTINCT $x),
    'spaces': avg(len($x) - len(replace($x, ' ', ''))),
    'dates': avg(regexp_matches($x, '^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ]|$$)')::DOUBLE),
    'numbers': avg(regexp_full_match($x, '\s*[-+]?\p{Sc}?\s*\d[\d.,''\pZ]*([eE][-+]?\d+)?\s*[%\p{Sc}]?\s*')::DOUBLE),
    'digits': avg(regexp_full_match($x, '\d+')::DOUBLE),
    'padded': bool_or(regexp_matches($x, '^0\d')),
    'lengths': count(DISTINCT len($x)),
    'example': max($x) FILTER (regexp_matches($x, '^\W*\d'))
}
