"""Aliases, the record of activations, and the fingerprint of the training rows."""

from dataclasses import replace

import pytest

import dq_plugin as dq
from dq_plugin import catalog
from dq_plugin.db.fetching import first_column
from dq_plugin.methods.fingerprint import is_unchanged


def test_an_alias_scores_as_its_version_did_and_the_model_stays(card, train):
    everything = "SELECT dq_score, dq_version, {0}(l), {0}_reasons(l) FROM {0}_scored l ORDER BY loan_id"
    first, points = card.sql(everything.format("pd")).fetchall(), card.sql("FROM pd_scorecard").fetchall()
    train(card, ["age"])
    second = card.sql(everything.format("pd")).fetchall()
    dq.activate(card, "pd", 1, alias="pd_2026")
    assert card.sql(everything.format("pd_2026")).fetchall() == first != second
    assert card.sql(everything.format("pd")).fetchall() == second
    assert card.sql("FROM pd_2026_scorecard").fetchall() == points
    assert first_column(card, "SELECT count(DISTINCT trained_at) FROM dq_models WHERE version = 1") == [1]

    dq.activate(card, "PD", 2, alias="pd_2026")
    dq.activate(card, "pd", 1, alias="pd_2026")
    assert card.sql(everything.format("pd_2026")).fetchall() == first
    record = card.sql("SELECT name, version, alias_of FROM dq_activations ORDER BY activated_at")
    assert record.fetchall() == [
        ("pd", 1, None), ("pd", 2, None), ("pd_2026", 1, "pd"), ("pd_2026", 2, "pd"), ("pd_2026", 1, "pd"),
    ]  # fmt: skip


def test_a_name_is_a_models_own_or_an_alias_of_one_model(card):
    dq.activate(card, "pd", 1, alias="old")
    dq.train(card, "other", dq.Scorecard(), "loans", target="defaulted", features=["debt_ratio"])
    for attempt, message in [
        (lambda: dq.activate(card, "pd", 1, alias="other"), "a model of its own"),
        (lambda: dq.activate(card, "other", 1, alias="old"), 'an alias of "pd"'),
        (lambda: dq.train(card, "old", dq.Isolation(), "loans"), 'an alias of "pd"'),
        (lambda: dq.calibrate(card, "old", rate=0.1), 'an alias of "pd"'),
    ]:
        with pytest.raises(dq.DqError, match=message):
            attempt()


def test_the_fingerprint_follows_the_training_rows_alone(card):
    model = catalog.load(card, "pd")
    first = "loan_id = (SELECT min(loan_id) FROM loans WHERE split = 'train')"
    for change, expected in [
        ("CREATE OR REPLACE TABLE loans AS SELECT *, 1 AS more FROM loans ORDER BY amount", True),
        ("UPDATE loans SET debt_ratio = 0 WHERE split <> 'train'", True),
        (f"INSERT INTO loans SELECT * REPLACE (NULL AS defaulted) FROM loans WHERE {first}", True),
        (f"UPDATE loans SET defaulted = NOT defaulted WHERE {first}", False),
        (f"UPDATE loans SET purpose = purpose || ' ' WHERE {first}", False),
        (f"INSERT INTO loans SELECT loans.* FROM loans, range(2) WHERE {first}", False),
        ("DROP TABLE loans", None),
    ]:
        card.begin()
        assert is_unchanged(card.execute(change), model) is expected, change
        card.rollback()
    assert is_unchanged(card, replace(model, fingerprint="zzzz" + model.fingerprint[4:])) is None
