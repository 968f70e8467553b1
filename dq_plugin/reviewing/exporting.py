"""Choose what reviewers get, and write it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.auditing.review import pick_checks, write_csv
from dq_plugin.catalog import objects
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.files import new_file
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted
from dq_plugin.reviewing import failures
from dq_plugin.reviewing.cells import MAX_LENGTH
from dq_plugin.reviewing.deliveries import Deliveries
from dq_plugin.reviewing.findings import Scanned, findings_sheet, questions_sheet
from dq_plugin.reviewing.reading import read_workbook
from dq_plugin.reviewing.review import read_review
from dq_plugin.reviewing.xlsx import Row, Sheet, write_workbook
from dq_plugin.scanning.answers import stored
from dq_plugin.scanning.registry import load_scan, stored_scans
from dq_plugin.training import settings

QUESTIONS = 20
"""What one reviewer can check cell by cell in a sitting."""
MAX_ROWS, MAX_CELLS = 100_000, 5_000_000
"""Above these, a workbook takes minutes to open and to read back."""
_MAX_COLUMNS = 16_384
"""Excel's limit."""
_ALLOWED = {
    "separator": settings.Allowed('"," or ";"', settings.one_of(",", ";").holds),
    "questions": settings.NONE | settings.whole(0, MAX_ROWS),
    "limit": settings.NONE | settings.whole(1, MAX_ROWS),
}
_NOUNS = {"findings": "finding", "questions": "question", "failures": "failing row"}


@dataclass(frozen=True)
class Exported:
    """`counts` has the rows of each kind of sheet."""

    path: Path
    counts: Counter[str]
    notes: list[str]

    def __str__(self) -> str:
        *others, last = [counted(n, _NOUNS[kind]) for kind, n in self.counts.items()] or ["0 rows"]
        lines = [f"Wrote {', '.join(others)}{' and ' * bool(others)}{last} to {self.path}.", *self.notes]
        if self.counts.total():
            step = "Write cleared or confirmed in" if self.path.suffix.lower() == ".csv" else "Fill in"
            lines.append(f"{step} the column verdict, then import it with dq verdicts.")
        return "\n".join(lines)


@with_default_settings
def export_failures(
    con: DuckDBPyConnection,
    file: str | Path,
    *,
    run: int | None = None,
    only: str | Sequence[str] = (),
    scan: str | Sequence[str] = (),
    questions: int | None = None,
    limit: int | None = None,
    separator: str = ",",
    replace: bool = False,
) -> int:
    """Write rows for reviewers, with a column for their verdicts. Returns the row count.

    An .xlsx workbook has a sheet for each check's failing rows, and for each scan's flagged findings and its
    questions. It covers every scan and the latest audit, unless `run`, `only` or `scan` selects less. A CSV
    file has failing rows only.

    Args:
        run: An audit's `run_id`. The default is the latest.
        only: The checks to write.
        scan: The scans to write.
        questions: How many of each scan's questions to write. The default is 20.
        limit: The maximum number of rows on each sheet.
        separator: For CSV, "," or ";", whichever the reviewers' spreadsheet expects.
        replace: Replace an existing file. A workbook with verdicts that were not imported is never replaced,
            but a CSV file is.
    """
    only, scan = ([each] if isinstance(each, str) else each for each in (only, scan))
    return export_review(
        con, Path(file), run, only, scan, questions, limit, separator, replace
    ).counts.total()


