import shutil

import pytest

import dq_plugin as dq
from fixtures.series import daily_claims
from tests.support import load_fixture

MARKUP = "<img src=x id=injected>\"'&"
CHECKS = {
    "gini_holds": {"query": "FROM dq_gini(loan_pd_scored, defaulted, dq_score) WHERE gini < 0.2"},
    "large": {"query": "FROM loans WHERE loan_id <= $last ORDER BY loan_id", "description": MARKUP},
    MARKUP: {"query": "SELECT borrower::INT FROM loans"},
    "misspelt": {"query": "FROM laons"},
}


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """Synthetic data in which every value that belongs to one person starts with SECRET."""
    path = tmp_path_factory.mktemp("audited") / "bank.duckdb"
    with dq.connect(path) as con:
        load_fixture(con, "loans")
        con.execute("CREATE OR REPLACE TABLE loans AS SELECT *, 'SECRET-' || loan_id AS borrower FROM loans")
        con.execute("UPDATE loans SET purpose = ? WHERE purpose = 'car'", [MARKUP])
        con.execute("UPDATE loans SET purpose = 'SECRET-purpose' WHERE loan_id % 499 = 0")
        features = ["grade", "purpose", "debt_ratio"]
        learn = {"target": "defaulted", "features": features, "where": "split = 'train'"}
        dq.train(con, "loan_pd", dq.Scorecard(), "loans", **learn)
        dq.train(con, "review", dq.ForestNet(), "loans", **learn | {"where": "loan_id % 8 = 0"})
        dq.train(con, MARKUP, dq.Bayes(recognition=0.3), "loans", target="purpose", features=["amount"])
        con.register("claims", daily_claims(120))
        con.execute("CREATE TABLE daily AS SELECT * REPLACE ('SECRET-' || region AS region) FROM claims")
        dq.train(con, "volume", dq.Monitor(time="day", series="region"), "daily", target="claims")
        con.execute("UPDATE loans SET debt_ratio = 0 WHERE split = 'test'")
        for last in (100_000, 100_003, 100_007):
            dq.audit(con, {"checks": CHECKS}, vars={"last": last})
    return path


@pytest.fixture
def bank(audited, tmp_path):
    with dq.connect(shutil.copy(audited, tmp_path / "bank.duckdb")) as con:
        yield con
