"""Watch metrics over time.

Rows go on a `grid`, by a `plan` for each series. `windows` of earlier points feed the ONNX graph that
`detectors` writes, and `judge` holds its outputs against the learned `limits`. `incremental` does that for a
table's unsettled rows, and `store` keeps the results. Only `learning` needs JAX.
"""

from typing import TYPE_CHECKING, Any

from dq_plugin.monitoring.refreshing import Refreshed, refresh, refresh_all

if TYPE_CHECKING:
    from dq_plugin.monitoring.estimator import Monitor

__all__ = ["Monitor", "Refreshed", "refresh", "refresh_all"]


def __getattr__(name: str) -> Any:
    # On first use, so that a scheduled refresh does not wait for scikit-learn to load.
    if name != "Monitor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dq_plugin.monitoring.estimator import Monitor

    return Monitor