@with_default_settings
def export_review(
    con: DuckDBPyConnection,
    path: Path,
    run: int | None,
    only: Sequence[str],
    scans: Sequence[str],
    questions: int | None,
    limit: int | None,
    separator: str,
    overwrite: bool,
) -> Exported:
    """`export_failures`, with what the command prints."""
    settings.check({"separator": separator, "questions": questions, "limit": limit}, _ALLOWED, "--")
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise SettingError(f"{path} must end in .xlsx for a workbook, or in .csv.")
    if path.expanduser().exists() and not overwrite:
        raise SettingError(f"{path} exists, and may hold verdicts. Pick another name, or add --replace.")
    has_scans, has_audit = bool(stored_scans(ensure_enabled(con))), _has_audit(con)
    if path.suffix.lower() == ".csv":
        if scans or questions is not None or limit is not None:
            raise SettingError(
                "--scan, --questions and --limit are for a workbook. Name a file that ends in .xlsx."
            )
        if has_scans and not has_audit:
            raise DataError(
                "The database holds no audit yet. For a scan's findings, name a file that ends in .xlsx."
            )
        return Exported(
            path, Counter(failures=write_csv(con, path, *pick_checks(con, run, only), separator)), []
        )
    if not (has_scans or has_audit):
        raise DataError("The database holds no scan and no audit yet. Run dq scan or dq audit first.")
    picks_audit, most = bool(only) or run is not None, int(limit or MAX_ROWS + 1)
    sheets: list[Sheet] = []
    notes: list[str] = []
    with transaction(con), new_file(con, path) as new:
        _protect(con, path)
        if scans or questions is not None or not picks_audit:
            for table in _tables(con, scans, notes):
                asked = min(QUESTIONS if questions is None else int(questions), most)
                sheets += [findings_sheet(table, most, notes), questions_sheet(table, asked)]
        if picks_audit or (has_audit and not scans):
            run_id, checks = pick_checks(con, run, only)
            sheets += [failures.failures_sheet(con, run_id, check, most) for check in checks]
        sheets = [replace(each, rows=_stampable(each)) for each in sheets if each.size]
        _check_size(sheets)
        counts: Counter[str] = Counter()
        for sheet, rows in zip(sheets, write_workbook(new, sheets), strict=True):
            counts[sheet.origin.kind] += rows
    return Exported(path, counts, notes)


def _has_audit(con: DuckDBPyConnection) -> bool:
    return "dq_runs" in objects.own_relations(con) and bool(value(con, "SELECT count(*) FROM dq_runs"))


def _tables(con: DuckDBPyConnection, names: Sequence[str], notes: list[str]) -> Iterator[Scanned]:
    """A scan whose table has gone is an error if it was named, and is otherwise left out."""
    picked = {each.name: each for each in [load_scan(con, name) for name in names] or stored_scans(con)}
    for name, subject in picked.items():
        try:
            if not (table := Scanned(con, subject)).is_whole:
                raise DataError(f"{subject.source} has lost a column since its scan. Scan it again.")
        except DataError as error:
            if names:
                raise
            notes.append(f'Left out the scan "{name}". {error}')
        else:
            yield table


def _check_size(sheets: Sequence[Sheet]) -> None:
    rows, cells = sum(x.size for x in sheets), sum(x.size * (len(x.origin.headings) + 1) for x in sheets)
    if rows > MAX_ROWS or cells > MAX_CELLS:
        raise DataError(
            f"A workbook takes up to {MAX_ROWS:,} rows and {MAX_CELLS:,} cells, and there are more. "
            "Take each sheet's first rows with --limit, or pick with --only or --scan."
        )
    for each in sheets:
        if len(each.origin.headings) >= _MAX_COLUMNS:
            raise DataError(
                f'"{each.title}" has more than the {_MAX_COLUMNS:,} columns of a sheet. Select fewer.'
            )


def _stampable(sheet: Sheet) -> Iterator[Row]:
    for row in sheet.rows:
        # Packing makes a character at most 16 times as long.
        if 32 * len(row.stamp.key or "") > MAX_LENGTH and len(str(row.stamp)) > MAX_LENGTH:
            raise DataError(
                f'A key of "{sheet.origin.name}" is too long for a cell. Use another column as the key.'
            )
        yield row


def _protect(con: DuckDBPyConnection, path: Path) -> None:
    """Refuse to replace a workbook, unless the database has all that reviewers have put in it."""
    if not (path.expanduser().exists() and path.expanduser().stat().st_size):
        return
    remedy = "pick another name, or delete the file."
    try:
        if (workbook := read_workbook(path)) is None:
            raise DataError("It is no workbook from dq failures.")
        review = read_review(con, workbook[0], Deliveries(con, path))
    except DataError as error:
        raise SettingError(
            f"{path} may hold verdicts, but cannot be read. {error}\nFix it, {remedy}"
        ) from None
    unread = {str(each.row) for _, said in review.answers for each in said}
    unread |= {f"{x.check} {x.row_id}" for x in failures.unstored(con, review.verdicts)}
    unread |= set(map(str, [*review.skipped.undecided, *review.skipped.keyless]))
    # A row that was mended after its verdict was imported holds nothing new.
    answered = {
        (subject.name, each.key)
        for subject in stored_scans(con)
        if review.skipped.changed
        for each in stored(con, subject)
    }
    unread |= {str(x) for x in review.skipped.changed if (x.origin.name, x.stamp.key) not in answered}
    if unread:
        raise SettingError(
            f"{path} holds verdicts or edits in {counted(len(unread), 'row')} that the database "
            f"does not have. Import it with dq verdicts, {remedy}"
        )
