"""The manager's view of the checks."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from dq_plugin.reporting import review_cards
from dq_plugin.reporting.parts import Part
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.review_queries import ReviewQueries, Tally


class Review(Part):
    """It has no cards if no check has had a failing row."""

    def __init__(self, con: DuckDBPyConnection, privacy: Privacy, checks: Sequence[str]) -> None:
        super().__init__(privacy)
        if checks:
            with self._attempt("the review"):
                self._add(ReviewQueries(con, checks))

    def _add(self, queries: ReviewQueries) -> None:
        tallies = queries.tallies()
        totals = []
        for day in sorted({x.day for days in tallies.values() for x in days if x.day}):
            counts = [x[1:] for days in tallies.values() for x in days if x.day == day]
            totals.append(Tally(day, *map(sum, zip(*counts, strict=True))))
        if not any(any(each[1:]) for each in totals):
            return
        self.facts = {name.capitalize(): f"{getattr(totals[-1], name):,}" for name in Tally._fields[1:]}
        if len(totals) > 1:
            note = "At the end of each day with an audit or a verdict. A row counts once for each check."
            self.cards.append(review_cards.over_time(totals, note))
        if latest := {check: days[-1] for check, days in tallies.items() if any(days[-1][1:])}:
            money = {check: queries.money(check) for check in latest}
            self.cards.append(review_cards.by_check(latest, money, self._privacy))
