"""Write sheets for review as an .xlsx file. The XML is written directly, as openpyxl is too slow."""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZIP_DEFLATED, ZipFile

from dq_plugin.reviewing.cells import Cell, Kind, as_number, as_shown
from dq_plugin.reviewing.stamps import ORIGINS_SHEET, STAMP, Origin, Stamp

VERDICT, REASON = 1, 2
"""The positions of these columns in every sheet. The key is first."""

_LONGEST_TITLE = 31
_MEASURED_ROWS = 200
"""A column's width is taken from its first rows."""
_NARROWEST, _WIDEST, _VERDICT_WIDTH, _REASON_WIDTH = 8, 32, 12, 60
"""In characters. The key, the verdict, the reason and the suggestion then fit a laptop's screen."""
_LINE_HEIGHT, _MOST_LINES = 15, 12
"""In points. A row of more lines would fill the screen."""
_SHOWN_IN_FULL = 1e11
"""From here on, the format General shows a number with an exponent."""

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_CONTENT = "application/vnd.openxmlformats-officedocument.spreadsheetml"

_FORMATS = {
    "text": 49,
    "instant": 49,
    "number": 0,
    "float": 0,
    "date": 164,
    "moment": 165,
    "whole": 1,
    "large": 2,
}
_FILLS = {"heading": "1F3864", "suspect": "FFD966", "verdict": "DDEBF7"}
_LOOKS = {
    "plain": (0, ""),
    "key": (0, 'horizontal="left"'),
    "suspect": (0, ""),
    "verdict": (0, ""),
    "reason": (0, 'wrapText="1"'),
    "heading": (1, ""),
    "stamp": (2, 'horizontal="fill"'),
}
"""Each one's font and alignment."""
_STYLES = {pair: i for i, pair in enumerate(((look, form) for look in _LOOKS for form in _FORMATS), start=1)}


class Row(NamedTuple):
    """The cells under an origin's headings, and the positions of those to highlight."""

    cells: Sequence[Cell]
    suspects: Collection[int]
    stamp: Stamp


@dataclass(frozen=True)
class Sheet:
    """`rows` is read once, and has at most `size` rows. `verdicts` are the choices of the drop-down."""

    title: str
    instruction: Sequence[str]
    verdicts: Sequence[str]
    origin: Origin
    size: int
    rows: Iterable[Row]


def write_workbook(path: Path, sheets: Sequence[Sheet]) -> list[int]:
    """Gives each sheet's number of rows."""
    titles = _titles([each.title for each in sheets] or ["review"])
    counts: list[int] = []
    parts = [_sheet(each, counts) for each in sheets] or [_bare([["There is nothing to review."]])]
    parts.append(_bare(each.origin.cells() for each in sheets))
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in _package(len(parts)).items():
            archive.writestr(name, _XML + text)
        for number, part in enumerate(parts, start=1):
            with io.TextIOWrapper(
                archive.open(f"xl/worksheets/sheet{number}.xml", "w"), "utf-8", newline=""
            ) as out:
                out.writelines(chain([_XML], part))
        archive.writestr("xl/workbook.xml", _XML + _book(titles, list(map(_table, sheets, counts))))
    return counts


