-- The first cell in which most lines would be rows, if its quotes were ordinary characters. Such a line has the
-- file's number of fields, and figures where the file has them. The fields around the cell complete its first and
-- last lines. An address can do as much by chance, so signs must show that it is no prose: the figures, and
-- separators with no space after them. That takes several in a column that has real line breaks.
WITH _dq_texts AS (
    SELECT number, fields, name[2:]::INT AS place, cell
    FROM (UNPIVOT (SELECT number, fields, $cells FROM temp._dq_cells) ON $cells INTO NAME name VALUE cell)
    WHERE contains(cell, chr(10))
),
_dq_lines AS (
    SELECT number, fields, place, len(lines) AS last, generate_subscripts(lines, 1) AS i, unnest(lines) AS line
    FROM (SELECT *, string_split(cell, chr(10)) AS lines FROM _dq_texts)
    WHERE len(string_split(cell, $separator)) >= $fields
),
_dq_split AS (
    SELECT
        *,
        string_split(line, $separator) AS parts,
        CASE WHEN i = 1 THEN place ELSE 0 END AS before,
        before + len(parts) + CASE WHEN i = last THEN fields - place - 1 ELSE 0 END = $fields AS is_full
    FROM _dq_lines
    WHERE replace(replace(line, $separator, ''), ' ', '') <> '' OR i IN (1, last)
),
_dq_judged AS (
    SELECT
        number,
        place,
        CASE WHEN is_full THEN
            list_filter(parts, lambda part, j: $holds_figures[before + j] AND trim(part) NOT IN $missing)
        END AS figures,
        len(list_filter(figures, lambda part: NOT regexp_full_match(trim(part), $figure))) = 0 AS is_row,
        len(parts) - len(string_split(line, $separator || ' ')) - (i < last AND suffix(line, $separator))::INT AS unspaced
    FROM _dq_split
    -- An end that has no separator is the rest of its own row, whatever the cell is.
    WHERE NOT (is_full AND len(parts) = 1 AND i IN (1, last))
),
_dq_suspects AS (
    SELECT
        number,
        place,
        sum($figure_weight * len(figures) + unspaced) FILTER (is_row) AS signs,
        count(*) OVER (PARTITION BY place) AS n_suspects
    FROM _dq_judged
    GROUP BY number, place
    HAVING 2 * count(*) FILTER (is_row) > count(*) AND (bool_or(is_row AND unspaced > 0) OR signs >= $signs)
),
_dq_columns AS (SELECT place, count(*) AS n_texts FROM _dq_texts GROUP BY place)
SELECT cell
FROM _dq_texts JOIN _dq_suspects USING (number, place) JOIN _dq_columns USING (place)
WHERE n_suspects = n_texts OR signs >= $signs
ORDER BY number, place
LIMIT 1;
