"""Money, percentages, months, codes and missing values. A load takes many cases, each as a column."""

from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_plugin.db.errors import DataError
from dq_plugin.db.parsers import DATE_TEXT, NUMBER_TEXT

NUMBERS = [
    {"$1,200.75": 1200.75, "-$3": -3.0, "$-4.5": -4.5, "($6.10)": -6.1, "$(7)": -7.0, "$8-": -8.0, "9": 9.0},
    {"$   1,000.00 ": 1000.0, " $ -   ": 0.0, "$ (2.50)": -2.5, "$.99": 0.99, "#DIV/0!": None, "+$1": 1.0},
    {"1.234,56 €": 1234.56, "-7,5€": -7.5, "12,00- €": -12.0, "(3,10 €)": -3.1, "€ 1\u00a0000": 1000.0},
    {"EUR 5,5": 5.5, "6,25 EUR": 6.25, "\u22121,00 EUR": -1.0},
    {"R$ 1.000,10": 1000.1}, {"CHF 1'250.05": 1250.05}, {"₹1,23,456.50": 123456.5}, {"12,5 zł": 12.5},
    {"£1,200": 1200.0, "£950": 950.0},
    {"(1,200.50)": -1200.5, "35.10-": -35.1, "7": 7.0},
    {"(40)": -40, "15-": -15, "3": 3},
    {"0000045.10": 45.1, "-000003.25": -3.25, "+000001.00": 1.0, "000002.50-": -2.5, "12345.89": 12345.89},
    {"8.2%": 0.082, "-0.7 %": -0.007, "(1.1%)": -0.011, "0": 0.0, "+250%": 2.5, "n/a": None},
    {"14,3\u00a0%": 0.143, "%5,6": 0.056},
    {"1E5": 1e5, "2.5E3": 2500.0},
    {"120": 120.0, "120.0": 120.0},
    {"12.5": 12.5, "12.50": 12.5, "12": 12.0},
]  # fmt: skip
MONTHS = [
    "Mar-2021",
    "MARCH 2021",
    "Mar2021",
    "2021-Mar",
    "2021-03",
    "2021/03",
    "3/2021",
    "03-2021",
    "2021M03",
    "Mar-21",
]
TEXT = {
    "currencies": ["$5", "£5"],
    "dollars": ["US$5", "C$5"],
    "shares": ["5%", "7"],
    "courses": ["PHP101", "CAD200"],
    "signs": ["-(5)", "(5", "-5-"],
    "wells": ["1E5", "10E4", "100"],
    "tariffs": ["0101.21", "8471.30"],
    "digits": ["0.12345678901234567891", "0.12345678901234567892"],
    "cents": ["1234567890123456.70", "1234567890123456.80"],
    "huge": ["9e308", "1"],
    "tiny": ["1e-400", "1"],
    "instants": ["2024-01-01 10:00:00.0000001", "2024-01-01 10:00:00.0000002"],
    "unnamed": ["401.9", "401.90"],
    "Diag_2": ["428.0", "250.10"],
    "procCode": ["81.5", "81.54"],
    "version": ["1.1", "1.10"],
    "account_no": ["1 234", "1234"],
    "batch_id": ["2015-03", "2015-04"],
    "school_years": ["2010-11", "2011-12"],
    "sort_code": ["20-11-31", "12-10-05"],
}


def test_amounts_in_any_dress(table):
    found, _ = table({f"c{i}": list(case) for i, case in enumerate(NUMBERS)})
    # repr tells 3 from 3.0, and 0.0 from -0.0.
    assert list(map(repr, found.values())) == [repr(list(case.values())) for case in NUMBERS]


def test_a_name_tells_an_amount_from_a_code(table):
    columns = {
        "price": ["100.5", "100.50"],
        "paid": ["0012", "07.5"],
        "days_to_diagnosis": ["54.5"],
        "id": ["7.0"],
    }
    assert list(table(columns)[0].values()) == [[100.5, 100.5], [12, 7.5], [54.5], [7]]


def test_what_a_type_would_merge_or_change_stays_text(table):
    found, notes = table(TEXT)
    assert found == TEXT
    assert len(notes) == 6 and "amounts in both $ and £" in notes[0]


def test_a_point_before_three_digits_of_money_is_not_guessed(table):
    with pytest.raises(DataError, match="--decimal"):
        table({"rate": ["0.5"], "fee": ["1.250 €"]})


