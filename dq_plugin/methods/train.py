"""`dq.train`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import SettingError
from dq_plugin.methods.base import Method
from dq_plugin.training.prepare import Request

AnyMethod = TypeVar("AnyMethod", bound=Method)


@with_default_settings
def train(
    con: DuckDBPyConnection,
    name: str,
    method: AnyMethod,
    table: str,
    *,
    target: str | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    where: str | None = None,
    weight: str | None = None,
    activate: bool = True,
    progress: Callable[[str], None] = lambda step: None,
) -> AnyMethod:
    """Fit a method on a table, store it as a new version of a model, and return it fitted.

    Args:
        name: The model's name, which its SQL functions and views start with.
        method: Such as `dq.Scorecard()`. Afterwards its `summary_` says what was used and left out.
        table: A table or view. `NAME_scored` covers all of it.
        target: A column or an SQL expression, true for the bad outcome. NULL means unknown.
        features: The columns to learn from. By default, all but identifiers, personal columns, dates,
            free text, constants and those that the other arguments use.
        exclude: Columns to leave out.
        categorical: Columns that hold codes, beyond those that `dq_profile` recognises.
        where: An SQL condition that picks the training rows.
        weight: A column or an SQL expression for sample weights.
        activate: Whether the model's functions and views switch to this version.
        progress: Is called with a few words at each step.
    """
    if not isinstance(method, Method):
        raise SettingError(
            f"method must be one of the plugin's, such as dq.Scorecard(), not {method!r}. "
            "For a fitted scikit-learn model, use dq.register."
        )
    method._check_settings()
    name = catalog.check_name(ensure_enabled(con), name)
    request = Request(table, target, features, exclude, categorical, where, weight, progress)
    method._train(con, name, request, activate=activate)
    return method
