{
    'filled': count($x),
    'distinct': count(DISTINCT $x),
    'whole': bool_and($x::DOUBLE = floor($x::DOUBLE)),
    'span': max($x::DOUBLE) - min($x::DOUBLE)
}
