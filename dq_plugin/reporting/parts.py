"""A part of the page, which holds what could be drawn and says what could not."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from dq_plugin.db.errors import DqError
from dq_plugin.reporting.charts import Card
from dq_plugin.reporting.privacy import Privacy


class Part:
    """`facts` are headline figures by their labels. `problems` say what could not be drawn, and why."""

    def __init__(self, privacy: Privacy) -> None:
        self.facts: dict[str, str] = {}
        self.cards: list[Card] = []
        self.problems: list[str] = []
        self._privacy = privacy

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        """A table or column that has gone costs one part of the page, not the page."""
        try:
            yield
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException, DqError) as error:
            self.problems.append(f"Cannot show {what}. {self._privacy.message(str(error))}")
