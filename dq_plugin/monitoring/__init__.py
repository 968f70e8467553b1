"""Watch metrics over time.

Rows go on a `grid`. Training gives each series a `plan`, with the `forecast`'s effects by its `calendars`,
and `judge` holds each error against the `limit`. `incremental` does that for a table's unsettled rows, and
`store` keeps the results. The `published` method, with its networks, can take the place of the `engine`.
"""
