-- A sum ignores the rows' order. The outer hash mixes the columns, which the inner one only combines.
SELECT
    hash(hash('a text of over twelve bytes', 0.5e0, true, 7)) % 65536,
    (coalesce(sum(hash(hash(row($cells)))), 0) % 18446744073709551616)::UBIGINT
FROM $rows;
