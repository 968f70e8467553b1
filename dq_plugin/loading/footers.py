"""Deal with the rows of `_dq_cells` that are no records, and with a record that `--footer` cuts off."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import first_column, has_rows, row, value
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.wording import counted
from dq_plugin.loading.layout import TYPED, Layout, excerpt, first_row
from dq_plugin.loading.options import Options
from dq_plugin.loading.subtotals import find_subtotals
from dq_plugin.loading.totals import find_total, resembles_records

_DROP = "--totals drop leaves out totals, trailers and repeated headers, wherever a file has them."


@dataclass(frozen=True)
class Summaries:
    """Loaded, a total would double every sum. Left out unasked, it might be a lost record."""

    con: DuckDBPyConnection
    path: Path
    layout: Layout
    options: Options
    rows: int
    is_sheet: bool
    as_found: bool

    def settle(self, footer: str) -> list[str]:
        """Refuse them or leave them out, and give notes. `footer` is the text that was cut off already."""
        notes = []
        if cut := first_row(footer, self.layout.separator):
            notes.append(self._check_footer(cut))
        if self.options.keeps_totals:
            return notes
        end = find_total(self.con, self.rows, self.is_sheet) or self.rows + 1
        kinds = find_subtotals(self.con, self.layout, end, self.is_sheet)
        if kinds and not (self.is_sheet or self.options.totals):
            # A row of another length has its own error.
            for number in first_column(self.con, f"FROM temp._dq_cells WHERE fields <> {self.layout.fields}"):
                kinds.pop(number, None)
        while kinds.pop(end - 1, None):
            end -= 1
        if kinds:
            notes.append(self._settle_subtotals(kinds))
        if end <= self.rows:
            notes.append(self._settle_total(end))
        return notes

    def _check_footer(self, cut: list[str]) -> str:
        """Refuse to leave out a record, as `--footer` would on a day when the file has no total."""
        shown = [text.partition(TYPED)[0] for text in cut]
        if not (self.options.keeps_totals or self.as_found) and self._is_record(cut, shown):
            raise DataError(
                f"--footer would leave out data row {self.rows + 1:,} of {self.path} ({excerpt(shown)}), "
                f"which looks like a record.\nIn its place, {_DROP} To lose the row, add --totals keep."
            )
        return (
            f"Left out {counted(self.options.footer or 0, 'row')} at the end, starting with {excerpt(shown)}."
        )

    def _is_record(self, cut: list[str], shown: list[str]) -> bool:
        con, number = self.con, self.rows + 1
        if not ((self.is_sheet or len(cut) == self.layout.fields) and resembles_records(con, shown)):
            return False
        # Some feeds start each record with D or 1, and their trailer with T or 9.
        is_marked = (
            f"count(*) > 1 AND min(c0) = max(c0) AND length(min(c0)) < 4 AND min(c0) <> {literal(shown[0])}"
        )
        if value(con, f"SELECT {is_marked} FROM temp._dq_cells"):
            return False
        cells = {f"c{i}": text for i, text in enumerate(shown[: self.layout.widest])}
        if self.is_sheet:
            cells |= {f"typed_{x}": text.rpartition(TYPED)[2] for x, text in zip(cells, cut, strict=False)}
        texts = ", ".join(f"{literal(text or None)} AS {cell}" for cell, text in cells.items())
        con.execute(f"INSERT INTO temp._dq_cells BY NAME SELECT {number} AS number, {texts}")
        is_total = find_total(con, number, self.is_sheet)
        con.execute(f"DELETE FROM temp._dq_cells WHERE number = {number}")
        return not is_total

    def _settle_subtotals(self, kinds: dict[int, str]) -> str:
        counts = " and ".join(counted(n, kind) for kind, n in Counter(kinds.values()).items())
        number, shown = min(kinds), self._shown(min(kinds))
        if self.options.totals == "drop":
            self.con.execute(f"DELETE FROM temp._dq_cells WHERE number IN (FROM unnest({literals(kinds)}))")
            return f"Left out {counts}, first data row {number:,} ({shown})."
        if self.as_found:
            # Without them, the findings below would name the wrong rows.
            return f"Kept {counts}, first data row {number:,} ({shown}). {_DROP}"
        raise DataError(
            f"Data row {number:,} of {self.path} ({shown}) looks like a {kinds[number]}.\n"
            f"{_DROP} --totals keep loads them as rows."
        )

    def _settle_total(self, number: int) -> str:
        shown, footer = self._shown(number), f"temp._dq_cells WHERE number >= {number}"
        keep = "--totals keep" if self.options.footer else "--footer 0"
        if not (self.options.totals or self.as_found):
            can_keep = self.is_sheet or not has_rows(self.con, f"{footer} AND fields <> {self.layout.fields}")
            raise DataError(
                f"Data row {number:,} of {self.path} ({shown}) looks like a total.\n"
                f"--footer {(self.options.footer or 0) + self.rows - number + 1} leaves it out"
                f"{f', and {keep} keeps it' * can_keep}. {_DROP}"
            )
        below = value(self.con, f"DELETE FROM {footer}") - 1
        remarks = f", and {counted(below, 'row')} below it" if below else ""
        advice = "" if self.options.totals else f" {keep} keeps every row."
        return f"Left out data row {number:,} ({shown}), which looks like a total{remarks}.{advice}"

    def _shown(self, number: int) -> str:
        return excerpt(row(self.con, f"SELECT COLUMNS('^c') FROM temp._dq_cells WHERE number = {number}"))
