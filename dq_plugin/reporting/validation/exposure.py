"""Which rows shaped a model: by its training, by the cards that lent it bins, or by its calibration."""

from contextlib import suppress
from functools import cached_property

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.methods.fingerprint import is_unchanged


class Exposure:
    """What a model has seen of the table `source`, which has these columns.

    Attributes:
        lenders: The cards whose bins it took, each with its `name`, `version`, `table` and `where`.
        learned: SQL for whether a row is known to have shaped the model's ranking.
    """

    def __init__(self, con: DuckDBPyConnection, model: catalog.Model, source: str, columns: Columns) -> None:
        self._con, self._model, self._source, self._columns = con, model, source, columns
        self.lenders = model.figures.get("lenders", [])
        own = self._meets(model.training_filter) if model.source == source else "true"
        lent = (self._picked(x["table"], x["where"]) or "false" for x in self.lenders)
        self.learned = f"({' OR '.join([own, *lent])})"

    @cached_property
    def is_unchanged(self) -> bool | None:
        return is_unchanged(self._con, self._model)

    @cached_property
    def doubt(self) -> str | None:
        """Why it may have learned from other rows too, if it may."""
        name = self._model.name
        if self._model.source != self._source:
            return f"{name} was trained on another table"
        if self.is_unchanged is False:
            return f"the training rows of {name} have changed"
        for x in self.lenders:
            lent = f"{name} has the bins of {x['name']} version {x['version']}"
            if x["table"] != self._source:
                return f"{lent}, which was trained on another table"
            with suppress(ModelError):
                if is_unchanged(self._con, catalog.load(self._con, x["name"], x["version"])):
                    continue
            return f"{lent}, whose training rows have changed or cannot be checked"
        return None

    @property
    def calibrated(self) -> str | None:
        """SQL for whether a row set the scores' level, or None if that cannot be told.

        If none of the calibration's rows had an outcome at the time, their outcomes are still a fair test.
        """
        done = self._model.figures.get("calibration")
        return self._picked(done["table"], done["where"]) if done and done["had_outcomes"] else "false"

    def _picked(self, table: str, where: str | None) -> str | None:
        with suppress(DataError):  # A column may have gone.
            return self._meets(where) if table == self._source else None
        return None

    def _meets(self, where: str | None) -> str:
        return f"({self._columns.expression('where', where or 'true')[0]}::BOOLEAN IS true)"
