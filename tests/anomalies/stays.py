"""Synthetic stays, with dates of every type."""

STAYS = """
    SELECT
        i AS id,
        'w' || i % 3 AS ward,
        DATE '2024-01-01' + (hash(i) % 360)::INT AS admitted,
        admitted + (1 + 4 * (i % 3) + hash(i, 1) % 3)::INT AS "left's day",
        admitted::TIMESTAMP + to_minutes((hash(i, 2) % 1440)::INT) AS seen,
        timezone('UTC', seen) + to_minutes(20 + (hash(i, 3) % 30)::INT) AS treated,
        DATE '1940-01-01' + (hash(i, 4) % 20000)::INT AS born,
        TIMESTAMP '2025-02-01' + to_seconds(i) AS loaded
    FROM range(600) AS r(i)
"""
