"""`dq.learn`, which teaches either a scan or a Bayes model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import SettingError
from dq_plugin.scanning.corrections import learn_from_rows
from dq_plugin.scanning.registry import find_scan
from dq_plugin.scanning.summary import Scan

if TYPE_CHECKING:
    from dq_plugin.methods.bayes import Bayes


@with_default_settings
def learn(
    con: DuckDBPyConnection,
    name: str,
    table: str,
    *,
    where: str | None = None,
    priors: str | Mapping[Any, float] | None = None,
    activate: bool = True,
) -> "Scan | Bayes":
    """Teach a scan from corrected rows, or add new cases to a Bayes model.

    A scan compares each row with the one of the same key, keeps the answers, and scans again. A Bayes model
    adds the cases' counts to its active version, and stores the sum as a new one. It takes in new diagnoses
    and values. Its numeric signs keep their intervals, and `NAME_scored` its table.

    Args:
        table: For a scan, the corrected rows. For a model, new cases with its signs and target. Cases that
            are passed twice count twice.
        where: An SQL condition that picks among them.
        priors: New priors for a Bayes model. A model with explicit priors needs them for a new diagnosis.
        activate: Whether a model's functions and views switch to the new version.
    """
    require_writable(ensure_enabled(con))
    is_bayes = any(
        x.name.lower() == name.lower() and x.kind == "diagnosis" for x in catalog.active_models(con)
    )
    if not is_bayes and (subject := find_scan(con, name)):
        if priors is not None or not activate:
            raise SettingError(f'"{name}" is a scan, which has no priors and no versions.')
        return learn_from_rows(con, subject, table, where)
    from dq_plugin.methods.bayes.learning import add_cases

    return add_cases(con, name, table, where, priors, activate=activate)
