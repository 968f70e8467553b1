import pytest

import dq_plugin as dq


@pytest.fixture
def claims(con):
    """A connection with 100 claims, of which ids 91 to 100 have a negative amount."""
    con.execute("CREATE TABLE claims AS SELECT id, 90 - id AS amount FROM range(1, 101) AS ids (id)")
    return con


@pytest.fixture
def judge(claims):
    """Audit the claims with one check, called `check`, and give its result."""

    def judge(query="FROM claims WHERE amount < 0", vars=None, **settings):
        (result,) = dq.audit(claims, {"checks": {"check": {"query": query, **settings}}}, vars=vars).results
        return result

    return judge
