"""dq_peers on synthetic claims with planted habits, against pandas, and in DuckDB 1.4."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import dq_plugin as dq
from benchmarks.peers_pandas import peers
from tests.support import assert_close, duckdb14, real_data

ALL = "amount := amount, code := code, day := day"
PRICES = np.exp(np.linspace(4, 7, 20))


def claims(seed=0, entities=60):
    """Honest providers, which differ in size, in their codes, and by 5% in price."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(entities), rng.integers(60, 200, entities))
    code = rng.integers(0, 16, len(who)) + who % 5
    amount = PRICES[code] * np.exp(rng.normal(0, 0.05, entities)[who] + rng.normal(0, 0.3, len(who)))
    day = np.datetime64("2026-01-01") + rng.integers(0, 200, len(who))
    return pd.DataFrame({"entity": who, "code": code, "amount": amount, "day": day})


@pytest.fixture(scope="module")
def con():
    with dq.connect() as connection:
        yield connection


def compare(con, rows, arguments=ALL):
    con.register("t", rows)
    return con.sql(f"FROM dq_peers('t', entity, {arguments})").df().set_index(["measure", "entity"])


def flagged(found):
    return set(found.index[found.dq_flag])


@pytest.mark.parametrize("seed", range(3))
def test_each_habit_shows_in_its_own_measure(con, seed):
    rows = claims(seed)
    honest = rows.amount.groupby(rows.entity).sum()
    rows.loc[rows.entity == 0, "amount"] *= 2
    upcoded = rows.entity == 1
    rows.loc[upcoded, "amount"] *= PRICES[19] / PRICES[rows.code[upcoded]]
    rows.loc[upcoded, "code"] = 19
    rows.loc[rows.index[rows.entity == 2][:20], "day"] = np.datetime64("2026-03-03")
    found = compare(con, rows)
    habits = {("price", 0), ("mix", 1), ("busiest day", 2)}
    assert set(found.index[:3]) == habits <= flagged(found)
    assert len(flagged(found)) <= 5
    assert found.excess["price", 0] == pytest.approx(honest[0], rel=0.2)
    assert found.note["busiest day", 2].startswith("Its busiest day, 2026-03-03, has 2")
    assert (found.dq_flag == (found.ratio > found.high)).all()
    np.testing.assert_allclose(found.ratio, found.observed / found.expected)


def test_the_sums_agree_with_pandas(con):
    rows = claims()
    rows.loc[::17, "amount"] *= np.resize([0, -1, np.nan, 1000, 0.001], len(rows[::17]))
    rows.loc[::23, "day"] = None
    rows.loc[::29, "code"] += rows.index[::29] // 50
    rows.loc[rows.entity < 5, "day"] = rows.day.dt.floor("7D")
    credits = [rows[::step].assign(amount=rows.amount * -by) for step, by in ((7, 1), (21, 1), (11, 0.3))]
    rows = pd.concat([rows, rows[::14], *credits], ignore_index=True)
    expected, found = peers(rows, 70), compare(con, rows, ALL + ", min_rows := 70")
    assert len(found) == len(expected) < 180
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-6)


@pytest.mark.parametrize(("cheap", "dear"), [(1.6, 0.5), (1, 2), (3, 1)])
def test_the_sums_are_money_at_a_fixed_tariff(con, cheap, dear):
    rows = claims().assign(amount=lambda x: PRICES[x.code])
    own = rows.entity == 4
    fair = rows.amount[own].sum()
    rows.loc[own, "amount"] *= np.where(rows.code[own] < 14, cheap, dear)
    billed = rows.amount[own].sum()
    found = compare(con, rows)
    assert found.observed["price", 4] == pytest.approx(billed)
    assert found.expected["price", 4] == pytest.approx(fair, rel=0.005)
    assert found.observed["mix", 4] == pytest.approx(found.expected["price", 4])
    usual_row = rows.assign(amount=PRICES[rows.code]).groupby("entity").amount.mean().median()
    assert found.expected["mix", 4] == pytest.approx(own.sum() * usual_row, rel=0.02)
    assert flagged(found.loc["price"]) == ({4} if billed > fair else set())


def test_doubling_only_the_dearest_code_stands_out(con):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"entity": rng.integers(0, 30, 12_000), "code": rng.integers(0, 8, 12_000)})
    rows["amount"] = 100 * 1.5**rows.code * rng.lognormal(0, 0.3, len(rows))
    doubled = (rows.entity == 7) & (rows.code == 7)
    added = rows.amount[doubled].sum()
    rows.loc[doubled, "amount"] *= 2
    found = compare(con, rows, "amount := amount, code := code")
    assert flagged(found) == {("price", 7)}
    assert found.excess["price", 7] == pytest.approx(added, rel=0.15)


def test_reversals_and_refunds_are_taken_off(con):
    rows = claims()
    own = rows[rows.entity == 0]
    before = compare(con, rows).loc["price"]
    tripled, negative = (own.assign(amount=by * own.amount) for by in (3, -3))
    reversed_twice = [rows, tripled, tripled, negative, negative]
    refunded = [rows[rows.entity != 0], tripled, own.assign(amount=-2 * own.amount)]
    for parts in (reversed_twice, refunded):
        found = compare(con, pd.concat(parts)).loc["price"]
        for column in ("n", "observed", "expected"):
            assert found[column][0] == pytest.approx(before[column][0], rel=1e-3)
        assert found.note[0].endswith("Reversals and refunds are taken off.")


