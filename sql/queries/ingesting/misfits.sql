-- Of the odd cells that fit under neither habit: whether they look like codes, whether they are numbers or dates
-- all the same, and their most decimals.
SELECT
    bool_and(regexp_full_match(spelling, '0\d+(\.\d+)?|\w*[A-Z]\w*\d[\w.]*')),
    bool_and(coalesce(a, b) IS NOT NULL),
    max(length(regexp_extract(text, '[.,](\d+)\D*$$', 1)))
FROM $odd
WHERE NOT is_marker AND coalesce(first, second) IS NULL
