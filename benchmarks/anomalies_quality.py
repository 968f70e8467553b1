"""How well the anomaly methods find errors, beside their peers. Ours score through their views."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import dq_plugin as dq
from benchmarks import planted
from benchmarks.harness import DATA, figure
from dq_plugin.methods.base import Method

Array = NDArray[Any]
Error = Callable[[pd.Series, np.random.Generator], dict[str, float]]

AMOUNTS = ["covered_charges", "total_payments", "medicare_payments"]
NOISE_COLUMNS = 20
SEEDS = range(10, 15)
VERDICTS, NEXT_ROWS = 500, 150
REVIEWED_SETS = (
    "annthyroid", "cardio", "Cardiotocography", "mammography", "PageBlocks", "satellite", "thyroid", "vowels",
    "Waveform", "Wilt",
)  # fmt: skip


def scored(method: Method, rows: pd.DataFrame, *, selected: str = "dq_score", **options: Any) -> Array:
    """Train on a table, and fetch an expression over its view."""
    with dq.connect() as con:
        con.register("given", rows)
        con.execute("CREATE TABLE records AS FROM given")
        dq.train(con, "model", method, "records", **options)
        return np.asarray(con.sql(f"SELECT {selected} FROM model_scored AS s").df())


def split(rows: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The rows with a column `trains`, and which of them do not."""
    trains = np.arange(len(rows)) % 10 < 7
    return rows.assign(trains=trains), ~trains


def measured(bad: Any, scores: Array) -> tuple[float, float]:
    return roc_auc_score(bad, scores), average_precision_score(bad, scores)


def shown(auc: float, precision: float) -> str:
    return f"ROC AUC {auc:.3f}, average precision {precision:.3f}"


def quality(bad: Any, scores: Array) -> str:
    return shown(*measured(bad, scores))


def peers(rows: pd.DataFrame) -> dict[str, Array]:
    """Scores from the logarithms of the numbers and of each code's count."""
    numbers = np.arcsinh(rows.select_dtypes("number"))
    counts = [
        np.log(rows.groupby(name)[name].transform("size"))
        for name in rows.columns.difference(numbers.columns)
    ]
    features = np.column_stack([numbers, *counts])
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    offsets = abs(numbers - numbers.groupby(rows["drg_code"]).transform("median"))
    return {
        "IsolationForest": -IsolationForest(random_state=0).fit(features).score_samples(features),
        "LOF": -LocalOutlierFactor().fit(features).negative_outlier_factor_,
        "z-score by code": (offsets / offsets.groupby(rows["drg_code"]).transform("median")).max(axis=1),
    }


def medical(table: pd.DataFrame, rows: pd.DataFrame) -> None:
    selected = "dq_score, dq_flag, model_reasons(s)[1].feature"
    scores, flags, reasons = scored(dq.Mismatch(), rows, selected=selected).T
    figure("Mismatch, medical", quality(table["planted"], scores.astype(float)))
    for peer, theirs in peers(rows).items():
        figure(f"{peer}, medical", quality(table["planted"], theirs))
    amounts = flags.astype(bool) & table["planted_column"].isin(AMOUNTS)
    right = (reasons == table["planted_column"])[amounts]
    figure("Mismatch, first reason", f"the planted column in {right.sum()} of {len(right)} flagged amounts")
    marked, held = split(rows)
    scores = scored(dq.Mismatch(), marked, where="trains")
    figure("Mismatch, medical rows not trained on", quality(table["planted"][held], scores[held]))


def changing(columns: Sequence[str], change: Callable[[float, np.random.Generator], float]) -> Error:
    def error(row: pd.Series, random: np.random.Generator) -> dict[str, float]:
        column = random.choice(columns)
        return {column: change(row[column], random)}

    return error


def exchange(row: pd.Series, random: np.random.Generator) -> dict[str, float]:
    first, second = random.choice(AMOUNTS, 2, replace=False)
    return {first: row[second], second: row[first]}


