"""A section of the page for each active model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

import duckdb

from dq_plugin.catalog import Model
from dq_plugin.db.errors import DqError
from dq_plugin.db.quoting import identifier
from dq_plugin.reporting.charts import Card, Table
from dq_plugin.reporting.privacy import Privacy


@dataclass
class Section:
    """What the page says of a model, and the means to find it out.

    Attributes:
        facts: Headline figures, by their labels.
        drifted: Whether any input or the score has a PSI past the limit.
        problems: What could not be drawn, and why.
    """

    con: duckdb.DuckDBPyConnection
    privacy: Privacy
    model: Model
    trained_at: datetime
    facts: dict[str, str] = field(default_factory=dict)
    cards: list[Card] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    drifted: bool = False

    def named(self, suffix: str) -> str:
        """One of the model's views or functions."""
        return identifier(f"{self.model.name}_{suffix}")

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A table or column that has gone since training costs one part of the page, not the page."""
        try:
            yield
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException, DqError) as error:
            self.problems.append(f"Cannot show {what}. {self.privacy.message(str(error))}")

    def add_records(self, title: str, select: str) -> None:
        """The first rows of a query, if rows were asked for."""
        if self.privacy.rows:
            found = self.con.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({select} LIMIT {self.privacy.rows:d})")
            self.cards.append(Card(title, "", Table(found.columns, found.fetchall()), wide=True))
