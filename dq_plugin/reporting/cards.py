"""Draw each of a model's charts from plain rows. `queries` finds them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from dq_plugin.db.wording import counted
from dq_plugin.reporting.charts import Axis, Bar, Bars, Card, Plot, Strip, exact_axis, figure, round_step
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.queries import Drift, Ranking, Tuples

MOST_BARS = 12
_MOST_CATEGORIES = 3
_SCORE_BINS = 50
_LARGE_PSI = 0.25
"""The drift chart's scale reaches this far, so that small shifts look small."""
_SHARES = Axis.covering("", (0, 1), percent=True).ticks


def roc(
    rankings: Sequence[Ranking], called: Mapping[bool, str], held_out: tuple[float, Tuples] | None
) -> Card:
    """`called` names the training rows and the others. The note is about the last ranking."""
    curves = [
        (x.curve, "second" if x.trained else "first", f"{called[x.trained]}, AUC {x.auc:.3f}")
        for x in rankings
    ]
    if held_out:
        curves.append((held_out[1], "third", f"held out while training, AUC {figure(held_out[0], '.3f')}"))
    x = rankings[-1]
    gini, low, high, ks = (figure(each, ".3f") for each in (x.gini, x.gini_low, x.gini_high, x.ks))
    rows = "rows, training rows included" if x.trained else called[False]
    return Card(
        "ROC curve", f"Gini {gini} (95%: {low} to {high}) and KS {ks} on {x.n:,} {rows}.", roc_plot(curves)
    )


def roc_plot(curves: Iterable[tuple[Tuples, str, str]]) -> Plot:
    """Each curve comes with its style and label."""
    plot = Plot(Axis("Good rows flagged", 0, 1, _SHARES), Axis("Bad rows flagged", 0, 1, _SHARES))
    plot.line([(0, 0), (1, 1)], "guide")
    for points, style, label in curves:
        plot.line([(0, 0), *points], style, label)
    return plot


def calibration(bands: Tuples, rows: str) -> Card:
    note = f"Bands of equal size, on {rows}. Accurate probabilities lie on the diagonal."
    return Card("Calibration", note, calibration_plot(bands, "score band", "off by more than chance"))


def calibration_plot(bands: Tuples, label: str, label_if_off: str) -> Plot:
    shares = [0, *(x for expected, observed, _ in bands for x in (expected, observed))]
    predicted = Axis.covering("Predicted", shares, percent=True)
    plot = Plot(predicted, replace(predicted, title="Observed bad rate"))
    plot.line([(0, 0), (plot.x.high, plot.x.high)], "guide")
    plot.line([band[:2] for band in bands], "first")
    plot.dots([(x, y) for x, y, off in bands if not off], "first", label)
    plot.dots([(x, y) for x, y, off in bands if off], "bad", label_if_off)
    return plot


def distribution(
    ends: Sequence[float], histogram: Callable[[float, float, int], Tuples], threshold: float | None
) -> Card:
    """`histogram` takes the start, width and number of the bins that suit the axis."""
    x = Axis.covering("dq_score", ends)
    width = round_step((x.high - x.low) / _SCORE_BINS)
    bins = histogram(x.low, width, round((x.high - x.low) / width))
    groups = defaultdict(list)
    for bad, start, share in bins:
        groups[bad].append((start, start + width, share))
    plot = Plot(x, Axis.covering("Share of rows", [0, *(share for *_, share in bins)], percent=True))
    unlabelled = ("second", "no outcome") if len(groups) > 1 else ("first", "all rows")
    for bad, (style, label) in {None: unlabelled, False: ("first", "good"), True: ("bad", "bad")}.items():
        plot.columns(groups[bad], style, label)
    if threshold is not None and x.low <= threshold <= x.high:
        plot.line(
            [(threshold, 0), (threshold, plot.y.high)], "limit", f"flag from {figure(threshold, '.3g')}"
        )
    note = "Each group's rows add up to 100%." if groups[True] else "Every row of the table."
    return Card("Score distribution", note, plot)


