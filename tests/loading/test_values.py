"""What a cell's text becomes."""

from datetime import UTC, date, datetime, time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError


@pytest.fixture
def column(shared, tmp_path):
    """Load cells as the column x of a file, and give its values and the notes."""

    def load(cells, mark=";", **options):
        path = tmp_path / "cells.csv"
        rows = "".join(f'{i}{mark}"{cell}"\n' for i, cell in enumerate(cells))
        path.write_text(f"id{mark}x\n{rows}", encoding="utf-8")
        loaded = dq.load(shared, "t", path, replace=True, **options)
        return [x for (x,) in shared.execute("SELECT x FROM t").fetchall()], " ".join(loaded.notes)

    return load


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "", "0"], [1, -20, None, 0]),
        (["9007199254740993"], [9007199254740993]),
        (["1 000 680", "12", "1\u00a0000", "1\u202f000", "1'000"], [1000680, 12, 1000, 1000, 1000]),
        (["0,78", "1 000 680", "\u22121,5"], [0.78, 1000680.0, -1.5]),
        (["1.234,5", "1.234"], [1234.5, 1234.0]),
        (["1,234.5", "1,234"], [1234.5, 1234.0]),
        (["1.000.680", "1.234"], [1000680, 1234]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1e3", ".5", "+2", "1.5E-3", "-inf"], [1000.0, 0.5, 2.0, 0.0015, float("-inf")]),
        (["TRUE", "false"], [True, False]),
        (["2024-01-31", "2024/2/1"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["31.01.2024", "01.02.2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024"], [date(2024, 1, 31), date(2024, 1, 2)]),
        (["01/01/2024", "02/02/2024"], [date(2024, 1, 1), date(2024, 2, 2)]),
        (["31 Jan 2024", "Feb 1, 2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/2024 3:04 PM", "2/1/2024"], [datetime(2024, 1, 31, 15, 4), datetime(2024, 2, 1)]),
        (["2024-01-31", "2024-01-31T10:30"], [datetime(2024, 1, 31), datetime(2024, 1, 31, 10, 30)]),
        (["2024-01-31T10:30:00+02:00"], [datetime(2024, 1, 31, 8, 30, tzinfo=UTC)]),
        (["9:30", "23:59:01"], [time(9, 30), time(23, 59, 1)]),
    ],
)
def test_a_column_takes_the_type_that_fits_every_cell(column, cells, values):
    loaded, _ = column(cells)
    assert loaded == values
    assert list(map(type, loaded)) == list(map(type, values))


@pytest.mark.parametrize(
    "cells",
    [
        ["039", "120"],
        ["039.1", "250.0"],
        ["12345678901234567890123", "1"],
        ["9007199254740993", "0.5"],
        ["+4930123456"],
        ["0x1F", "1_000"],
        ["12 34"],
        ["1,5", "2.5"],
        ["1e999"],
        ["yes", "no"],
        ["NA", "DE"],
        ["NA"],
        ["2024-02-30"],
        ["13/01/2024", "01/13/2024"],
        ["1.2.10"],
        ["2024-01-31 10:30", "2024-01-31 10:30+02"],
    ],
)
def test_text_that_a_type_would_change_stays_text(column, cells):
    assert column(cells)[0] == cells


@pytest.mark.parametrize(
    ("cells", "flag", "options", "value"),
    [
        (["1,234"], "--decimal", {"decimal": ","}, 1.234),
        (["1,234"], "--decimal", {"decimal": "."}, 1234),
        (["1.234", "12"], "--decimal", {"decimal": ","}, 1234),
        (["1.234", "12"], "--decimal", {"decimal": "."}, 1.234),
        (["01/02/2024"], "--date-format", {"date_format": "%d/%m/%Y"}, date(2024, 2, 1)),
        (["01.02.2024"], "--date-format", {"date_format": "%m/%d/%Y"}, date(2024, 1, 2)),
        (["1/2/2024 9:30"], "--date-format", {"date_format": "%d/%m/%Y"}, datetime(2024, 2, 1, 9, 30)),
        (["12/25/24"], "--date-format", {"date_format": "%m/%d/%y"}, date(2024, 12, 25)),
        (["1,234"], "--decimal", {"text": "X"}, "1,234"),
    ],
)
def test_an_ambiguous_column_names_the_flag_that_settles_it(column, cells, flag, options, value):
    with pytest.raises(DataError, match=f'(?s)Column "x" holds .*{cells[0]}.*{flag}'):
        column(cells)
    assert column(cells, **options)[0][0] == value


