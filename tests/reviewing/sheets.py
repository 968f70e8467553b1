"""Stand in for a reviewer with a spreadsheet program."""

import subprocess
from contextlib import contextmanager

import openpyxl


class Sheet:
    """A sheet's rows, each as its cells by heading."""

    def __init__(self, sheet):
        self.sheet = sheet
        self.top = next(row[0].row for row in sheet.rows if row[-1].value == "dq_row")
        self.headings = [cell.value for cell in sheet[self.top]]

    @property
    def rows(self):
        return [dict(zip(self.headings, row, strict=True)) for row in self.sheet.iter_rows(self.top + 1)]

    def row(self, key):
        return next(row for row in self.rows if row[self.headings[0]].value == key)

    def set(self, key, **cells):
        for heading, value in cells.items():
            self.row(key)[heading].value = value

    def fill(self, verdict):
        for row in self.rows:
            row["verdict"].value = verdict

    def reverse(self, headings=None):
        """Sort the rows backwards, or only some columns."""
        for heading in headings or self.headings:
            cells = [row[heading] for row in self.rows]
            for cell, value in zip(cells, [each.value for each in reversed(cells)], strict=True):
                cell.value = value

    def highlighted(self, key):
        return [name for name, cell in self.row(key).items() if cell.fill.fgColor.rgb == "FFFFD966"]


@contextmanager
def reviewing(path):
    """The visible sheets by title. The workbook is saved when the block ends."""
    book = openpyxl.load_workbook(path)
    yield {each.title: Sheet(each) for each in book if each.sheet_state == "visible"}
    book.save(path)


def save_in_libreoffice(path):
    program = "soffice"
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = [
        program,
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        path.parent / "saved",
        path,
    ]
    subprocess.run(command, check=True, capture_output=True)
    (path.parent / "saved" / path.name).replace(path)