def diagnoses(found: Tuples, privacy: Privacy, *, are_people: bool = False) -> Card:
    total = sum(n for _, n in found)
    counts: dict[str, int] = defaultdict(int)
    for rank, (diagnosis, n) in enumerate(found):
        named = rank < MOST_BARS and privacy.may_name(n, n / total) and (privacy.rows or not are_people)
        counts["(undecided)" if diagnosis is None else diagnosis if named else "(others)"] += n
    bars = [
        Bar(label, n, "warn" if label == "(undecided)" else "first", (f"{n:,}", f"{n / total:.1%}"))
        for label, n in counts.items()
    ]
    chart = Bars(exact_axis(counts.values()), ("Diagnosis", "Rows", "Share"), bars)
    return Card("Diagnoses", "An undecided row is flagged.", chart)


def drift(found: Sequence[Drift], rows: str, most: int = MOST_BARS) -> Card:
    bars = [
        Bar(
            x.feature,
            x.psi,
            "bad" if x.flag else "first",
            (
                f"{x.psi:.3f}",
                f"{x.training_null_share:.0%} \N{RIGHTWARDS ARROW} {x.null_share:.0%}",
                f"{x.unseen_share:.1%}",
            ),
        )
        for x in found[:most]
    ]
    note = (
        f"{counted(found[0].n, 'row')} {rows}, compared with the training rows. "
        f"Red marks a large and significant drift.{_shown(bars, found)}"
    )
    axis = exact_axis([_LARGE_PSI, *(bar.value for bar in bars)])
    return Card("Drift", note, Bars(axis, ("Column", "PSI", "NULL", "Unseen"), bars))


def woe(bins: Tuples, profile: Tuples, privacy: Privacy) -> Iterator[Card]:
    """A card for each feature, the most informative first, all on one scale."""
    common = common_categories(profile, privacy)
    features = defaultdict(list)
    for feature, iv, label, categories, n, bad_rate, weight, points in bins:
        if categories and not privacy.rows:
            label = named_categories(categories, common[feature], _MOST_CATEGORIES)
        figures = figure(weight, "+.2f"), figure(n, ",.0f"), figure(bad_rate, ".0%"), figure(points, ".0f")
        features[feature, iv].append(Bar(label, weight, "first" if weight >= 0 else "bad", figures))
    axis = exact_axis(weight for *_, weight, _ in bins)
    for (feature, iv), bars in features.items():
        chart = Bars(axis, ("Bin", "WOE", "Rows", "Bad", "Points"), bars)
        yield Card(f"WOE of {feature}", f"Information value {iv:.3f}. A higher WOE is safer.", chart)


def sensitivity(found: Tuples) -> Card:
    bars = [
        Bar(
            name,
            mean,
            "first" if kept else "second",
            (figure(mean, ".2f"), "yes" if kept else "no"),
            (low, high),
        )
        for name, mean, low, high, kept in found[: 2 * MOST_BARS]
    ]
    axis = exact_axis(x for _, *numbers, _ in found for x in numbers)
    note = f"How far each input moves the log odds, with its confidence interval.{_shown(bars, found)}"
    return Card("Sensitivity", note, Bars(axis, ("Input", "Importance", "Kept"), bars))


def series(title: str, note: str, points: Sequence[Sequence[float]]) -> Card:
    times, values, expected, lower, upper, flags = zip(*points, strict=True)
    y = Axis.covering("", values + expected)
    plot = Strip(Axis.of_time(times[0], times[-1]), y, width=1100, height=190)
    plot.band(zip(times, lower, upper, strict=True), "first faint", "95% band")
    plot.line(zip(times, expected, strict=True), "first thin", "forecast")
    plot.line(zip(times, values, strict=True), "ink thin", "value")
    flagged = [(time, x) for time, x, flag in zip(times, values, flags, strict=True) if flag]
    plot.dots(flagged, "bad", "flagged")
    plot.dots([(time, y.low) for time, x in flagged if x is None], "warn", "missing")
    return Card(title, note, plot, wide=True)


def _shown(bars: Collection[Bar], found: Collection[object]) -> str:
    return f" The largest {len(bars)} of {len(found)}." if len(found) > len(bars) else ""


def common_categories(profile: Tuples, privacy: Privacy) -> defaultdict[str, set[str]]:
    """The categories of each feature that may be named."""
    common = defaultdict(set)
    for feature, label, n, share in profile:
        if privacy.may_name(n, share):
            common[feature].add(label)
    return common


def named_categories(categories: Sequence[str], common: Collection[str], most: int | None = None) -> str:
    named = [each for each in categories if each in common][:most]
    if not named:
        return f"({len(categories):,} unnamed)"
    return ", ".join(named) + (f" +{more:,}" if (more := len(categories) - len(named)) else "")
