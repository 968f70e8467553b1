"""Take one series from its last saved state through its new points."""

import zlib
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.grid import Points
from dq_plugin.monitoring.published.alerts import SIGNALS
from dq_plugin.monitoring.published.band import BAND
from dq_plugin.monitoring.published.judge import MEMORY, Forecasts, Judged, Strictness, judge
from dq_plugin.monitoring.published.limits import TAIL, calibrate
from dq_plugin.monitoring.published.plan import Plan
from dq_plugin.monitoring.published.windows import Windows, cut_windows
from dq_plugin.runtime.sessions import Session

_CHUNK = 32_768
_BATCH = 128
_INPUTS = ("history", "around", "context")
_RECORD = np.dtype([("memory", MEMORY), ("band", BAND), ("tails", TAIL, SIGNALS)])

STATE_VERSION = b"dq-state 2\n"
"""Begins a stored state. Any change to its layout or meaning takes a new number.

A state of another version is never read: its series is judged again from its rows.
"""


@dataclass
class State:
    """All that later verdicts need to know of the points up to `slot`. Its size has a bound.

    Attributes:
        history: The last steps' transformed values, with gaps filled.
        misses: The LSTM's error at each of them.
    """

    slot: int | None = None
    history: Floats = field(default_factory=lambda: np.empty(0))
    misses: Floats = field(default_factory=lambda: np.empty(0))
    record: NDArray[Any] = field(default_factory=lambda: np.zeros(1, _RECORD))

    def to_bytes(self) -> bytes:
        """The version, then plain little-endian numbers."""
        steps = np.concatenate([self.history, self.misses]).astype("<f8")
        return STATE_VERSION + zlib.compress(self.record.tobytes() + steps.tobytes(), 1)

    @classmethod
    def from_bytes(cls, slot: int, blob: bytes) -> Self:
        raw = zlib.decompress(blob.removeprefix(STATE_VERSION))
        history, misses = np.frombuffer(raw, "<f8", offset=_RECORD.itemsize).reshape(2, -1)
        return cls(slot, history, misses, np.frombuffer(raw, _RECORD, 1))


def advance(
    session: Session, plan: Plan, state: State, points: Points, strictness: Strictness
) -> tuple[State, Floats, Judged]:
    """The state after some later points, and each point's usual level and judgement."""
    parts = []
    for run in plan.runs(points):
        for first in range(0, len(run.slots), _CHUNK):
            state, *part = _advance(session, plan, state, run.part(slice(first, first + _CHUNK)), strictness)
            parts.append(part)
    usual, judged = zip(*parts, strict=True)
    return state, np.concatenate(usual), Judged(*map(np.concatenate, zip(*judged, strict=True)))


def run_graph(session: Session, windows: Windows) -> list[Floats]:
    """The graph's outputs. Every batch has one size, as the rounding of a product can depend on it."""
    count = len(windows.level)
    padded = {name: np.pad(getattr(windows, name), ((0, -count % _BATCH), (0, 0))) for name in _INPUTS}
    batches = [
        session.run(None, {name: rows[first : first + _BATCH] for name, rows in padded.items()})
        for first in range(0, count, _BATCH)
    ]
    return [np.concatenate(output)[:count, 0] for output in zip(*batches, strict=True)]


def _advance(
    session: Session, plan: Plan, state: State, points: Points, strictness: Strictness
) -> tuple[State, Floats, Judged]:
    rhythm = plan.rhythm
    if state.slot is None or points.slots[0] - state.slot > rhythm.reach:
        state = State(record=state.record)
    first = points.slots[0] if state.slot is None else state.slot + 1 - len(state.history)
    x, clock, places = plan.lay_out(points, state.history, first)
    windows = cut_windows(x, clock, places, rhythm, plan.scale)
    lstm, gru, *distances = run_graph(session, windows)
    stretched = plan.restore(windows.level) * (1 + plan.stretch(points.slots))
    forecasts = Forecasts(
        places,
        x[places],
        windows.level + windows.unit * lstm,
        windows.level + windows.unit * gru,
        windows.usual,
        np.column_stack(distances),
        plan.other_levels(x, clock, places) - windows.level,
        np.abs(plan.transform(stretched) - plan.transform(plan.restore(windows.level))),
    )
    record, misses = state.record.copy(), np.pad(state.misses, (0, len(x) - len(state.misses)))
    memory, band, tails = record["memory"][0], record["band"][0], record["tails"][0]
    judged = judge(memory, band, tails, misses, clock, rhythm, calibrate(plan.day), strictness, forecasts)
    after = State(int(points.slots[-1]), x[-rhythm.reach :], misses[-rhythm.reach :], record)
    return after, windows.usual, judged