def column_letters(position: int) -> str:
    """A column's name, counting from 0.

    >>> column_letters(0), column_letters(26)
    ('A', 'AA')
    """
    return (column_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _sheet(sheet: Sheet, counts: list[int]) -> Iterator[str]:
    headings, top = [*sheet.origin.headings, STAMP], len(sheet.instruction) + 1
    letters = [column_letters(i) for i in range(len(headings))]
    looks = ["plain"] * (len(headings) - 1) + ["stamp"]
    looks[0], looks[VERDICT], looks[REASON] = "key", "verdict", "reason"
    first = list(islice(rows := iter(sheet.rows), _MEASURED_ROWS))
    start, widths = f"{letters[VERDICT]}{top + 1}", enumerate(_widths(headings, first), start=1)
    yield (
        f'<worksheet {_MAIN}><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>'
        f'<sheetViews><sheetView workbookViewId="0"><pane xSplit="{REASON}" ySplit="{top}" '
        f'topLeftCell="{letters[REASON]}{top + 1}" activePane="bottomRight" state="frozen"/>'
        f'<selection pane="bottomRight" activeCell="{start}" sqref="{start}"/></sheetView></sheetViews><cols>'
        + "".join(f'<col min="{i}" max="{i}" width="{x}" customWidth="1"/>' for i, x in widths)
        + "</cols><sheetData>"
    )
    for number, line in enumerate(sheet.instruction, start=1):
        yield _row(number, letters, [_cell(line, "text", "plain")])
    yield _row(top, letters, [_cell(each, "text", "heading") for each in headings])
    number = top
    for number, (cells, suspects, stamp) in enumerate(chain(first, rows), start=top + 1):
        texts = [_cell(text, kind, look) for (text, kind), look in zip(cells, looks, strict=False)]
        for i in suspects:
            texts[i] = _cell(*cells[i], "suspect")
        yield _row(
            number, letters, [*texts, _cell(str(stamp), "text", "stamp")], _lines(cells[REASON][0] or "")
        )
    counts.append(number - top)
    table = _table(sheet, number - top).replace("$", "")
    yield f'</sheetData><autoFilter ref="{table}"/>'
    if sheet.verdicts and number > top:
        yield (
            '<dataValidations count="1"><dataValidation type="list" allowBlank="1" showErrorMessage="1" '
            f'error="Choose {" or ".join(sheet.verdicts)}, or leave it empty." '
            f'sqref="{start}:{letters[VERDICT]}{number}"><formula1>"{",".join(sheet.verdicts)}"</formula1>'
            "</dataValidation></dataValidations>"
        )
    # Excel would otherwise offer to turn each code into a number.
    yield (
        '<printOptions gridLines="1"/><pageSetup orientation="landscape" fitToHeight="0"/>'
        f'<ignoredErrors><ignoredError sqref="{table}" numberStoredAsText="1"/></ignoredErrors></worksheet>'
    )


def _table(sheet: Sheet, rows: int) -> str:
    """The range of the headings and the rows. It has the stamps, so that a sort takes them along."""
    top = len(sheet.instruction) + 1
    return f"$A${top}:${column_letters(len(sheet.origin.headings))}${top + rows}"


def _bare(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"<worksheet {_MAIN}><sheetData>"
    for number, row in enumerate(rows, start=1):
        yield _row(number, map(column_letters, range(len(row))), [_cell(x, "text", "plain") for x in row])
    yield "</sheetData></worksheet>"


def _row(number: int, letters: Iterable[str], cells: Sequence[str], lines: int = 1) -> str:
    at = str(number)
    inner = "".join([f'<c r="{letter}{at}" {cell}' for letter, cell in zip(letters, cells, strict=False)])
    height = f' ht="{lines * _LINE_HEIGHT}" customHeight="1"' if lines > 1 else ""
    return f'<row r="{at}"{height}>{inner}</row>'


def _lines(reason: str) -> int:
    """LibreOffice does not always fit a row to its wrapped text when it opens a file."""
    return min(sum(1 + len(line) // _REASON_WIDTH for line in reason.split("\n")), _MOST_LINES)


@lru_cache(maxsize=1 << 14)
def _cell(text: str | None, kind: Kind, look: str) -> str:
    """A cell's XML after its address. In a cell of text, nothing is computed, even if it is typed later."""
    if not text:
        return f's="{_STYLES[look, kind]}"/>'
    if kind != "text" and (number := as_number(text, kind)) is not None:
        form = kind if abs(number) < _SHOWN_IN_FULL else "whole" if number.is_integer() else "large"
        return f's="{_STYLES[look, form]}"><v>{repr(number).removesuffix(".0")}</v></c>'
    # A reader takes _x000D_ for the character of that number.
    text = re.sub("_(?=x[0-9A-Fa-f]{1,4}_)", "_x005F_", escape(as_shown(text)))
    return f's="{_STYLES[look, "text"]}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _widths(headings: Sequence[str], rows: Sequence[Row]) -> list[int]:
    widths = []
    for i, heading in enumerate(headings[:-1]):
        longest = max((len(row.cells[i][0] or "") for row in rows), default=0)
        # A heading is bold, and has the filter's button beside it.
        widths.append(
            max(
                min(max(longest + 2, len(heading) + 4), _REASON_WIDTH if i == REASON else _WIDEST), _NARROWEST
            )
        )
    widths[VERDICT] = _VERDICT_WIDTH
    if "note" in headings:
        widths[headings.index("note")] = _WIDEST
    return [*widths, len(STAMP) + 4]


def _titles(wanted: Sequence[str]) -> list[str]:
    """Distinct names that Excel allows.

    >>> _titles(["a/b", "A:B", "history"])
    ['a b', 'A B 2', 'history 2']
    """
    titles, taken = [], {"history", ORIGINS_SHEET}
    for each in wanted:
        stem = re.sub(r"[][:*?/\\'\U00010000-\U0010ffff]|_(?=x[0-9A-Fa-f]{1,4}_)", " ", as_shown(each))
        stem = " ".join(stem.split()) or "sheet"
        title, repeat = stem[:_LONGEST_TITLE].strip(), 1
        while title.casefold() in taken:
            repeat += 1
            title = f"{stem[: _LONGEST_TITLE - len(f' {repeat}')]} {repeat}"
        taken.add(title.casefold())
        titles.append(title)
    return titles


def _book(titles: Sequence[str], tables: Sequence[str]) -> str:
    states = {**dict.fromkeys(titles, "visible"), ORIGINS_SHEET: "hidden"}
    sheets = "".join(
        f'<sheet name={quoteattr(title)} sheetId="{i}" state="{state}" r:id="rId{i}"/>'
        for i, (title, state) in enumerate(states.items(), start=1)
    )
    filters = "".join(
        f'<definedName name="_xlnm._FilterDatabase" localSheetId="{i}" hidden="1">'
        f"'{escape(titles[i])}'!{table}</definedName>"
        for i, table in enumerate(tables)
    )
    return (
        f'<workbook {_MAIN} xmlns:r="{_RELATION}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{sheets}</sheets>{filters and f'<definedNames>{filters}</definedNames>'}</workbook>"
    )


def _package(sheets: int) -> dict[str, str]:
    """The parts that depend only on the number of sheets."""
    parts = {f"worksheets/sheet{i + 1}.xml": "worksheet" for i in range(sheets)} | {"styles.xml": "styles"}
    types = "".join(
        f'<Override PartName="/xl/{name}" ContentType="{_CONTENT}.{kind}+xml"/>'
        for name, kind in {"workbook.xml": "sheet.main", **parts}.items()
    )
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>'
        ),
        "_rels/.rels": _relations({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _relations(parts),
        "xl/styles.xml": _styles(),
    }


def _relations(parts: dict[str, str]) -> str:
    inner = "".join(
        f'<Relationship Id="rId{i}" Type="{_RELATION}/{kind}" Target="{name}"/>'
        for i, (name, kind) in enumerate(parts.items(), start=1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{inner}</Relationships>'


def _styles() -> str:
    fonts = [
        f'<font>{bold}<sz val="11"/><color rgb="FF{colour}"/><name val="Calibri"/></font>'
        for bold, colour in (("", "000000"), ("<b/>", "FFFFFF"), ("", "A6A6A6"))
    ]
    # The first two fills are reserved.
    fills = [f'<fill><patternFill patternType="{x}"/></fill>' for x in ("none", "gray125")] + [
        f'<fill><patternFill patternType="solid"><fgColor rgb="FF{x}"/></patternFill></fill>'
        for x in _FILLS.values()
    ]
    line = '<bottom style="thin"><color rgb="FFFFFFFF"/></bottom>'
    borders = [f"<border><left/><right/><top/>{x}<diagonal/></border>" for x in ("<bottom/>", line)]
    plain = '<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'
    styles = [plain]
    for look, form in _STYLES:
        (font, alignment), fill = _LOOKS[look], list(_FILLS).index(look) + 2 if look in _FILLS else 0
        styles.append(
            f'<xf numFmtId="{_FORMATS[form]}" fontId="{font}" fillId="{fill}" borderId="{int(fill > 0)}" '
            'xfId="0" applyNumberFormat="1" applyFont="1" applyFill="1" applyBorder="1" applyAlignment="1">'
            f'<alignment vertical="top" {alignment}/></xf>'
        )
    lists = {
        "numFmts": [
            f'<numFmt numFmtId="{_FORMATS[form]}" formatCode="{code}"/>'
            for form, code in (("date", r"yyyy\-mm\-dd"), ("moment", r"yyyy\-mm\-dd\ hh:mm:ss"))
        ],
        "fonts": fonts,
        "fills": fills,
        "borders": borders,
        "cellStyleXfs": [plain],
        "cellXfs": styles,
        "cellStyles": ['<cellStyle name="Normal" xfId="0" builtinId="0"/>'],
    }
    inner = "".join(f'<{tag} count="{len(each)}">{"".join(each)}</{tag}>' for tag, each in lists.items())
    return f"<styleSheet {_MAIN}>{inner}</styleSheet>"
