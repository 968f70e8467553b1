import duckdb
import pytest

import dq_plugin as dq
from tests.support import agreed_rows


def test_counts_take_signs_of_mixed_types_and_skip_the_unexamined(db):
    with dq.connect(db) as con:
        con.execute("""
            CREATE TABLE t AS FROM (VALUES
                ('a', true, 1.5::DOUBLE), ('a', false, 'nan'), ('a', NULL, NULL),
                ('b', true, NULL), (NULL, true, 2)
            ) v(diagnosis, "it's", sign)
        """)
    assert agreed_rows(db, "FROM dq_bayes_counts(t, diagnosis, ['it''s', 'sign'])") == [
        ("a", "it's", "false", 1, 2, 3, 4, 0.5, 0.75),
        ("a", "it's", "true", 1, 2, 3, 4, 0.5, 0.75),
        ("a", "sign", "1.5", 1, 1, 3, 4, 1.0, 0.75),
        ("b", "it's", "false", 0, 1, 1, 4, 0.0, 0.25),
        ("b", "it's", "true", 1, 1, 1, 4, 1.0, 0.25),
        ("b", "sign", "1.5", 0, 0, 1, 4, None, 0.25),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"), [("d, ['x', 'fevr']", "fevr"), ("'d', ['x']", "text constant")]
)
def test_a_misspelt_sign_or_quoted_diagnosis_is_an_error(con, arguments, message):
    con.execute("CREATE TABLE t AS SELECT 1 AS d, 2 AS x")
    with pytest.raises(duckdb.Error, match=message):
        con.execute(f"FROM dq_bayes_counts(t, {arguments})")
