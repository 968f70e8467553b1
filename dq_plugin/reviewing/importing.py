"""Store the verdicts of a file, and let each scan learn from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.auditing import history
from dq_plugin.auditing.review import read_verdicts, store_verdicts
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted, printable
from dq_plugin.loading import Options
from dq_plugin.reviewing import answers, failures
from dq_plugin.reviewing.deliveries import Deliveries
from dq_plugin.reviewing.reading import read_workbook
from dq_plugin.reviewing.review import read_review
from dq_plugin.scanning.corrections import rescan
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.summary import Scan, summarise

_PRINTED = 5
"""So many of the rules whose findings changed most are named."""


@dataclass(frozen=True)
class Learned:
    """A scan's new answers, and what it found before and after. `corrected` counts among `wrong`."""

    right: int
    wrong: int
    corrected: int
    before: Scan
    after: Scan

    def __str__(self) -> str:
        new, found = (
            counted(self.right + self.wrong, "new answer"),
            counted(self.after.findings, "likely error"),
        )
        return "\n".join(
            [
                f'The scan "{self.after.name}" learned from {new}: {self.right:,} found right and '
                f"{self.wrong:,} found wrong, with {counted(self.corrected, 'correction')}.",
                f"It now finds {found}, and found {self.before.findings:,} before.",
                *self._changes(),
            ]
        )

    def _changes(self) -> Iterator[str]:
        old, new = (
            Counter({x.rule: x.findings for x in scan.problems}) for scan in (self.before, self.after)
        )
        sentences = {x.rule: x.sentence for x in [*self.before.problems, *self.after.problems]}
        changed = sorted((x for x in sentences if old[x] != new[x]), key=lambda x: -abs(new[x] - old[x]))
        for rule in changed[:_PRINTED]:
            yield f"  {old[rule]:,} -> {new[rule]:,}  {printable(sentences[rule])}."
        if rest := changed[_PRINTED:]:
            yield f"  And {counted(len(rest), 'other rule')} changed."


@dataclass(frozen=True)
class Imported:
    """How many verdicts of each kind a file held, notes on them, and what scans learned."""

    cleared: int
    confirmed: int
    notes: list[str]
    checked: int = 0
    learned: list[Learned] = field(default_factory=list)

    def __str__(self) -> str:
        total = counted(self.cleared + self.confirmed + self.checked, "verdict")
        checked = f", {self.checked:,} checked" if self.checked else ""
        first = f"Imported {total}: {self.cleared:,} cleared, {self.confirmed:,} confirmed{checked}."
        return "\n".join([first, *map(printable, self.notes), *map(str, self.learned)])


@with_default_settings
def import_verdicts(
    con: DuckDBPyConnection,
    file: str | Path,
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    run: int | None = None,
) -> Imported:
    """Store the verdicts in a CSV or .xlsx file, in one transaction. New verdicts replace old ones.

    Importing an old verdict again does not undo a newer one.

    Rows with no verdict are skipped. From a workbook that `export_failures` wrote, every sheet is read, or
    only `sheet`. Each scan that gets new answers is run again.

    Any other file has the columns `check_name`, `key` and `verdict`, and may have `reviewer` and `note`. Its
    `dq_row`, from `export_failures`, says which failing row a verdict is for. Without that, it is for the
    rows of its key in `run`, by default the last run before the file was saved that had the key. The other
    keyword arguments are those of `load`.
    """
    path = Path(file)
    require_writable(ensure_enabled(con))
    options = Options(encoding, sheet, separator, header, footer)
    workbook = read_workbook(path, sheet)
    with history.WRITING, transaction(con):
        deliveries = Deliveries(con, path)
        if workbook is None:
            given, notes = read_verdicts(con, path, options)
            counts = Counter(each.verdict for each in given)
            notes += store_verdicts(con, path, failures.current(con, given, deliveries), run)
            deliveries.store()
            return Imported(counts["cleared"], counts["confirmed"], notes + deliveries.notes())
        rows, notes = workbook
        review = read_review(con, rows, deliveries)
        notes += review.skipped.notes() + deliveries.notes()
        deliveries.store()
        if review.verdicts:
            notes += store_verdicts(con, path, review.verdicts, None)
        learned = [_teach(con, *each) for each in review.answers]
    counts = review.counts
    if review.answered and not learned:
        notes.append("These answers were known already, so no scan was run again.")
    return Imported(counts["cleared"], counts["confirmed"], notes, counts["checked"], learned)


def _teach(con: DuckDBPyConnection, subject: Subject, said: Sequence[answers.Said]) -> Learned:
    before = summarise(con, subject)
    answers.record(con, subject, said)
    wrong, corrected = sum(x.wrong for x in said), sum(x.corrected is not None for x in said)
    right = sum(not x.wrong and x.basis != answers.Basis.WITHDRAWN for x in said)
    return Learned(right, wrong, corrected, before, rescan(con, subject))