def wrong_first_digit(amount: float, random: np.random.Generator) -> float:
    digits = f"{amount:.2f}"
    return float(random.choice([digit for digit in "123456789" if digit != digits[0]]) + digits[1:])


# The first three resemble errors that Mismatch makes for its own training. The others do not.
FAMILIAR = {
    "too small": changing(AMOUNTS, lambda x, random: x / random.choice([10, 100])),
    "exchanged": exchange,
    "wrong count": changing(["discharges"], lambda x, random: x * random.choice([5, 10, 20])),
}
UNFAMILIAR = {
    "negative": changing(AMOUNTS, lambda x, _: -x),
    "placeholder": changing(AMOUNTS, lambda _, random: random.choice([0, 1, 99_999])),
    "wrong first digit": changing(AMOUNTS, wrong_first_digit),
}


def other_errors(clean: pd.DataFrame, errors: Mapping[str, Error]) -> None:
    """Plant errors in one row in a hundred."""
    random = np.random.default_rng(0)
    rows, bad = clean.reset_index(drop=True), np.zeros(len(clean), dtype=bool)
    kinds = list(errors.values())
    for turn, row in enumerate(random.choice(len(rows), len(rows) // 100, replace=False)):
        for column, value in kinds[turn % len(kinds)](rows.loc[row], random).items():
            rows.loc[row, column], bad[row] = value, True
    ours = average_precision_score(bad, scored(dq.Mismatch(), rows))
    theirs = {peer: average_precision_score(bad, scores) for peer, scores in peers(rows).items()}
    listed = ", ".join(f"{peer} {precision:.3f}" for peer, precision in theirs.items())
    figure(
        f"Mismatch, {', '.join(errors)}",
        f"average precision {ours:.3f}; {listed}; {ours / max(theirs.values()):.2f}x",
    )


def densities() -> None:
    found: dict[str, list[tuple[float, float]]] = {}
    for path in sorted((DATA / "adbench").glob("*.parquet")):
        rows = pd.read_parquet(path)
        bad = rows.pop("label")
        for name, scores in {
            "Cade": scored(dq.Cade(), rows),
            "Isolation": scored(dq.Isolation(), rows),
            "IsolationForest": -IsolationForest(random_state=0).fit(rows).score_samples(rows),
        }.items():
            found.setdefault(name, []).append(measured(bad, scores))
    for name, figures in found.items():
        figure(f"{name}, mean of {len(figures)} ADBench sets", shown(*np.mean(figures, axis=0)))


def verdicts() -> None:
    figures = []
    for name in REVIEWED_SETS:
        rows = pd.read_parquet(DATA / "adbench" / f"{name}.parquet")
        noise = np.random.default_rng(0).normal(size=(len(rows), NOISE_COLUMNS))
        rows, held = split(rows.join(pd.DataFrame(noise).add_prefix("noise")))
        method, x, y = dq.ForestNet(), rows.drop(columns=["label", "trains"]), rows["label"]
        ours = scored(method, rows, target="label", where="trains")[held]
        boosting = HistGradientBoostingClassifier(random_state=0).fit(x[~held], y[~held])
        kept = method.tables_["sensitivity"].query("kept")["input"].str.startswith("noise").sum()
        precisions = [
            average_precision_score(y[held], each) for each in (ours, boosting.decision_function(x[held]))
        ]
        figures.append((kept, *precisions))
    kept, ours, theirs = np.mean(figures, axis=0)
    figure(
        f"ForestNet, mean of {len(figures)} ADBench sets with {NOISE_COLUMNS} noise columns",
        f"keeps {kept:.1f}; average precision {ours:.3f}, boosting {theirs:.3f}; {ours / theirs:.2f}x",
    )


def wild_values(name: str, rows: pd.DataFrame, cases: Sequence[tuple[str, float, int]]) -> None:
    """Each case is a column, a wild value, and the number of rows that get it."""
    for seed, (column, value, count) in enumerate(cases, SEEDS[0]):
        spoilt, wild = planted.with_wild_values(rows, column, value, count, seed)
        method = dq.Mismatch(seed=seed).fit(spoilt)
        scores = method.decision_function(spoilt)
        figure(
            f"Mismatch, {column} {value:,} in {count} of {len(rows):,} {name}",
            f"{np.mean(scores[wild] >= method.threshold_):.1%} flagged; {quality(wild, scores)}",
        )


def next_errors(
    rows: pd.DataFrame, bad: Array, given: Array, top: int, **settings: Any
) -> tuple[int, int, Any]:
    """Review the top of a given score and a random slice, and train a ForestNet with these settings.

    Returns:
        The errors among the next rows by the given score and by the ForestNet, and that model.
    """
    falling = np.argsort(-given, kind="stable")
    drawn = np.random.default_rng(settings["seed"]).choice(falling[top:], VERDICTS - top, replace=False)
    reviewed = np.isin(np.arange(len(rows)), [*falling[:top], *drawn])
    rows = rows.assign(mismatch=given)
    method = dq.ForestNet(**settings).fit(rows, np.where(reviewed, bad, np.array(None)))
    theirs, ours = (
        int(bad[~reviewed][np.argsort(-scores[~reviewed], kind="stable")[:NEXT_ROWS]].sum())
        for scores in (given, method.decision_function(rows))
    )
    return theirs, ours, method


def corrections(name: str, rows: pd.DataFrame, truths: Mapping[str, pd.Series]) -> None:
    """For each seed, a new Mismatch, queue and ForestNet. `truths` are what different reviewers confirm."""
    given = {seed: dq.Mismatch(seed=seed).fit(rows).decision_function(rows) for seed in SEEDS}
    for (reviewers, bad), top in itertools.product(truths.items(), (100, 250)):
        runs = [next_errors(rows, bad.to_numpy(), given[seed], top, seed=seed) for seed in SEEDS]
        theirs, ours, _ = zip(*runs, strict=True)
        figure(
            f"ForestNet, {name}{reviewers}, top {top} and {VERDICTS - top} at random",
            f"errors in the next {NEXT_ROWS} rows {ours}; Mismatch {theirs}",
        )


def real_columns() -> None:
    claims = planted.real_claims()
    # With its second pair of dates, a claim would give a wrong stay away.
    clean = claims[claims["planted"].isna()].drop(columns=["planted", "started", "ended"])
    stays = [("discharged", days, count) for days in (3650, 365) for count in (30, 300)]
    wild_values("claims", clean, [*stays, ("discharged", 120, 30), ("paid", 9_999_999, 100)])
    for n in (1000, 5000, 50_000):
        cases = [("discharged", 3650), ("discharged", 365), ("age", 209), ("paid", 9_999_999), ("paid", 0.01)]
        wild_values("synthetic stays", planted.synthetic_stays(n, SEEDS[0]), [(*x, n // 200) for x in cases])


def reviews(table: pd.DataFrame, rows: pd.DataFrame) -> None:
    bad = table["planted"]
    corrections("inpatient", rows, {"": bad, ", states cleared": bad & (table["planted_column"] != "state")})
    shared = planted.with_an_honest_kind(rows, "medicare_payments", ~bad, SEEDS[0])
    corrections("inpatient", shared, {", small payments cleared": bad})
    claims = planted.real_claims()
    kinds = claims.pop("planted")
    corrections("claims", claims, {"": kinds.notna() & (kinds != "original of a copy")})


def main() -> None:
    table = pd.read_parquet(DATA / "medical" / "inpatient_planted.parquet")
    rows = table.drop(columns=["id", "planted", "planted_column"])
    medical(table, rows)
    other_errors(rows[~table["planted"]], FAMILIAR)
    other_errors(rows[~table["planted"]], UNFAMILIAR)
    densities()
    verdicts()
    real_columns()
    reviews(table, rows)


if __name__ == "__main__":
    main()
