"""Find the stamped rows of a workbook, wherever reviewers have moved them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from openpyxl.utils import get_column_letter

from dq_plugin.db.errors import DataError
from dq_plugin.db.wording import counted, listed
from dq_plugin.loading.sources import opened
from dq_plugin.loading.workbook import pick_sheets, sheet_rows, workbook_reader
from dq_plugin.reviewing.cells import Cell, is_unchanged, key_cell, plain
from dq_plugin.reviewing.stamps import ORIGINS_SHEET, STAMP, Origin, Stamp, folded, unpack
from dq_plugin.reviewing.xlsx import VERDICT

_AS_WRITTEN = "Leave it as dq failures wrote it, and sort only whole rows."


@dataclass(frozen=True)
class Returned:
    """A row as it came back. `places` has the column of each of its origin's headings, if that is left."""

    sheet: str
    number: int
    origin: Origin
    stamp: Stamp
    places: Sequence[int | None]
    texts: Sequence[str]

    def __str__(self) -> str:
        return f'row {self.number} of "{self.sheet}"'

    def read(self, position: int) -> str | None:
        """The cell under one of the origin's headings, as `sheet_rows` gives it."""
        place = self.places[position]
        return None if place is None else self.texts[place] if place < len(self.texts) else ""

    def address(self, position: int) -> str:
        return (
            f'Cell {get_column_letter((self.places[position] or 0) + 1)}{self.number} of sheet "{self.sheet}"'
        )

    def edits(self, written: Iterable[tuple[int, Cell]]) -> Iterator[tuple[int, Cell, str]]:
        """Those of the written cells that now hold something else, with what they hold."""
        for position, cell in written:
            if (read := self.read(position)) is not None and not is_unchanged(cell, read):
                yield position, cell, read

    def verdict(self, allowed: Sequence[str]) -> str | None:
        given = plain(self.read(VERDICT) or "")
        if given and given.lower() not in allowed:
            raise DataError(
                f"{self.address(VERDICT)} has the verdict {given!r}. "
                f"Write {' or '.join(allowed)}, or nothing."
            )
        if given:
            self.require(0, key_cell(self.stamp.key))
        return given.lower() or None

    def require(self, position: int, cell: Cell) -> None:
        """Refuse a row that a sort has parted from its stamp."""
        if any(self.edits([(position, cell)])):
            raise self.parted(position)

    def parted(self, position: int) -> DataError:
        return DataError(f"{self.address(position)} does not belong with the row's {STAMP}. {_AS_WRITTEN}")


@dataclass
class Skipped:
    """The rows that reviewers have worked on, and that cannot be taken."""

    changed: list[Returned] = field(default_factory=list)
    keyless: list[Returned] = field(default_factory=list)
    undecided: list[Returned] = field(default_factory=list)

    def notes(self) -> list[str]:
        reasons = [
            (self.changed, "changed in the database since the export", "Export such rows again."),
            (self.keyless, "had no key", "A verdict cannot be stored without one."),
            (self.undecided, "had edits but no verdict", "Give them one, and import the file again."),
        ]
        return [
            f"Skipped {counted(len(rows), 'row')} that {why}: {listed(map(str, rows), 3)}. {remedy}"
            for rows, why, remedy in reasons
            if rows
        ]


def read_workbook(path: Path, only: str | None = None) -> tuple[list[Returned], list[str]] | None:
    """The rows of every sheet, or `only` of one, and notes. None if `dq failures` wrote no such workbook."""
    # A pipe can be read only once.
    if not path.expanduser().is_file():
        return None
    with opened(path.expanduser()) as source:
        if source.format != "workbook":
            return None
        with workbook_reader(source) as reader:
            if ORIGINS_SHEET not in reader.wb.sheetnames:
                return None
            packed = ("".join(row) for row in sheet_rows(reader, reader.wb[ORIGINS_SHEET], path))
            origins = {x.id: x for x in (Origin(*each) for each in map(unpack, packed) if each)}
            rows: list[Returned] = []
            notes: list[str] = []
            for sheet in reader.wb.worksheets if only is None else pick_sheets(reader.wb, path, only):
                if sheet.title != ORIGINS_SHEET:
                    rows += _stamped(sheet.title, sheet_rows(reader, sheet, path), origins, notes)
    return rows, notes


def _stamped(
    title: str, rows: Iterable[list[str]], origins: dict[int, Origin], notes: list[str]
) -> Iterator[Returned]:
    # A sort may have taken the headings along, so they can be anywhere.
    numbered = list(enumerate(rows, start=1))
    header = next((row for _, row in numbered if {folded(STAMP), "verdict"} <= set(map(folded, row))), None)
    if header is None:
        # Any other sheet is the reviewers' own, such as a count of the verdicts.
        if any(
            {"verdict", "reason"} <= set(map(folded, row)) or any(map(unpack, row)) for _, row in numbered
        ):
            raise DataError(
                f'Sheet "{title}" needs its columns verdict and {STAMP}, under those headings. Put them back.'
            )
        return
    found = defaultdict(list)
    for place, heading in enumerate(header):
        found[folded(plain(heading))].append(place)
    at_stamp, at_verdict = found[folded(STAMP)][0], found["verdict"][0]
    places: dict[int, list[int | None]] = {}
    is_below = False
    for number, row in numbered:
        if row == header:
            is_below = True
            continue
        packed = unpack(row[at_stamp]) if at_stamp < len(row) else None
        if packed and (origin := origins.get((stamp := Stamp(*packed)).origin)):
            if origin.id not in places:
                places[origin.id] = _places(title, origin, found, notes)
            yield Returned(title, number, origin, stamp, places[origin.id], row)
        elif (packed or is_below) and at_verdict < len(row) and plain(row[at_verdict]):
            fault = (
                "comes from another workbook. Import that one."
                if packed
                else f"has no whole {STAMP}. {_AS_WRITTEN}"
            )
            raise DataError(f'Row {number} of sheet "{title}" has a verdict, but {fault}')


def _places(title: str, origin: Origin, found: dict[str, list[int]], notes: list[str]) -> list[int | None]:
    places = {heading: found.get(folded(heading), []) for heading in origin.headings}
    if twice := [heading for heading, each in places.items() if len(each) > 1]:
        raise DataError(f'Sheet "{title}" has two columns "{twice[0]}". Rename the one that was added.')
    if gone := [f'"{heading}"' for heading, each in places.items() if not each]:
        notes.append(f'Sheet "{title}" has lost these columns, so they were not read: {listed(gone, 5)}.')
    own = {"", folded(STAMP), *map(folded, origin.headings)}
    if added := [f'"{heading}"' for heading, each in found.items() if each and heading not in own]:
        notes.append(f'Sheet "{title}" has added columns, which were not read: {listed(added, 5)}.')
    return [each[0] if each else None for each in places.values()]
