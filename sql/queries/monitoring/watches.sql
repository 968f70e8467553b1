FROM $watches ORDER BY series
