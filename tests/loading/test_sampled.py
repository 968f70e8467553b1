"""A large file is typed from a sample. The reference is the same file with every cell staged."""

import gzip
import math
import random

import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DataError
from dq_plugin.loading import sampled, tables

ROWS = 60
COLUMNS = {
    "n": lambda r: str(r.randrange(-50, 5000)),
    "member_id": lambda r: f"{r.randrange(9999)}.0",
    "zip": lambda r: f"{r.randrange(20000):05}",
    "rate": lambda r: repr(r.choice([r.random(), r.randrange(99) / 10, r.random() / 1e5])),
    "weight": lambda r: f"{r.randrange(99) / 4:.2f}",
    "dose": lambda r: f"{r.randrange(99) / 4:g}".replace(".", ","),
    "people": lambda r: f"{r.randrange(10**7):,}",
    "amount": lambda r: r.choice(["{:.2f}", "{:g}", "NA"]).format(r.randrange(999) / 4),
    "price": lambda r: r.choice(["${:,.2f}", "(${:,.2f})"]).format(r.random() * 3000),
    "share": lambda r: f"{r.randrange(300) / 10}%",
    "served": lambda r: r.choice([f"2026-02-{r.randint(1, 28):02}", ""]),
    "paid_on": lambda r: f"{r.randint(1, 12)}/{r.randint(1, 14)}/2026",
    "seen": lambda r: f"2026-01-05 10:{r.randrange(60):02}:00.{r.randrange(999):03}",
    "issued": lambda r: f"{r.choice(['Mar', 'Dec'])}-20{r.randint(10, 25)}",
    "is_open": lambda r: r.choice(["true", "false"]),
    "country": lambda r: r.choice(["DE", "FR", "US", ""]),
    "note": lambda r: r.choice(["a, b", 'the "x"', "plain", "e\u0301", " padded "]),
    "unused": lambda r: "",
}
ODD = [
    *("", "NA", "?", "x", "007", "1.5", "1.50", "1e3", "1e-05", "0.00001", "1,234", " 12", "12\u00a0", "+5"),
    *("9" * 20, "0.1000000000000000055", "0.1", "£5.00", "7", "NaN", "2026-02-30", "2026-02-03 10:00"),
    *("13/1/2026", "2/30/2026", "2026-01-05 10:00:00.1234567", "Foo-2020", "TRUE", "two\nlines", "-999"),
]


def _line(cells, separator=","):
    quoted = ('"' + x.replace('"', '""') + '"' if set(x) & {separator, '"', "\n"} else x for x in cells)
    return separator.join(quoted)


def _lines(names, rng, separator=",", odd=()):
    rows = [[COLUMNS[name](rng) for name in names] for _ in range(ROWS)]
    for cell in odd:
        rows[rng.choice([-1, rng.randrange(ROWS)])][rng.randrange(len(names))] = cell
    return [_line(each, separator) for each in (names, *rows)]


@pytest.fixture
def compare(shared, tmp_path, monkeypatch):
    """Load some content both ways, require one result, and say whether the sample was enough."""
    monkeypatch.setattr(sampled, "SAMPLE_LINES", 30)
    monkeypatch.setattr("dq_plugin.loading.columns._SAMPLE_ROWS", 15)
    staged, stage_text = [], tables.stage_text
    monkeypatch.setattr(tables, "stage_text", lambda *given: staged.append(1) or stage_text(*given))

    def outcome(least_bytes, options):
        staged.clear()
        monkeypatch.setattr(sampled, "LEAST_BYTES", least_bytes)
        try:
            loaded = dq.load(shared, "t", tmp_path / "t.csv", replace=True, **options)
        except DataError as error:
            return str(error)
        return loaded, shared.execute("SELECT COLUMNS(*)::VARCHAR FROM t").fetchall()

    def compare(content, **options):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        assert outcome(math.inf, options) == outcome(0, options)
        return not staged

    return compare


def test_the_usual_ways_to_write_a_column_need_only_a_sample(compare):
    assert compare("\r\n".join(_lines(list(COLUMNS), random.Random(0))))