def test_between_commas_a_point_is_decimal_but_a_comma_is_still_in_doubt(column):
    assert column(["1.234"], mark=",") == ([1.234], "")
    with pytest.raises(DataError, match="--decimal"):
        column(["1,234"], mark=",")


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("a;b\n0,78;1,234", (0.78, 1.234)),
        ("a;b\n0,78;1.234", (0.78, 1234)),
        ("a;b\n0.78;1.234", (0.78, 1.234)),
        ('a,b\n0.78,"1,234"', (0.78, 1234)),
        ("a,b\n31/01/2024,01/02/2024", (date(2024, 1, 31), date(2024, 2, 1))),
        ("a;b\n0.78;1,234", None),
        ('a,b\n"1,2",1.234', None),
        ("a;b;c\n0.78;0,78;1.234", None),
    ],
)
def test_other_columns_settle_a_doubt_only_if_nothing_contradicts_them(shared, tmp_path, text, row):
    (tmp_path / "f.csv").write_text(text)
    if row is None:
        with pytest.raises(DataError, match="--decimal"):
            dq.load(shared, "t", tmp_path / "f.csv", replace=True)
    else:
        dq.load(shared, "t", tmp_path / "f.csv", replace=True)
        assert shared.execute("FROM t").fetchall() == [row]


@pytest.mark.parametrize(
    ("early", "late", "first", "last", "note"),
    [
        ("7", "2,5", 7.0, 2.5, ""),
        ("7", "007", "7", "007", "codes such as '007' (data row 30,001)"),
        ("7", "about 8", "7", "about 8", "numbers, but also 'about 8' (data row 30,001)"),
        ("7", "n/a", 7, None, "read n/a (1) as NULL"),
        ("", "7", None, 7, ""),
        ("$5", "€6", "$5", "€6", "both $ and €"),
    ],
)
def test_the_last_row_has_its_say(column, early, late, first, last, note):
    values, notes = column([early] * 30_000 + [late])
    assert (len(values), values[0], values[-1]) == (30_001, first, last)
    assert note in notes if note else not notes


@pytest.mark.parametrize(("early", "late"), [("1.234", "1.234,5"), ("01/02/2024", "01/13/2024")])
def test_the_last_row_alone_gives_no_others_their_meaning(column, early, late):
    with pytest.raises(DataError, match=rf"only '{late}' \(data row 30,001\)"):
        column([early] * 30_000 + [late])


@pytest.mark.parametrize(
    "options",
    [{"text": "y"}, {"decimal": "comma"}, {"date_format": "dmy"}, {"date_format": "%Q"}, {"encoding": "zip"}],
)
def test_a_wrong_setting_is_named(column, options):
    with pytest.raises(SettingError, match="--" + next(iter(options)).replace("_", "-")):
        column(["1"], **options)


def test_numbers_come_back_from_any_locale(column):
    @given(
        st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
        st.sampled_from([",.", ".,", " ,", "\u00a0,", " .", "'."]),
    )
    def check(cents, marks):
        cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
        assert column(cells)[0] == [amount / 100 for amount in cents]

    check()


def test_doubles_come_back_exactly(column):
    @given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=8))
    def check(numbers):
        assert column(map(repr, numbers), mark=",")[0] == numbers

    check()
