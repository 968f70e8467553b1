"""Learn one graph for all the series of a table."""

from collections.abc import Iterator, Sequence

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.grid import Points
from dq_plugin.monitoring.published import detectors, networks
from dq_plugin.monitoring.published.plan import Plan
from dq_plugin.monitoring.published.windows import SPANS, STEPS, Windows, cut_windows

SAMPLE_POINTS = 40_000


def learn_graph(series: Sequence[tuple[Plan, Points]], seed: int) -> bytes:
    """Windows are levelled and scaled, so series of any size and step can teach the same networks."""
    rng = np.random.default_rng(seed)
    share = max(SAMPLE_POINTS // len(series), 1)
    drawn, values = zip(*(part for each in series for part in _sample(*each, share, rng)), strict=True)
    windows = Windows(*map(np.concatenate, zip(*drawn, strict=True)))
    change = np.concatenate(values) - windows.level
    targets = np.divide(change, windows.unit, out=np.zeros_like(change), where=windows.unit > 0)
    # Beyond this the loss has a constant slope anyway, and float32 could overflow.
    targets = np.clip(targets, -100, 100).astype(np.float32)
    lstm = networks.train("LSTM", windows.history.reshape(len(targets), STEPS, -1), targets, seed)
    gru = networks.train("GRU", windows.around.reshape(len(targets), SPANS, -1), targets, seed)
    return detectors.write_graph(lstm, gru, detectors.references(windows.context, seed), seed)


def _sample(
    plan: Plan, points: Points, count: int, rng: np.random.Generator
) -> Iterator[tuple[Windows, Floats]]:
    """About `count` of a series' windows, and the values that they lead to."""
    for run in plan.runs(points):
        x, clock, places = plan.lay_out(run, np.empty(0), run.slots[0])
        ready = places[places >= min(plan.rhythm.warm_up, places[-1])]
        size = min(len(ready), -(-count * len(places) // len(points.slots)))
        chosen = np.sort(rng.choice(ready, size, replace=False))
        yield cut_windows(x, clock, chosen, plan.rhythm, plan.scale), x[chosen]
