"""Watch a table's batches, with no thresholds to set.

`batching` says which rows are a batch, and `measuring` reduces each to a tally for each of its `columns`.
`metrics` reads figures from a column's tallies, `judging` holds the newest against the earlier ones, and
`notes` puts a change into words. `updating` does that for a table, and `feeds` for a batch that is not in its
table yet. `registry` and `store` keep the results.
"""