def test_the_note_gives_the_money_above_the_cap(con):
    rows = claims().assign(amount=100.0)
    rows.loc[rows.entity == 0, "amount"] = 1000
    found = compare(con, rows).loc["price"]
    assert found.excess[0] == pytest.approx(400 * found.n[0], rel=0.01)
    assert f"The money above that limit totals {500 * found.n[0]:,}." in found.note[0]


def test_wild_amounts_and_a_code_of_its_own_are_no_habit(con):
    rows = claims()
    rows.loc[rows.index[rows.entity == 0][:3], "amount"] = [1e12, np.inf, -1e12]
    rows.loc[rows.index[rows.entity == 1][:25], ["code", "amount"]] = [99, 1e6]
    found = compare(con, rows, "amount := amount, code := code")
    assert not flagged(found)
    assert found.excess.abs().max() < 1e5


@pytest.mark.parametrize("factor", [2, 0.5])
def test_an_entity_that_dominates_its_codes_does_not_set_their_price(con, factor):
    rows = claims(entities=12)
    giant = pd.concat([claims(1).assign(entity=99)] * 3)
    found = compare(con, pd.concat([rows, giant.assign(amount=giant.amount * factor)])).loc["price"]
    assert found.ratio[99] == pytest.approx(factor, rel=0.1)
    assert flagged(found) == ({99} if factor > 1 else set())


def test_a_day_that_is_busy_for_all_is_no_finding(con):
    rows = claims()
    rows = pd.concat([rows, pd.concat([claims(1).assign(entity=99)] * 2)], ignore_index=True)
    rows.loc[::10, "day"] = np.datetime64("2026-03-31")
    assert ("busiest day", 99) not in flagged(compare(con, rows, "day := day"))


def test_peer_groups_and_few_peers(con):
    rows = claims(entities=43)
    rows["region"] = np.select([rows.entity < 5, rows.entity < 40], ["city", None], "island")
    rows.loc[(rows.region == "city") | (rows.entity == 42), "amount"] *= 3
    assert ("price", 0) in flagged(compare(con, rows))
    found = compare(con, rows, ALL + ", peer_group := region").loc["price"]
    assert len(found) == 43
    assert not flagged(found)
    assert set(found.index[found.z.isna()]) == {40, 41, 42}
    assert found.note[42].endswith("too few peers to be judged.")


def test_equal_prices_need_a_gap_that_matters(con):
    rows = claims().assign(amount=lambda x: PRICES[x.code] * x.entity.map({0: 1.02, 1: 1.2}).fillna(1))
    found = compare(con, rows).loc["price"]
    assert flagged(found) == {1}
    assert found.note[1].startswith("Its amounts are 20% more than its peers' for the same codes: ")


def test_a_measure_needs_its_arguments(con):
    rows = claims(entities=6)
    for arguments, measures in {
        "amount := amount": {"price"},
        "amount := amount, code := code": {"price", "mix"},
        "code := code, day := day": {"busiest day"},
    }.items():
        assert set(compare(con, rows, arguments).index.get_level_values(0)) == measures
    assert compare(con, rows[:0]).empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("entity", "nothing to compare"),
        ("'entity', amount := amount", "text constant"),
        ("entity, amount := 'amount'", "text constant"),
        ("entity, amount := amount, code := 'code'", "text constant"),
        ("entity, amount := amount, peer_group := 'code'", "text constant"),
        ("entity, amount := day", "not a number"),
        ("entity, day := code", "not a date"),
        ("entity, day := day, min_rows := NULL", "min_rows must be"),
    ],
)
def test_misuse_is_an_error(con, arguments, message):
    con.register("t", claims(entities=6))
    with pytest.raises(duckdb.InvalidInputException, match=message):
        con.execute(f"FROM dq_peers('t', {arguments}) WHERE dq_flag").fetchall()


def test_duckdb_14_gives_the_same(db):
    queries = [
        f"SELECT * REPLACE (day::VARCHAR AS day) FROM dq_peers('t', {arguments})"
        for arguments in (
            f"entity, {ALL}",
            f"entity::VARCHAR, {ALL}::DATE, peer_group := nullif(entity % 4, 0), min_rows := 1",
            "entity, amount := amount::DECIMAL(12, 2)",
            "entity, day := day",
        )
    ]
    with dq.connect(db) as con:
        con.from_df(claims(entities=25)).create("t")
        con.execute(
            "INSERT INTO t VALUES (77, NULL, 5, 'infinity'), (78, NULL, 5, '2026-01-05'), (NULL, 1, 5, NULL)"
        )
        con.execute(
            "INSERT INTO t SELECT * REPLACE (-amount / (1 + entity % 2) AS amount) FROM t WHERE code = 7"
        )
        expected = [con.execute(query).fetchall() for query in queries]
    assert_close(duckdb14(db, *queries), expected, 1e-7)


def test_the_planted_providers_come_first(con):
    rows = pd.read_parquet(real_data("medical/providers_planted.parquet")).rename(
        columns={"provider": "entity"}
    )
    planted = set(rows.entity[rows.planted.fillna("") != ""])
    found = compare(con, rows, "amount := paid, code := drg, day := admitted").reset_index()
    assert len(planted & set(found.entity.drop_duplicates()[:30])) >= 13
    others = found[~found.entity.isin(planted)]
    assert others.entity[others.dq_flag].nunique() < 0.03 * others.entity.nunique()
