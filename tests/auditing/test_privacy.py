"""What an audit prints holds no row's value, and no password."""

import pytest

import dq_plugin as dq


@pytest.mark.parametrize(
    "query",
    [
        "FROM people WHERE strptime(name, '%Y%m%d') > now()",
        "FROM people WHERE timezone(name, now()) IS NULL",
        "FROM people WHERE name::DATE IS NULL",
        "FROM people WHERE (name || chr(10) || name)::INTEGER > 0",
        "FROM people WHERE card * card > 0",
        "FROM people WHERE name = 'a' 'Jane Secret\n\nSecret'",
        "FROM people WHERE name = 'Jane\n\nSecret",
        "FROM people WHERE card = 'Jane  Secret\n\nSecret'",
        "FROM read_csv($file, columns = {'a': 'TEXT'}, auto_detect = false, header = false) WHERE a = ''",
        "FROM read_csv($file, header = true) WHERE surname IS NULL",
    ],
)
def test_an_error_quotes_no_value(claims, judge, tmp_path, query):
    claims.execute("CREATE TABLE people AS SELECT 'Jane O''Secret' AS name, 4111111111111111 AS card")
    (tmp_path / "people.csv").write_text("Jane O'Secret,4111111111111111\n" * 2)
    result = judge(query, vars={"file": str(tmp_path / "people.csv")} if "$" in query else None)
    assert result.status == "error"
    assert "Secret" not in result.message and "4111" not in result.message, result.message


def test_secrets_in_variables_are_masked(claims):
    given = {"PGPASSWORD": "hunter2", "url": "https://example.org/a.csv?sv=1&sig=hunter2", "passed": "yes"}
    check = {"query": "FROM claims WHERE $pgpassword || $url || $passed = ''"}
    shown = dq.audit(claims, {"checks": {"c": check}}, vars=given).vars
    assert shown == {"pgpassword": "***", "url": "https://example.org/a.csv?sv=1&sig=***", "passed": "yes"}
