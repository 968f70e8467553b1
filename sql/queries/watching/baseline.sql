-- Each column's last accepted tallies before a position. Only those few are read as text.
SELECT column_name, tally
FROM $tallies
WHERE rowid IN (
    SELECT unnest(arg_max(rowid, position, $window)) FROM $tallies
    WHERE is_baseline AND position < $before
    GROUP BY encode(column_name)
)
ORDER BY position ASC;
