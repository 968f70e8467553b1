"""The reader of SQL statements."""

import pytest

from dq_plugin.db.statements import column_references, only_reads, parse_select, to_sql


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("SELECT '(delete me)' -- (insert here)", True),
        ("FROM a; DESCRIBE b; SUMMARIZE c; SHOW TABLES;", True),
        ("FROM a; DROP TABLE a", False),
        ("WITH gone AS (/* all */DELETE FROM a RETURNING *) FROM gone", False),
        ("WITH copied AS (COPY a TO 'a.csv') FROM copied", False),
    ],
)
def test_reading_is_told_from_writing(text, reads):
    assert only_reads(text) == reads


def test_a_tree_names_its_columns_and_runs_again(con):
    tree = parse_select(con, """SELECT t.a + "b c", 'd' FROM (VALUES (1, 2)) AS t (a, "b c");""")
    assert column_references(tree) == [["t", "a"], ["b c"]]
    assert con.execute(to_sql(con, tree)).fetchall() == [(3, "d")]
