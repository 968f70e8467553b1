import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import dq_plugin as dq


def test_scores_are_those_of_scikit_learn_up_to_sampling():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.standard_t(5, (1000, 3)) * [1, 1e4, 1e-3]).add_prefix("x")
    theirs = -IsolationForest(n_estimators=400, random_state=1).fit(rows).score_samples(rows)
    ours = dq.Isolation(trees=400).fit(rows).decision_function(rows)
    assert np.abs(ours - theirs).mean() < 0.01
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


def test_an_extreme_number_a_rare_code_and_a_rare_null_stand_out_with_their_reasons(con):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"tiny": random.normal(0, 1e-9, 250), "amount": random.normal(1000, 50, 250), "code": "a"}
    )
    rows.loc[0, "tiny"], rows.loc[1, "code"], rows.loc[2, "amount"], rows.loc[3, "amount"] = (
        1e-7,
        "b",
        None,
        84210,
    )
    con.from_df(rows).create("t")
    dq.train(con, "m", dq.Isolation(), "t")
    top = con.sql("SELECT m_reasons(s)[1] FROM (FROM m_scored ORDER BY dq_score DESC LIMIT 4) s").fetchall()
    assert {reason["note"] for (reason,) in top if reason["feature"] != "tiny"} == {
        "code b",
        f"amount NULL; typical is {rows['amount'].median():,.0f}",
        f"amount 84,210; typical is {rows['amount'].median():,.0f}",
    }
