"""A verdict holds for the row as it was reviewed, in its check's source."""

import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DataError

QUERY = "SELECT *, random() AS dq_score FROM query_table($table) WHERE amount < $limit"


@pytest.fixture
def failing(claims, judge):
    """Audit a table, and give the counts of its failing and cleared rows."""
    claims.execute("ALTER TABLE claims ADD seen STRUCT(at_time TIMESTAMPTZ)")
    claims.execute("UPDATE claims SET seen = {'at_time': TIMESTAMPTZ '2026-03-01 23:30:00+00'}")

    def failing(query=QUERY, table="claims", limit=-8):
        result = judge(query, vars={"table": table, "limit": limit}, key="id")
        return result.failures, result.cleared

    return failing


@pytest.fixture
def review(claims, tmp_path):
    """Export the last run, and give the function that imports it with a verdict on every open row."""

    def review(verdict="cleared"):
        path = tmp_path / "review.csv"
        dq.export_failures(claims, path, replace=True)
        path.write_bytes(path.read_bytes().replace(b",,,,", f",{verdict},,,".encode()))
        return lambda: dq.import_verdicts(claims, path)

    return review


def test_harmless_changes_keep_verdicts(claims, failing, review):
    failing()
    review()()
    claims.execute("SET TimeZone = 'Asia/Kolkata'; ALTER TABLE claims ADD remark VARCHAR")
    rewritten = (
        "SELECT seen, remark, amount::DOUBLE AS amount, id FROM dq_range($table, amount, $limit) ORDER BY 4"
    )
    assert failing(rewritten, table="main.CLAIMS", limit=-7) == (1, 2)


def test_changed_rows_copies_and_other_tables_are_not_cleared(claims, failing, review):
    failing()
    review()()
    claims.execute("CREATE TABLE other AS FROM claims")
    assert failing(table="other") == (2, 0)
    review("confirmed")()
    claims.execute(
        "UPDATE claims SET amount = -99 WHERE id = 99; INSERT INTO claims FROM claims WHERE id = 100"
    )
    assert failing() == (2, 1)
    review()()
    assert failing() == (0, 3)
    assert claims.execute("SELECT key FROM dq_verdicts ORDER BY key").fetchall() == [("100",), ("99",)]


def test_a_verdict_is_for_the_row_that_was_exported(claims, failing, review):
    failing()
    import_file = review()
    claims.execute("UPDATE claims SET amount = -99 WHERE id = 99")
    failing()
    dq.prune(claims, 0)
    import_file()
    assert failing() == (1, 1)


def test_a_key_that_was_saved_as_a_float_still_matches(failing, review, tmp_path):
    failing()
    import_file = review()
    path = tmp_path / "review.csv"
    path.write_bytes(path.read_bytes().replace(b"check,99,", b"check,99.0,"))
    import_file()
    assert failing() == (0, 2)


def test_a_bare_key_must_say_which_run_was_reviewed_if_that_matters(claims, failing, tmp_path):
    failing()
    claims.execute("UPDATE claims SET amount = -99 WHERE id = 99")
    failing()
    path = tmp_path / "keys.csv"
    path.write_text("check_name,key,verdict\ncheck,99,cleared\ncheck,100,cleared\ncheck,101,cleared\n")
    with pytest.raises(DataError, match=r"key 99 .*--run"):
        dq.import_verdicts(claims, path)
    dq.import_verdicts(claims, path, run=1)
    claims.execute("INSERT INTO claims (id, amount) VALUES (101, -11)")
    assert failing() == (2, 1)


@pytest.mark.parametrize("pruned", [False, True])
def test_verdicts_of_format_1_get_their_rows(claims, failing, review, pruned):
    failing()
    review()()
    failing()
    claims.execute("UPDATE dq_verdicts SET cleared_rows = NULL, confirmed_rows = NULL")
    claims.execute("UPDATE dq_results SET source_id = NULL; CREATE TABLE other AS FROM claims")
    claims.execute("DELETE FROM dq_failures WHERE ?", [pruned])
    assert [failing(table="other"), failing(table="other"), failing()] == [(2, 0), (2, 0), (0, 2)]
    claims.execute("UPDATE claims SET amount = -99 WHERE id = 99")
    assert failing() == (1, 1)


def test_a_sort_that_parts_keys_from_their_rows_is_refused(failing, review, tmp_path):
    failing()
    imported, path = review(), tmp_path / "review.csv"
    path.write_bytes(path.read_bytes().replace(b"check,99,", b"check,98,"))
    with pytest.raises(DataError, match="sort only whole rows"):
        imported()