@pytest.mark.parametrize("seed", range(4))
def test_odd_cells_anywhere_give_what_every_cell_would(compare, seed):
    rng = random.Random(seed)
    names, separator = rng.sample(list(COLUMNS), 3), rng.choice(",;\t|")
    lines = _lines(names, rng, separator, rng.choices(ODD, k=rng.randint(1, 3)))
    lines.insert(rng.randrange(1, ROWS), rng.choice(["", separator * 2, separator.join(['""'] * 3)]))
    end = rng.choice(["\n", "\r\n"])
    compare(
        end.join(lines) + end * rng.randrange(3),
        **rng.choice([{}, {}, {"null": ["-999", "NA"]}, {"text": names[0]}]),
    )


@pytest.mark.parametrize(
    ("names", "last", "is_enough"),
    [
        (["n", "weight"], "007,1.25", True),
        (["n", "served"], "1.5,2026-02-03 10:00", True),
        (["amount", "country"], "1,NA", True),
        (["n", "served"], "1,2026-02-30", False),
        (["n", "rate"], "1,0.1000000000000000055", False),
        (["n", "weight"], "Total,9", False),
        (["n", "weight"], "1,2.00,", False),
        (["n", "zip"], '1,"2', False),
        (["n", "zip"], "\x01", False),
    ],
)
def test_the_last_row_counts(compare, names, last, is_enough):
    assert compare("\n".join([*_lines(names, random.Random(1)), last])) == is_enough


@pytest.mark.parametrize(
    ("usual", "late"),
    [
        ("a,2026-02-03", ["a,2026-02-30", "a,x"]),  # The first has the shape of a date.
        ("a,1", ['"""",""""', "a,x"]),  # A quote is a value.
        ("a,1", ['",",', "a,x"]),
        (" a,1", ["\u00a0,", "a,x"]),  # A space of any width is none.
        ('a,1.5\na,"1,5"', ["a,x"]),  # Each of the usual cells is a number, by one convention or the other.
    ],
)
def test_a_note_names_the_same_late_cell(compare, usual, late):
    compare("\n".join(["s,n", *[usual] * 40, *late, *[usual] * 25]))


def test_text_is_composed_although_the_sample_needs_none_of_that(compare):
    assert compare("\n".join(["s,n", *["a b,1"] * 40, "cafe\u0301s,2", *["a b,1"] * 25]))


def test_a_row_of_named_nulls_is_no_empty_row(compare):
    assert compare("\n".join([*_lines(["n", "zip"], random.Random(1)), ",", "NA,NA", "1,2"]), null="NA")


def test_a_file_in_order_of_date_shows_the_order_of_its_dates_late(compare):
    days = [f"{i},01/{1 + i // 40:02}/2026" for i in range(560)]
    assert compare(gzip.compress("\n".join(["n,day", *days]).encode()))


@pytest.mark.parametrize(
    ("first", "usual", "is_enough"),
    [
        ("12,5", "1,234", False),
        ("13/01/2024", "02/01/2024", False),
        ("13/01/2024", "14/01/2024", True),
        ("0,125", "1,234", True),
    ],
)
def test_a_lone_witness_is_weighed_against_the_whole_file(compare, first, usual, is_enough):
    assert compare("\n".join(["s;x", f"a;{first}", *["a;"] * 40, *[f"a;{usual}"] * 60])) == is_enough


def test_a_late_shortened_identifier_is_refused_as_in_a_small_file(compare):
    assert not compare("\n".join(["s,member_no", *["a,12"] * 40, "a,1.23457E+11", *["a,12"] * 40]))


@pytest.mark.parametrize(
    ("line", "options", "is_enough"),
    [
        ("Subtotal,x,280", {}, False),
        ('"East Total",,280', {"totals": "drop"}, False),
        ('"Total Lee, A",,280', {}, False),
        ("TRAILER,40,", {}, False),
        ("s,t,n", {"totals": "drop"}, False),
        ("Subtotal,x,280", {"totals": "keep"}, True),
        ("A17,Total knee replacement,280", {}, True),
        ("a,b,7", {"footer": 1}, False),
    ],
)
def test_a_late_row_may_be_no_record(compare, line, options, is_enough):
    assert compare("\n".join(["s,t,n", *["a,b,7"] * 40, line, *["a,b,7"] * 45]), **options) == is_enough


def test_a_real_footer_needs_only_a_sample(compare):
    assert compare("\n".join(["s,n", *["a,7"] * 80, "Total,560"]), footer=1)