def test_percentages_and_money_are_the_nearest_double(table):
    @settings(max_examples=5)
    @given(st.lists(st.integers(-(10**12), 10**12), min_size=40, max_size=40))
    def check(numbers):
        columns = {
            "rate": [f"{Decimal(n).scaleb(-4):f}%" for n in numbers],
            "due": [f"{'(' * (n < 0)}${Decimal(abs(n)).scaleb(-2):,f}{')' * (n < 0)}" for n in numbers],
        }
        assert table(columns)[0] == {
            "rate": [float(Fraction(n, 10**6)) for n in numbers],
            "due": [float(Fraction(n, 100)) for n in numbers],
        }

    check()


def test_months(table):
    found, _ = table({f"m{i}": [month] for i, month in enumerate(MONTHS)})
    assert list(found.values()) == [[date(2021, 3, 1)]] * len(MONTHS)
    assert table({"m": ["Sept 2021", "September 2021"]})[0] == {"m": [date(2021, 9, 1)] * 2}


def test_a_short_years_century_suits_the_column(table):
    year = date.today().year
    cells = [f"1/6/{(year + ahead) % 100:02}" for ahead in (-1, 2, 30)]
    found, _ = table(
        dict.fromkeys(["BeneDOB", "date of birth", "opened", "maturity"], cells), date_format="%d/%m/%y"
    )
    ahead = [[day.year - year for day in days] for days in found.values()]
    assert ahead == [[-1, -98, -70], [-1, -98, -70], [-1, 2, -70], [-1, 2, 30]]
    assert table({"born": ["1/6/50 9:30"]}, date_format="%d/%m/%y")[0] == {
        "born": [datetime(1950, 6, 1, 9, 30)]
    }


def test_the_files_marker_holds_in_text_but_not_for_namibia(table):
    columns = {
        "n": ["1", "NA", "2"],
        "plan": ["None", "NA", "Gold"],
        "state": ["NY", "NA", "CA"],
        "country": ["Peru", "NA", "Chad"],
        "iso": ["ZA", "NA", "BW"],
        "region": ["EMEA", "NA", "APAC"],
        "kept": ["a", "NA", "b"],
    }
    found, _ = table(columns, text="kept")
    assert [name for name, values in found.items() if values[1] is None] == ["n", "plan", "state", "country"]
    assert found["plan"][0] == "None"
    assert table(columns, null="NA")[0]["iso"][1] is None
    assert table(columns, null=[])[0]["plan"][1] == "NA"


def test_null_names_markers_for_every_column(table):
    found, _ = table({"n": ["-999", "4", "."], "t": [".", "a", "-999"]}, null=["-999", "."])
    assert found == {"n": [None, 4, None], "t": [None, "a", None]}


def test_notes_do_not_grow_with_the_columns(table):
    kinds = {"empty": ["", ""], "gaps": ["1", "NA"], "rate": ["1%", "2%"], "odd": ["1", "x"]}
    _, notes = table({f"{name}{i}": cells for name, cells in kinds.items() for i in range(12)})
    assert len(notes) < 10 and max(map(len, notes)) < 160


def test_the_profilers_patterns_agree_with_the_parsers(shared):
    def matching(pattern, texts):
        query = "SELECT list_filter(?, lambda text: regexp_matches(text, ?))"
        return shared.execute(query, [texts, pattern]).fetchall()[0][0]

    numbers = [text for case in NUMBERS for text, value in case.items() if value is not None]
    texts = [*numbers, *MONTHS, "039", "PHP101", "Flat 2020"]
    assert (matching(NUMBER_TEXT, texts), matching(DATE_TEXT, texts)) == (numbers, MONTHS)


def test_only_a_name_that_ends_in_an_amount_drops_leading_zeros(table):
    codes = {
        name: ["0450", "007"] for name in ("Revenue Center", "charge_dept", "Fee Schedule", "start_hour")
    }
    found, _ = table(codes | {"monthly_payment": ["0450", "007"]})
    assert found == codes | {"monthly_payment": [450, 7]}


def test_a_note_names_the_columns_in_which_two_texts_became_one_number(table):
    merged = {"a": ["38.9", "7", "38.90"], "b": ["12,0", "12"], "c": ["1 000", "1000"], "d": ["1e2", "100.0"]}
    quiet = {"price": ["1.5", "1.50"], "e": ["1.5", "2.50", "3"], "f": ["1.50", "1.50", "NA"]}
    found, notes = table(merged | quiet)
    assert found["a"] == [38.9, 7, 38.9]
    assert notes[0].startswith("""In "a", "b", "c", "d", texts such as '38.9' and '38.90' became one""")
