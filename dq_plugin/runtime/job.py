"""Score a graph's first batches directly, and prepare its `Runner` only once that pays.

The change can fall within a query, so the two must agree in every bit, or equal rows would no longer tie.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq_plugin.runtime.batches import Batch
    from dq_plugin.runtime.direct import Direct
    from dq_plugin.runtime.runner import Runner

DIRECT_SECONDS = 0.2
"""The processor time after which a `Runner` takes over. Preparing one takes from a fifth of that, if its
libraries are loaded already, to five times as much."""

_FEW_ROWS = 8
"""A `Runner` is no quicker on a batch of so few, so they do not count."""


class Job:
    """Some outputs of a graph. Nothing is parsed or loaded before the first call. Threads can share it."""

    def __init__(self, graph: bytes, outputs: Sequence[str], *, kernels: bool) -> None:
        self._graph, self._outputs, self._kernels = graph, outputs, kernels
        self._direct: Direct | None = None
        self._runner: Runner | None = None
        self._seconds = 0.0
        self._lock = threading.Lock()

    def __call__(self, batch: Batch) -> Any:
        run = self._choose()
        start = time.thread_time()
        results = run(batch)
        if batch.rows > _FEW_ROWS:
            self._seconds += time.thread_time() - start
        return results

    def _choose(self) -> Direct | Runner:
        with self._lock:
            if self._runner is None and self._seconds < DIRECT_SECONDS:
                from dq_plugin.runtime.direct import Direct

                self._direct = self._direct or Direct(self._graph, self._outputs)
                if self._direct.is_complete:
                    return self._direct
            if self._runner is None:
                import onnx

                from dq_plugin.graph.appendix import rejoined
                from dq_plugin.runtime.runner import Runner

                self._direct = None
                model = rejoined(onnx.load_from_string(self._graph))
                self._runner = Runner(model, self._outputs, kernels=self._kernels)
            return self._runner
