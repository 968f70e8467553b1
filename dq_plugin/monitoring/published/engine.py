"""The published method, in the place of the default `Engine`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import onnx

from dq_plugin.db.errors import SettingError
from dq_plugin.monitoring.calendars import DAY
from dq_plugin.monitoring.grid import Grid, Points
from dq_plugin.monitoring.published.plan import Plan, learn_plan
from dq_plugin.monitoring.published.scoring import Scoring
from dq_plugin.monitoring.published.series import STATE_VERSION, State, advance
from dq_plugin.runtime.sessions import Session


class Engine:
    """`graph` is the ONNX file with the networks and detectors, which `learn` writes."""

    plan = Plan
    fewest_points = 14
    longest_step = DAY
    state_version = STATE_VERSION

    def __init__(self, settings: Mapping[str, Any], graph: bytes = b"") -> None:
        self.settings, self.graph = settings, graph

    def learn(self, series: Sequence[tuple[Grid, Points]]) -> list[Plan]:
        if self.settings["holidays"]:
            raise SettingError(
                "The published method knows no holidays. Leave out forecast, combine, votes and rule."
            )
        if not (find_spec("jax") and find_spec("optax")):
            raise SettingError("The LSTM and the vote need JAX and optax: pip install 'dq-plugin[monitor]'")
        from dq_plugin.monitoring.published.learning import learn_graph

        planned = [(learn_plan(grid, points), points) for grid, points in series]
        self.graph = learn_graph(planned, int(self.settings["random_state"]))
        return [plan for plan, _ in planned]

    def advance(
        self, plan: Plan, slot: int | None, state: bytes | None, points: Points, _is_cleared: Any
    ) -> tuple[bytes, dict[str, Any]]:
        before = State() if slot is None or state is None else State.from_bytes(slot, state)
        scoring = Scoring.of(self.settings)
        after, usual, judged = advance(self._session, plan, before, points, scoring.strictness)
        return after.to_bytes(), scoring.verdicts(plan, points.values, usual, judged)

    @cached_property
    def _session(self) -> Session:
        return Session(onnx.load_from_string(self.graph))
