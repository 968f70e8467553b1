"""The sums of dq_peers in pandas, for one peer group. The benchmark times them, and a test compares them."""

import numpy as np
import pandas as pd


def peers(rows: pd.DataFrame, min_rows: int = 30) -> pd.DataFrame:
    """`rows` has the columns entity, code, amount and day. The result is indexed by measure and entity."""
    # Text is hashed once, and not in every grouping.
    numbers, names = pd.factorize(rows.entity)
    rows = rows.assign(entity=numbers, code=pd.factorize(rows.code)[0])
    judged: dict[str, pd.DataFrame] = {}
    for measure, each in {**_amounts(rows), "busiest day": _days(rows)}.items():
        each = each[each.n >= min_rows]
        gap = each.level - each.level.median()
        between = ((gap / 0.6745) ** 2 - each.variance).median() * (1 + 6 / (len(each) - 1)) ** 2
        z = gap / np.sqrt(each.variance + max(between, 0.03**2))
        if measure == "mix":
            each = each.assign(observed=judged["price"].expected.to_numpy())
        found = each[["n", "observed"]].assign(expected=each.observed / np.exp(gap), z=z)
        judged[measure] = found.set_axis(names[found.index])
    return pd.concat(judged, names=["measure", "entity"])


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    cell = ["code", "entity"]
    credits = rows.loc[rows.amount < 0, [*cell, "amount"]].assign(amount=lambda x: -x.amount)
    rows = rows.loc[rows.amount > 0, [*cell, "amount"]]
    rows = rows.assign(total=np.minimum(rows.amount, 5 * rows.groupby("code").amount.transform("median")))
    rows = rows.assign(square=rows.total**2)
    groups = rows.groupby(cell, sort=False)
    cells = groups.sum().assign(n=groups.size())
    if len(credits):
        charges, credits = (
            x.assign(copy=x.groupby([*cell, "amount"]).cumcount())
            for x in (rows[rows.amount.isin(credits.amount)], credits)
        )
        credits = credits.merge(charges, how="left")
        pairs, refunds = (credits[x].groupby(cell) for x in (credits.total.notna(), credits.total.isna()))
        cells = cells.sub(pairs[["amount", "total", "square"]].sum().assign(n=pairs.size()), fill_value=0)
        refunded = np.minimum(
            refunds.amount.sum().reindex(cells.index, fill_value=0),
            refunds.size().reindex(cells.index, fill_value=0) * groups.amount.max().reindex(cells.index),
        )
        kept = np.minimum(1, (cells.amount - refunded) / cells.total)
        cells = cells.assign(total=cells.total * kept, square=cells.square * kept**2)
        cells = cells[(cells.n > 0) & (kept > 1e-9)]
    return cells.reset_index()


def _amounts(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    cells = _cells(rows)
    cells = cells[cells.duplicated("code", keep=False)]
    n = cells.n
    weight = n / (1 + n / 10)
    own = pd.DataFrame({"weight": weight, "mean": weight * cells.total / n, "noise": weight**2 / n})
    others = own.groupby(cells.code).transform("sum") - own
    usual, noise = others["mean"] / others.weight, others.noise / others.weight**2
    terms = {
        "n": n,
        "observed": cells.total,
        "weight": weight,
        "square": cells.square,
        "cross": cells.total * usual,
        "due": n * usual,
        "due2": n * usual**2,
        "noise": (n * usual) ** 2 * noise,
    }
    sums = pd.DataFrame(terms).groupby(cells.entity).sum()
    n, price, freedom = sums.n, sums.observed / sums.due, (sums.n - 1).sum()
    squares = n * (sums.square / price**2 - 2 * sums.cross / price + sums.due2) / sums.due2
    spread = np.maximum(squares / (n - 1).clip(lower=1), squares.sum() / freedom)
    mix_spread = (n * (n * sums.due2 / sums.due**2 - 1)).sum() / freedom
    share = sums.weight / sums.weight.sum()
    return {
        "price": sums.assign(
            level=np.log(price / (1 - share + share * price)),
            variance=(1 - share) ** 2 * spread * (sums.due2 + sums.noise) / sums.due**2,
        ),
        "mix": sums.assign(
            level=np.log(sums.due / n), variance=mix_spread / n + spread * sums.noise / sums.due**2
        ),
    }


def _days(rows: pd.DataFrame) -> pd.DataFrame:
    places = pd.factorize(rows.day, sort=True)[0]
    cells = rows.assign(day=places).groupby(["entity", "day"]).size().reset_index(name="n")
    cells = cells[cells.day >= 0]
    load = cells.groupby("day").n.sum().to_numpy(float)
    groups = cells.assign(pairs=cells.n * (cells.n - 1)).groupby("entity")
    n, most, first, last = groups.n.sum(), groups.n.max(), groups.day.min(), groups.day.max()
    peak = load[cells[cells.n == groups.n.transform("max")].groupby("entity").day.max()]

    def on_other_days(values: np.ndarray, at_peak: np.ndarray) -> np.ndarray:
        running = np.concatenate([[0], values.cumsum()])
        return np.asarray(running[last + 1] - running[first] - at_peak)

    rest = (n - most).clip(lower=1)
    mean = rest / (groups.size() - 1).clip(lower=1)
    rate = np.maximum(mean * (1 - np.exp(1 / mean - mean)), rest / (last - first).clip(lower=1))
    loads, squares = on_other_days(load, peak), on_other_days(load**2, peak**2)
    rush = (peak - most + 1) / (squares * (loads - n + most) / loads**2 + 1)
    rush = np.fmax(1, rush)
    due = rate * rush
    unevenness = ((groups.pairs.sum() - most * (most - 1)) / rest / rate - 1)[mean >= 3]
    dispersion = 1 + due * (np.clip(unevenness.median(), 0, 1) if len(unevenness) else 0)
    share = 0.5 ** (1 / (rest / rate / rush**2).clip(lower=2))
    reach = 4.91 * (share**0.14 - (1 - share) ** 0.14)
    deviation, skew = np.sqrt(due * dispersion), (2 * dispersion - 1) / 6
    likely = (due + reach * deviation + (reach**2 - 1) * skew).clip(lower=1)
    error = (deviation + 2 * reach * skew) * np.pi / np.sqrt(6) / (reach + 1 / reach)
    return pd.DataFrame(
        {"n": n, "observed": most, "level": np.log(most / likely), "variance": (error / likely) ** 2}
    )
