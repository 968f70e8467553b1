"""Find bad records and check scoring models inside DuckDB.

Each public name loads on first use, so that a program pays only for the libraries that it needs.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# onnxruntime reports usage to its makers unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from dq_plugin.auditing import audit, prune
    from dq_plugin.catalog import activate, uninstall
    from dq_plugin.catalog.connection import connect, enable
    from dq_plugin.catalog.exporting import export
    from dq_plugin.catalog.sqlalchemy_engine import create_engine
    from dq_plugin.db.errors import DqError
    from dq_plugin.decisions import score
    from dq_plugin.ingesting import ingest, release, withdraw
    from dq_plugin.loading import load
    from dq_plugin.methods.anomalies import Cade, ForestNet, Isolation, Mismatch
    from dq_plugin.methods.bayes import Bayes
    from dq_plugin.methods.calibration import calibrate
    from dq_plugin.methods.registered import register
    from dq_plugin.methods.scorecard import Scorecard
    from dq_plugin.methods.train import train
    from dq_plugin.monitoring.estimator import Monitor
    from dq_plugin.monitoring.refreshing import refresh
    from dq_plugin.monitoring.watching.api import accept, unwatch, watch
    from dq_plugin.publishing import publish
    from dq_plugin.reporting import report
    from dq_plugin.reporting.file_scan import scan_file
    from dq_plugin.reviewing import export_failures, import_verdicts
    from dq_plugin.scanning import scan
    from dq_plugin.scanning.learning import learn

_MODULES = {
    "auditing": ("audit", "prune"),
    "catalog": ("activate", "uninstall"),
    "catalog.connection": ("connect", "enable"),
    "catalog.exporting": ("export",),
    "catalog.sqlalchemy_engine": ("create_engine",),
    "db.errors": ("DqError",),
    "decisions": ("score",),
    "ingesting": ("ingest", "release", "withdraw"),
    "loading": ("load",),
    "methods.anomalies": ("Cade", "ForestNet", "Isolation", "Mismatch"),
    "methods.bayes": ("Bayes",),
    "methods.calibration": ("calibrate",),
    "methods.registered": ("register",),
    "methods.scorecard": ("Scorecard",),
    "methods.train": ("train",),
    "monitoring.estimator": ("Monitor",),
    "monitoring.refreshing": ("refresh",),
    "monitoring.watching.api": ("accept", "unwatch", "watch"),
    "publishing": ("publish",),
    "reporting": ("report",),
    "reporting.file_scan": ("scan_file",),
    "reviewing": ("export_failures", "import_verdicts"),
    "scanning": ("scan",),
    "scanning.learning": ("learn",),
}

__all__ = [
    "Bayes",
    "Cade",
    "DqError",
    "ForestNet",
    "Isolation",
    "Mismatch",
    "Monitor",
    "Scorecard",
    "accept",
    "activate",
    "audit",
    "calibrate",
    "connect",
    "create_engine",
    "enable",
    "export",
    "export_failures",
    "import_verdicts",
    "ingest",
    "learn",
    "load",
    "prune",
    "publish",
    "refresh",
    "register",
    "release",
    "report",
    "scan",
    "scan_file",
    "score",
    "train",
    "uninstall",
    "unwatch",
    "watch",
    "withdraw",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
