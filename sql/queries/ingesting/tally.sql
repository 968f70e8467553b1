-- How many of a column's cells were read plainly and are not zero, how many have a point, and
-- how many are left.
{
    'plain': count($value) FILTER ($text NOT IN ('0', '0.0', '0.00')),
    'pointed': count($value) FILTER (contains($text, '.')),
    'odd': count($text) - count($value)
}
