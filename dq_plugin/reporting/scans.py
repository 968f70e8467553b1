"""A section of the page for each stored scan."""

from duckdb import DuckDBPyConnection

from dq_plugin.profiling import main_amount
from dq_plugin.reporting import funnels, review_cards, scan_cards
from dq_plugin.reporting.charts import Card
from dq_plugin.reporting.parts import Part
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.queries import named_for_people
from dq_plugin.reporting.review_queries import DAYS, Tally
from dq_plugin.reporting.scan_queries import Profile, ScanQueries, Totals
from dq_plugin.scanning.registry import Subject


class ScanSection(Part):
    """What the page says of a scan. `opening` has the cards that say what is wrong, and `cards` the rest."""

    def __init__(self, con: DuckDBPyConnection, privacy: Privacy, subject: Subject) -> None:
        super().__init__(privacy)
        self.subject = subject
        self.totals: Totals | None = None
        self.opening: list[Card] = []
        self.columns: list[Profile] = []
        self._queries = ScanQueries(con, subject)
        with self._attempt("the findings"):
            self._add(self._queries)

    def _add(self, queries: ScanQueries) -> None:
        privacy = self._privacy
        self.totals = totals = queries.totals()
        self.columns = queries.profiles()
        overview = queries.overview()
        if totals.flagged:
            problems = queries.problems(privacy.rows)
            people = named_for_people(queries.con, [each.name for each in self.columns])
            self.opening.append(
                scan_cards.problems(problems, self.columns, people, self.subject.key, privacy)
            )
            self.opening.append(scan_cards.overview(overview))
        with self._attempt("the review"):
            self._add_review(totals.rows)
        with self._attempt("the peers"):
            if peers := queries.peers():
                self.cards += funnels.cards(*peers, privacy)
        usual = {}
        with self._attempt("the columns' usual ranges"):
            usual = queries.usual_ranges(self.columns)
        self.cards.append(scan_cards.profiles(self.columns, usual, overview, privacy))

    def _add_review(self, rows: int) -> None:
        queries = self._queries
        tallies = queries.tallies()
        if len(tallies) > 1:
            for state in Tally._fields[1:]:
                n = getattr(tallies[-1], state)
                self.facts[f"{'row' if n == 1 else 'rows'} {state}"] = f"{n:,}"
            note = "The rows that are flagged now or were reviewed, by the day of their last answer."
            self.cards.append(review_cards.over_time(tallies[-DAYS:], note))
        amounts = {each.name: each for each in self.columns if each.role == "amount"}
        if tallies[-1].open and (name := main_amount(queries.con, list(amounts))):
            money = queries.money(amounts[name], rows)
            if money and money.n and self._privacy.may_sum(money.n):
                self.facts[f"{name} in flagged rows that await review"] = review_cards.amount(
                    money, self._privacy
                )
