"""The report's opening: what a scan found."""

import re
import shutil

import pytest

import dq_plugin as dq
from dq_plugin.db.quoting import identifier
from tests.reporting.conftest import MARKUP
from tests.reporting.pages import inspected, words, written

pytestmark = pytest.mark.xdist_group("scan report")

# Synthetic. Every text that belongs to one person has SECRET, and so has a name whose letters have no case.
CLAIMS = f"""
CREATE TABLE claims AS
SELECT
    'SECRET' || 10000 + i AS claim_id,
    'SECRETDOC' || 10 + hash(i, 1) % 15 AS provider,
    CASE WHEN i = 5 THEN 'x' ELSE '秘密' END AS patient_name,
    CASE WHEN i = 9 THEN DATE '1703-05-06' ELSE DATE '1931-02-03' + (i * 7919 % 20000)::INT END AS birth_date,
    DATE '2024-01-01' + (hash(i, 2) % 300)::INT AS admitted,
    admitted + CASE WHEN i % 60 = 0 THEN -3 ELSE 1 + (hash(i, 3) % 9)::INT END AS {identifier(MARKUP)},
    CASE WHEN i % 700 = 0 THEN 9999999 WHEN i = 11 THEN 765432 ELSE
        (100 + hash(i, 4) % 90) * (1 + (provider = 'SECRETDOC13')::INT) END::DOUBLE AS paid
FROM range(1, 3001) AS t (i)
"""
FLAGGED = "claim_id IN (SELECT key FROM claims_findings WHERE dq_flag)"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    path = tmp_path_factory.mktemp("scanned") / "claims.duckdb"
    with dq.connect(path) as con:
        con.execute(CLAIMS)
        return path, dq.scan(con, "claims", key="claim_id")


@pytest.fixture
def claims(scanned, db):
    with dq.connect(shutil.copy(scanned[0], db)) as con:
        yield con


def test_the_page_opens_with_the_problems_and_tells_of_no_record(scanned, tmp_path):
    path, found = scanned
    with dq.connect(path, read_only=True) as con:
        page = written(con, tmp_path)
        (money,) = con.execute(f"SELECT sum(paid) FROM claims WHERE {FLAGGED} AND paid < 9999999").fetchone()
    text = words(page[page.index("<body") :])
    assert (
        f"{found.findings} likely errors" in text
        and f"{money:,.0f} paid in flagged rows that await review" in text
    )
    assert re.search(rf"Problems by size .*? wrong\. 50 {re.escape(MARKUP)} is before admitted", text)
    assert "birth_date is far outside its usual range" in text
    assert not re.search(r"SECRET|秘|765,?432|9,?999,?999|\b(17|18|19)\d\d-|\d{4}-\d\d-\d\d(?! \d\d:)", page)
    assert re.search(r"paid \d+ amount double 100% [\d,]+ 100 to 2\d0", text)
    assert re.search(r"no\. 1 price \d+ (2\.0|1\.9)\d", text)
    assert "No audit" not in text and "Cannot show" not in text


def test_rows_shows_so_many_findings_and_names_the_providers(claims, tmp_path):
    page = written(claims, tmp_path, rows=2)
    assert re.findall(r"SECRET\d+", re.search(r'"problems".*?</li>', page, re.DOTALL)[0]) == [
        "SECRET10060",
        "SECRET10120",
    ]
    assert "1. SECRETDOC13 price" in words(page)


def test_answers_close_rows(claims, tmp_path):
    claims.execute(
        f"""CREATE TABLE corrected AS
        FROM claims WHERE claim_id IN ('SECRET10060', 'SECRET10120', 'SECRET10001');
        UPDATE corrected SET {identifier(MARKUP)} = admitted + 3 WHERE claim_id = 'SECRET10060'"""
    )
    found = dq.learn(claims, "claims", "corrected")
    text = words(written(claims, tmp_path))
    assert f"{found.flagged_rows - 1} rows open 1 row confirmed 1 row cleared" in text
    assert "Review over time" in text


def test_a_table_that_has_gone_costs_only_what_needs_its_rows(claims, tmp_path):
    claims.execute("DROP TABLE claims")
    text = words(written(claims, tmp_path))
    assert "is before admitted" in text and "Distinct" in text and "Cannot show" in text
    claims.execute("DROP TABLE claims_findings")
    assert "Cannot show the findings" in words(written(claims, tmp_path))


def test_a_wide_table_with_many_rules_fits_a_desktop_and_a_phone(claims, tmp_path):
    claims.execute(
        """CREATE TEMP TABLE more AS
        SELECT 'column_' || repeat('long', i % 40) || i AS name, 'kind ' || i % 20 AS sort
        FROM range(200) t (i);
        INSERT INTO claims_columns
        SELECT c.* REPLACE (name AS column_name)
        FROM claims_columns AS c, more WHERE column_name = 'admitted';
        INSERT INTO claims_rules BY NAME
        SELECT name AS rule, sort AS kind, [name] AS columns, name || ' is odd' AS problem FROM more;
        INSERT INTO claims_findings BY NAME
        SELECT '1' AS key, name AS column_name, sort AS kind, name AS rule, true AS dq_flag, name AS note
        FROM more"""
    )
    page = tmp_path / "report.html"
    page.write_text(written(claims, tmp_path, rows=3).replace("<details", "<details open"), encoding="utf-8")
    for seen in inspected(tmp_path):
        assert (seen["overflow"], seen["blank"], seen["foreign"], seen["brokenNames"]) == (0, 0, 0, 0)
        assert seen["titles"][:2] == ["Problems by size", "Where they are"]
