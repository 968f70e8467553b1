"""Draw `dq_peers`: a funnel plot for each measure, and a list of the entities that stand out."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence

from dq_plugin.reporting.charts import Axis, Card, Figures, Plot, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.scan_queries import Peer

_MEASURES = {
    "price": "Its amounts in {amount}, compared with its peers' in similar cases.",
    "mix": "The usual cost of its codes, compared with its peers' codes.",
    "busiest day": "The rows on its busiest day, compared with its other days.",
}
_MOST_LISTED = 12
_MOST_TICKS = 7
_CURVE_STEPS = 60


def cards(entity: str, amount: str, found: Sequence[Peer], privacy: Privacy) -> Iterator[Card]:
    """`found` has the most unusual first. The listed ones get a number, by which the plots show them."""
    flagged = [each for each in found if each.flag]
    listed = flagged[: max(_MOST_LISTED, privacy.rows)]
    numbers = {name: i for i, name in enumerate(dict.fromkeys(each.entity for each in listed), 1)}
    for measure, note in _MEASURES.items():
        if peers := [each for each in found if each.measure == measure]:
            note = f"A dot is one {entity}. {note.format(amount=amount)}"
            yield Card(f"Peers by {entity}: {measure}", note, _funnel(peers, numbers))
    if listed:
        rows = [
            [
                f"{numbers[x.entity]}. {x.entity}" if privacy.rows else f"no. {numbers[x.entity]}",
                x.measure,
                f"{x.n:,}",
                f"{x.ratio:.2f}",
                figure(x.excess, ",.0f") + " rows" * (x.measure == "busiest day"),
            ]
            for x in listed
        ]
        note = f"This is not proof of an error. Excess is the sum of {amount} above what was expected."
        note += f" The first {len(listed):,} of {len(flagged):,}." * (len(flagged) > len(listed))
        note += " Names may be personal, so they are shown only with --rows." * (not privacy.rows)
        yield Card("Unlike their peers", note, Figures((entity, "Measure", "Rows", "Ratio", "Excess"), rows))


def _funnel(peers: Sequence[Peer], numbers: Mapping[str, int]) -> Plot:
    """The limits depend on more than the rows, so they are curves only against 1 / log(high)."""
    points = [(1 / math.log2(x.high), math.log2(x.ratio)) for x in peers]
    x = Axis.covering("Precision (higher with more rows)", [0, *(at for at, _ in points)])
    # The limits must show where most of the dots are.
    reach = 1 / statistics.median(at for at, _ in points)
    heights = [-reach, reach, *(y for _, y in points)]
    low, high = math.floor(min(heights)), math.ceil(max(heights))
    every = math.ceil((high - low + 1) / _MOST_TICKS)
    ticks = {float(i): f"{2**i}" if i >= 0 else f"1/{2**-i}" for i in range(low, high + 1) if i % every == 0}
    plot = Plot(x, Axis("Observed / expected", low, high, ticks))
    plot.line([(0, 0), (x.high, 0)], "guide")
    for edge in (high, low):
        if (start := 1 / abs(edge)) < x.high:
            steps = (start * (x.high / start) ** (i / _CURVE_STEPS) for i in range(_CURVE_STEPS + 1))
            plot.line([(at, math.copysign(1 / at, edge)) for at in steps], "limit", "limits")
    plot.dots(
        [at for at, each in zip(points, peers, strict=True) if not each.flag],
        "first small",
        "the others" if any(x.flag for x in peers) else "all",
    )
    flagged = [(at, each) for at, each in zip(points, peers, strict=True) if each.flag]
    plot.dots([at for at, _ in flagged], "bad", f"{len(flagged):,} above the limit")
    for at, each in flagged:
        if each.entity in numbers:
            plot.label(at, str(numbers[each.entity]))
    return plot
