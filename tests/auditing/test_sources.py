"""Which rows a check examines: there must be some, and a share is of those."""

import pytest

LATE = "WITH late AS (FROM claims WHERE id > 80) "
NONE = "WITH none AS (FROM claims WHERE id > 100) "


def test_a_share_is_of_the_rows_examined(judge):
    totals = {
        LATE + "FROM dq_range('late', amount, 0)": 20,
        LATE + "FROM late WHERE amount < 0": 20,
        "FROM (FROM claims WHERE id > 80) WHERE amount < 0": 20,
        "FROM dq_range('claims', amount, 0) AS r WHERE r.id > 80": 20,
        "WITH bad AS (FROM dq_range('claims', amount, 0)) FROM bad WHERE bad.id > 80": 20,
        "FROM dq_range('claims', amount, 0) WHERE amount < -1": 100,
        "FROM dq_not_null('claims', (amount, id)) WHERE id > 80": 20,
        "FROM dq_unique('claims', (amount, id)) WHERE id > 80": 20,
        "FROM dq_unique('claims', id) WHERE id > 80": 20,
        "FROM dq_duplicates('claims', id) WHERE id > 80": 20,
        "FROM dq_overlaps('claims', id, DATE '2026-01-01', DATE '2026-01-09') WHERE id > 80": 20,
        "FROM dq_check_digit('claims', id, 'luhn') WHERE id > 80": 100,
        "WITH bad AS (FROM claims WHERE amount < 0) SELECT id FROM bad ORDER BY id": 100,
        "FROM claims WHERE amount < 0 AND amount > -50": 100,
        "FROM dq_not_null('claims', id) UNION ALL FROM dq_unique('claims', id)": 100,
    }
    assert {query: judge(query, max_share=0.2).total for query in totals} == totals
    assert judge(LATE + "FROM dq_range('late', amount, 0)", max_share=0.2, source="claims").total == 20


def test_a_share_that_depends_on_how_a_where_is_read_needs_a_source(judge):
    query = "FROM claims WHERE id > 80 AND amount < 0"
    assert "source =" in judge(query, max_share=0.2).message
    assert judge(query, max_share=0.05).status == "fail"
    assert judge(query, max_share=0.5, source="FROM claims WHERE id > 80").status == "pass"
    assert judge("FROM claims WHERE id > 50 AND amount = 0 - id", max_share=0.2).status == "pass"


@pytest.mark.parametrize(
    "query",
    [
        "FROM dq_row_count('claims', 500)",
        "SELECT avg(amount) FROM claims",
        "WITH sizes AS (SELECT id % 2 FROM claims GROUP BY ALL HAVING count(*) > 1) FROM sizes",
        "FROM claims WHERE amount < 0 LIMIT 1",
    ],
)
def test_a_summary_takes_no_share(judge, query):
    assert "Use max_failures" in judge(query, max_share=0.5, source="claims").message


def test_an_empty_part_fails_and_an_empty_list_of_offenders_passes(claims, judge):
    claims.execute("""
        CREATE VIEW today AS FROM claims WHERE id > 100;
        CREATE VIEW twice AS FROM dq_unique('claims', id);
        CREATE MACRO after(n) AS TABLE FROM claims WHERE id > n;
        CREATE MACRO repeated() AS TABLE FROM dq_unique('claims', id);
    """)
    statuses = {
        NONE + "FROM dq_unique('none', id)": "fail",
        NONE + "FROM dq_duplicates('none', id)": "fail",
        NONE + "FROM none WHERE amount < 0": "fail",
        "WITH bad AS (FROM dq_duplicates('claims', id)) FROM bad WHERE id > 5": "pass",
        NONE + "SELECT id FROM none GROUP BY id HAVING count(*) > 1": "fail",
        NONE + "FROM dq_psi('claims', current := 'none', feature := id) WHERE psi > 1": "fail",
        "FROM (FROM claims WHERE id > 100) WHERE amount < 0": "fail",
        "FROM today WHERE amount < 0": "fail",
        "FROM dq_not_null('to' || 'day', id)": "fail",
        "FROM dq_not_null('claims', amount) WHERE id > 100": "fail",
        "FROM dq_unique('claims', (amount, id)) WHERE id > 100": "fail",
        "FROM after(100) WHERE amount < 0": "fail",
        NONE + "SELECT id FROM none EXCEPT SELECT id FROM claims": "fail",
        NONE + "SELECT 1 WHERE (SELECT avg(amount) FROM none) > 5": "fail",
        NONE + "SELECT 1 WHERE (SELECT count(*) FROM none) > 5": "pass",
        "FROM repeated() WHERE id > 5": "pass",
        NONE + "SELECT id FROM none JOIN claims USING (id) ORDER BY id": "pass",
        NONE + "SELECT count(*) AS n FROM none HAVING n > 0": "pass",
        NONE + "FROM claims WHERE id IN (SELECT id FROM none)": "pass",
        "WITH bad AS (FROM dq_not_null('claims', amount)) FROM bad WHERE id > 5": "pass",
        "FROM twice WHERE id > 5": "pass",
    }
    assert {query: judge(query).status for query in statuses} == statuses
    assert judge(NONE + "FROM none WHERE amount < 0", allow_empty="none").status == "pass"
    assert judge("FROM dq_not_null('claims', amount) WHERE id > 100").message.startswith(
        "empty source: part of claims"
    )
