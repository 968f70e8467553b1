"""Plots of what a model learned. They come from its own views, and need none of its table's rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from dq_plugin.db.sqlfiles import query
from dq_plugin.reporting.charts import Bar, Bars, Card, exact_axis, figure
from dq_plugin.reporting.scores import MOST_BARS
from dq_plugin.reporting.sections import Section

_MOST_CATEGORIES = 3


def add_woe(section: Section) -> None:
    """A card for each feature, the most informative first, all on one scale."""
    con = section.con
    common = defaultdict(set)
    for feature, label, n, share in con.execute(f"FROM {section.named('profile')}").fetchall():
        if section.privacy.may_name(n, share):
            common[feature].add(label)
    bins = con.execute(query("reporting/woe", scorecard=section.named("scorecard"))).fetchall()
    axis = exact_axis(woe for *_, woe, _ in bins)
    features = defaultdict(list)
    for feature, iv, label, categories, n, bad_rate, woe, points in bins:
        if categories and not section.privacy.rows:
            label = _discreet(categories, common[feature])
        figures = figure(woe, "+.2f"), figure(n, ",.0f"), figure(bad_rate, ".0%"), figure(points, ".0f")
        features[feature, iv].append(Bar(label, woe, "first" if woe >= 0 else "bad", figures))
    for (feature, iv), bars in features.items():
        chart = Bars(axis, ("Bin", "WOE", "Rows", "Bad", "Points"), bars)
        section.cards.append(
            Card(f"WOE of {feature}", f"Information value {iv:.3f}. Safer is higher.", chart)
        )


def add_sensitivity(section: Section) -> None:
    found = section.con.execute(
        f"SELECT input, importance, lower, upper, kept FROM {section.named('sensitivity')} ORDER BY 2 DESC"
    ).fetchall()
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
    note = "How far each input moves the log odds, with its confidence interval."
    if len(found) > len(bars):
        note += f" The largest {len(bars)} of {len(found)}."
    section.cards.append(Card("Sensitivity", note, Bars(axis, ("Input", "Importance", "Kept"), bars)))


def _discreet(categories: Sequence[str], common: Collection[str]) -> str:
    named = [each for each in categories if each in common][:_MOST_CATEGORIES]
    if not named:
        return f"({len(categories):,} unnamed)"
    return ", ".join(named) + (f" +{more:,}" if (more := len(categories) - len(named)) else "")
