"""Synthetic orders, a batch a day, and a watch's flags as plain values."""

from datetime import date, timedelta

FIRST = date(2020, 3, 2)
"""A Monday, so long ago that the table is an archive."""


def day(n):
    return FIRST + timedelta(n)


def orders(days, rows=100):
    """A SELECT of the orders of a range of days. `rows` is SQL, which may read the day's number `d`."""
    return f"""
    SELECT
        d * 10000 + i AS order_id, DATE '{FIRST}' + d::INT AS day,
        ['north', 'east', 'south', 'west'][1 + (hash(hash(d, i, 1)) % 4)::INT] AS region,
        round(exp(3 + hash(hash(d, i, 2)) % 1000 / 500), 2) AS paid,
        'SKU-' || (100 + hash(hash(d, i, 3)) % 30) AS product,
        'user' || hash(hash(d, i, 4)) % 5000 || '@example.org' AS email,
        DATE '{FIRST}' + (d + 1 + (hash(hash(d, i, 5)) % 5)::INT)::INT AS shipped
    FROM range({days.start}, {days.stop}) AS days (d), unnest(range(({rows})::BIGINT)) AS rows (i)
    """


def make(con, days, rows=100):
    con.execute(f"CREATE OR REPLACE TABLE orders AS {orders(range(days), rows)}")


def add(con, first, stop, rows=100):
    con.execute(f"INSERT INTO orders {orders(range(first, stop), rows)}")


def flags(con, name="orders"):
    """Each main change's batch, column and metric."""
    return con.execute(f'SELECT batch, column_name, metric FROM "{name}_changes" WHERE is_main').fetchall()


def notes(con):
    return [x for (x,) in con.execute("SELECT note FROM orders_changes WHERE dq_flag").fetchall()]
