"""A workbook's typed cell keeps its value."""

import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from dq_plugin.db.errors import DataError


@pytest.fixture
def book(tmp_path):
    """Write rows, in which a pair is a value and its format. `edits` replace text in the file's XML."""

    def book(rows, merged=(), edits=()):
        made = openpyxl.Workbook()
        for r, row in enumerate(rows, start=1):
            for c, each in enumerate(row, start=1):
                cell = made.active.cell(r, c, each[0] if isinstance(each, tuple) else each)
                if isinstance(each, tuple):
                    cell.number_format = each[1]
        for cells in merged:
            made.active.merge_cells(cells)
        made.save(tmp_path / "made.xlsx")
        with zipfile.ZipFile(tmp_path / "made.xlsx") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
            for name in old.namelist():
                xml = old.read(name).decode().replace(" />", "/>").replace("<v></v>", "<v/>")
                for edit in edits:
                    xml = xml.replace(*edit)
                new.writestr(name, xml)
        return tmp_path / "b.xlsx"

    return book


COLUMNS = {
    "commas": ([1.375, "2,5"], [1.375, 2.5]),
    "thousands": ([2.125, "1.000,5"], [2.125, 1000.5]),
    "extremes": ([1e-7, -1.5e22], [1e-7, -1.5e22]),
    "share": ([(0.071, "0.0%"), "8.2%"], [0.071, 0.082]),
    "all": ([(1, "0%"), "50%"], [1.0, 0.5]),
    "dollars": ([(1.125, '"$"#,##0.00'), "$2"], [1.125, 2.0]),
    "euros": ([(-3.5, "#,##0.00\\ [$€-407]"), (2, "[$-409]0.00_€")], [-3.5, 2.0]),
    "mixed": ([(5, "[$£-809]0"), (5.5, '"$"0.00')], ["£ 5", "$5.5"]),
    "same": ([(5.5, "$0.00"), 5.5], [5.5, 5.5]),
    "code": ([1.25, 3.5], [1.25, 3.5]),
    "words": ([1.375, "soon"], ["1.375", "soon"]),
    "day": ([date(2024, 2, 1), "31.01.2024"], [date(2024, 2, 1), date(2024, 1, 31)]),
    "at": ([datetime(2024, 2, 1), datetime(2024, 2, 1, 9, 30)],) * 2,
    "clock": ([time(0), time(9, 30, 5)],) * 2,
    "took": ([timedelta(hours=26), timedelta(minutes=5)],) * 2,
    "ok": ([False, "true"], [False, True]),
    "escapes": (["a_x0009_b_xD83D__xDE00_", "_x005F_x000D_"], ["a\tb\U0001f600", "_x000D_"]),
}


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"decimal": "."}])
def test_typed_cells_beside_text(read, book, options):
    found, _ = read(book([COLUMNS, *zip(*(cells for cells, _ in COLUMNS.values()), strict=True)]), **options)
    assert repr(found) == repr({name: values for name, (_, values) in COLUMNS.items()})


def test_whole_numbers_stay_whole_however_they_are_stored(read, book):
    path = book([["n"], [71], [7200], [-999]], edits=[(">71<", ">71.0<"), (">7200<", ">7.2E3<")])
    assert repr(read(path, null="-999")[0]) == "{'n': [71, 7200, None]}"


def test_merged_cells_repeat_their_value_but_not_as_layout(read, book):
    rows = [["Title"], ["area", "q1", "q2", "name"], [], ["East", 1, 2, "a"], [None, 3, None, "b"]]
    merged = ["A1:E1", "A2:A3", "B2:B3", "C2:C3", "D2:E3", "A4:A5", "B5:C5", "D4:E4", "D5:E5"]
    assert read(book(rows, merged))[0] == {
        "area": ["East"] * 2,
        "q1": [1, 3],
        "q2": [2, 3],
        "name": ["a", "b"],
    }


def test_a_formula_gives_its_saved_result_or_an_error(read, book):
    rows = [["a", "b"], [4, "=A2*2"]]
    for edits in [(), [("<v/>", "")], [("<v/>", "<v>0</v>")]]:
        with pytest.raises(DataError, match=r"Cell B2 .* formula"):
            read(book(rows, edits=edits))
    assert read(book(rows, edits=[("<v/>", "<v>8</v>")]))[0]["b"] == [8]
    assert read(book(rows, edits=[("<v/>", "<v>0</v>"), ('fullCalcOnLoad="1"', "")]))[0]["b"] == [0]
    assert read(book(rows, edits=[('r="B2"', 'r="B2" t="str"')]))[0]["b"] == [None]


PHONE = r"[<=9999999]###\-####;\(###\)\ ###\-####"
SHOWN = [
    (1020003, r"000\-00\-0000", "001-02-0003"),
    (6011234, "00000-0000", "00601-1234"),
    (601, "[<=99999]00000;00000-0000", "00601"),
    (123456789012, '0000"-"0000"-"00;@', "123456-7890-12"),
    (5550100, PHONE, "555-0100"),
    (2125550100, PHONE, "(212) 555-0100"),
    (2125550100, "000.000.0000", "212.555.0100"),
    (2125550100, "### ### ####", "212 555 0100"),
    (123456789, '0#" "##" "##" "##" "##', "01 23 45 67 89"),
    (301234, r"\0#######", "0301234"),
    (42, '"INV-"0000', "INV-0042"),
    (201131, "00-00-00", "20-11-31"),
    (42, "[$-409]00000_)", "00042"),
    (8.4, "000.00", "008.40"),
    (8.456, "000.00", "008.456"),
    *(
        (7, form, 7)
        for form in ("0.00", "#,##0.00", "# ##0", "#\\ ###\\ ##0", '00" min"', '"$"000', "0_);(0)")
    ),
    *((7, form, 7) for form in ("0.00E+00", "# ?/?", "+0.00;-0.00", "(0.00)", '"Net "0.00', "# ##0.00")),
    (-7.5, "000.00", -7.5),
    (7.5, "000-00", 7.5),
]


def test_a_format_of_zeros_and_separators_gives_the_code_that_it_shows(read, book):
    found, _ = read(book([[f"c{i}" for i in range(len(SHOWN))], [case[:2] for case in SHOWN]]))
    assert [value for (value,) in found.values()] == [shown for *_, shown in SHOWN]


def test_a_formats_last_zeros_stay_in_codes_and_text_but_not_in_amounts(read, book):
    rows = [[(value, form) for form in ("000.00", "0.00", "0.00", "000.00")] for value in (250, 401.9, 999)]
    found, _ = read(book([["diagnosis", "kept", "x", "paid"], *rows]), text="kept", null=["999", "none"])
    assert list(found.values()) == [["250.00", "401.90", None]] * 2 + [[250, 401.9, None]] * 2


def test_a_total_is_found_by_the_cells_values(read, book):
    with pytest.raises(DataError, match="--footer 1"):
        read(book([["claim", "paid"], ["a", 1.125], ["b", (2, "$0.00")], [None, 3.125]]))
