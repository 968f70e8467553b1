-- By the key's bytes, as a collation could interleave two series.
SELECT series, time, value FROM ($rows) ORDER BY encode(series), time, value
