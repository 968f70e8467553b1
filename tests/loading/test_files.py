"""Files as people save them give the same table as a clean one, or an error that names the cause."""

import csv
import gzip
import json
import re
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError
from tests.support import real_data

CLEAN = 'code,name,amount,rate,opened\n039,Zoë,1000680,0.78,2024-01-31\n#12,"Lee, A",25,1.5,2024-02-01\n'
EUROPEAN = "code;name;amount;rate;opened\n039;Zoë;1 000 680;0,78;31.01.2024\n#12;Lee, A;25;1,5;01.02.2024\n"
COLUMNS = {"code": "VARCHAR", "name": "VARCHAR", "amount": "BIGINT", "rate": "DOUBLE", "opened": "DATE"}
ROWS = [("039", "Zoë", 1000680, 0.78, date(2024, 1, 31)), ("#12", "Lee, A", 25, 1.5, date(2024, 2, 1))]


@pytest.fixture
def load(shared, tmp_path):
    """Write a file, unless it is there already, and give the report and the rows of its table."""

    def load(content=None, name="file.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return dq.load(shared, "t", path, replace=True, **options), shared.execute("FROM t").fetchall()

    return load


SAME_TABLE = {
    "clean": CLEAN,
    "european": EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "bars": EUROPEAN.replace(";", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "title": "Claims, March 2024\n\n" + EUROPEAN,
    "padded title": "\n;;;;\n;Claims;;;\n;;;;\n" + EUROPEAN,
    "title of two lines": '"Claims\nof March",,,,\nExported,2024-03-01\n' + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n   \n,,,,\n,,\n"),
    "spaces": EUROPEAN.replace(";", " ; "),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after the data only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header only": CLEAN.replace("\n", ",\n", 1),
    "empty first column": ",," + CLEAN.strip().replace("\n", "\n,,"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_as_from_a_clean_file(load, content):
    loaded, rows = load(content)
    assert (loaded.columns, rows, loaded.rows) == (COLUMNS, ROWS, 2)


@pytest.mark.parametrize(
    ("content", "complaint", "options"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8.*--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not UTF-8.*--encoding", {"encoding": "utf-16"}),
        (CLEAN + "End of report\n\n", "row 3 .*End of report.*1 field, not 5.*--footer", {"footer": 1}),
        ("By,the,claims,team,\n" + CLEAN, "Column 5 .*no name.*--header", {"header": 2}),
    ],
)
def test_the_flag_in_the_error_gives_the_clean_table(load, content, complaint, options):
    with pytest.raises(DataError, match="(?s)" + complaint):
        load(content)
    assert load(content, **options)[1] == ROWS


@pytest.mark.parametrize(("name", "advises"), [("Müller", False), ("Miller", True)])
@pytest.mark.parametrize("last", [b"\xe9,1\n", b"Ren\xe9"])
def test_a_bad_byte_is_placed_and_good_text_is_not_garbled_for_it(load, name, advises, last):
    with pytest.raises(DataError, match="line 20,003 has the byte 0xE9") as error:
        load(f"name,n\r\n{name},1\r\n".encode() + b"Ann,2\r\n" * 20_000 + last)
    assert ("--encoding" in str(error.value)) == advises


def test_a_file_without_a_header_does_not_lose_its_first_row(load):
    with pytest.raises(DataError, match="--header 0"):
        load("Ann,34\nBob,41\n")
    loaded, rows = load(header=0)
    assert (list(loaded.columns), rows) == (["column1", "column2"], [("Ann", 34), ("Bob", 41)])


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("amount\n1,5\n\n2,25\n", ["amount"], [(1.5,), (2.25,)]),
        ("name\nAnn\nB;C\nDi\n", ["name"], [("Ann",), ("B;C",), ("Di",)]),
        ("name;net, EUR\nAnn;1,5\n", ["name", "net, EUR"], [("Ann", 1.5)]),
        ("id,tags\n1,a;b\n2,c;d\n", ["id", "tags"], [(1, "a;b"), (2, "c;d")]),
        (",x\n0,a\n", ["column1", "x"], [(0, "a")]),
        ("region,2023,2024\nwest,1,2\n", ["region", "2023", "2024"], [("west", 1, 2)]),
        ("a,A,a_2\n1,2,3\n", ["a", "A_3", "a_2"], [(1, 2, 3)]),
        (
            'select,"a ""b"".c",сумма,number\n1,2,3,4\n',
            ["select", 'a "b".c', "сумма", "number"],
            [(1, 2, 3, 4)],
        ),
        ("a,b\n'x,y'\n5\" nail,\n", ["a", "b"], [("'x", "y'"), ('5" nail', None)]),
        ("a,b\n", ["a", "b"], []),
    ],
)
def test_unusual_shapes(load, content, names, rows):
    loaded, found = load(content)
    assert (list(loaded.columns), found) == (names, rows)


@pytest.mark.parametrize("before", [1, 30_000])
@pytest.mark.parametrize(
    "bad", ["3", "3,x,y", "3,x,", "3,x,y,z,z", '3,"open', '"open,x', '3,"a" b', '"', '3,"open\n4,"x"']
)
def test_a_malformed_row_is_an_error_wherever_it_is(load, before, bad):
    with pytest.raises(DataError, match=f"(Data row {before + 1:,}|Line {before + 2}|Column 3) of"):
        load("id,name\n" + "1,a\n" * before + bad + "\n5,b\n6,c\n")


def test_what_is_skipped_or_suspect_is_noted(load):
    loaded, rows = load("Claims\nname,amount,paid\nAnn,1,\nTotal hip replacement,1,\n")
    assert len(rows) == 2
    assert "Skipped above the header: 'Claims'" in str(loaded)
    assert '"paid" has no values' in str(loaded)
    assert '"a" stays JSON' in str(load('[{"a": 1}, {"a": "n/a"}]', "f.json")[0])


@pytest.mark.parametrize(
    "rows",
    [
        "Ann,I10,call,urgent\nBob,E11,,\n",
        "Ann,078-05-1120,I10,ok\nBob,219-09-9999,E11,ok\n",
        "Ann,I10,,\nBob,E11,call,urgent\n",
        "Ann,V58.1,n/a,ok\nBob,250.00,3,ok\n",
    ],
)
def test_a_header_with_several_unnamed_columns_is_no_title(load, rows):
    with pytest.raises(DataError, match=r"(?s)Column 3 .* no name .*'patient, dx'.*--header 2,"):
        load("Visits\npatient,dx,,\n" + rows)
    loaded, found = load(header=2)
    assert (list(loaded.columns), found[0][0]) == (["patient", "dx", "column3", "column4"], "Ann")


@pytest.mark.parametrize(
    "top",
    ["Acme,Visits,,\na,b,c,d\nw,x,y,1", "Acme,Visits\n\na,b,c,d\nw,x,y,z", "By:,Ann,,\na,b,c,d\nw,x,y,z"],
)
def test_a_title_may_have_two_cells(load, top):
    assert list(load(top)[0].columns) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("rows", "footer"),
    [
        ("a;10;1\nReport Total;10;", 1),
        ("a;10;1\nb;20;4\nTotal (2 claims);30;", 1),
        ("a;1.000,50 €;1\nb;(0,25 €);4\nTotal Paid;1.000,25 €;2,5", 1),
        ("a;$3.33;1\nb;$13.33;4\n;$16.67;\nPrinted on Monday", 2),
        ("a;10;1\nb;20;4\nTotal Paid;30;\nTotal Visits;;5\nAverage;15;2", 3),
        ("a;7;2\n" * 40 + "Yhteensä;280;80", 1),
    ],
    ids=range(6),
)
def test_a_total_is_known_by_its_sums(load, rows, footer):
    with pytest.raises(DataError, match=rf"looks like a total\.\n--footer {footer} "):
        load("name;paid;n\n" + rows)


@pytest.mark.parametrize(
    "rows",
    [
        "1,Shell,10\n2,BP,20\n3,Total Energies,55",
        "a,1,10\nb,2,20\nc,3,30",
        "a,1,0\nb,2,0\n,3,0",
        "a,1,1\n" * 4 + "b,4,1",
        "a,5,1\nb,6,1\nA total,12,1\nc,7,1",
    ],
    ids=range(5),
)
def test_a_record_is_no_total_by_chance(load, rows):
    assert load("x,y,z\n" + rows)[0].rows == rows.count("\n") + 1


def test_a_last_row_named_total_is_neither_loaded_nor_dropped_unasked(load):
    content = "name,amount\nAnn,1\nBob,2\nTotal:,3\n"
    with pytest.raises(DataError, match=r"looks like a total\.\n--footer 1"):
        load(content)
    assert load(content, footer=1)[1] == [("Ann", 1), ("Bob", 2)]
    assert load(content, footer=0)[1][-1] == ("Total:", 3)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("none.csv", None, "does not exist"),
        ("none.parquet", None, "does not exist"),
        (".", None, "is a folder"),
        ("f.csv", " \n,,\n", "is empty"),
        ("f.csv", "a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ("f.csv", "a," * 10_001, "limit is 10,000"),
        ("f.csv", "a,b\n1," + "x" * 2_100_000 + "\n", "limit of 2,000,000 bytes"),
        ("f.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a whole gzip"),
        ("f.xlsx", CLEAN, "no .xlsx workbook"),
        ("f.xls", b"\xd0\xcf", "Save it as .xlsx"),
        ("f.parquet", CLEAN, "Cannot load .*f.parquet"),
        ("f.json", '[{"a": 1}, {"a":', "Cannot load .*f.json"),
        ("f.jsonl", '{"a": 1}\n{"a" 2}\n', "Cannot load .*f.jsonl"),
        ("f.json", "", "is empty"),
        ("f.json", "[]", "no records"),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_an_unreadable_file_is_named(load, name, content, complaint):
    with pytest.raises(DataError, match=complaint):
        load(content, name)


def test_any_text_that_python_writes_as_csv_comes_back(load, tmp_path):
    cell = st.text("ab,;\t|\"'\n#\\ é", max_size=6).map("x{}x".format)

    @given(st.lists(st.tuples(cell, cell), min_size=1, max_size=6), st.sampled_from(",;\t"))
    def check(rows, separator):
        with (tmp_path / "file.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([("a", "b"), *rows])
        # Stray quotes around two rows may give the very same file.
        assert load(multiline=True)[1] == rows

    check()


def test_gzip(load):
    assert load(gzip.compress(EUROPEAN.encode()), "FILE.CSV.GZ")[1] == ROWS


def test_a_workbook(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Claims")
    for row in [["Claims of March"], [], list(COLUMNS), [39, *ROWS[0][1:]], [], ROWS[1]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    other = book.create_sheet("Other")
    for row in [["x", "at", "ok", "text"], [1.234, datetime(2024, 1, 2, 3, 4), True, "1 000,5"], ["#N/A"]]:
        other.append(row)
    book.save(tmp_path / "book.xlsx")

    loaded, rows = load(name="book.xlsx")
    assert (loaded.columns, rows) == (COLUMNS, ROWS)
    assert 'Read sheet "Claims" and not "Other"' in str(loaded)
    expected = [(1.234, datetime(2024, 1, 2, 3, 4), True, 1000.5), (None,) * 4]
    assert load(name="book.xlsx", sheet="other", decimal=",")[1] == expected
    with pytest.raises(DataError, match=r'no sheet "Claim".*"Claims", "Other"'):
        load(name="book.xlsx", sheet="Claim")


def test_a_workbook_that_understates_its_size(load, tmp_path):
    book = openpyxl.Workbook()
    for row in [list(COLUMNS), *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "true.xlsx")
    with zipfile.ZipFile(tmp_path / "true.xlsx") as true, zipfile.ZipFile(tmp_path / "f.xlsx", "w") as false:
        for name in true.namelist():
            false.writestr(
                name, re.sub(rb'dimension ref="\w+:\w+"', b'dimension ref="A1:A2"', true.read(name))
            )
    assert load(name="f.xlsx")[1] == ROWS


@pytest.mark.parametrize("name", ["f.json", "f.jsonl"])
def test_json_keeps_codes_ambiguous_dates_and_late_keys(load, name):
    records = [{"code": "039", "day": "01-02-2024", "iso": "2024-01-02", "n": 1}] * 30_000
    records = [*records, {"n": 2.5, "late": True}]
    text = json.dumps(records) if name == "f.json" else "\r\n".join(map(json.dumps, records))
    _, rows = load("\ufeff" + text, name)
    assert len(rows) == 30_001
    assert (rows[0], rows[-1]) == (
        ("039", "01-02-2024", date(2024, 1, 2), 1.0, None),
        (None, None, None, 2.5, True),
    )


def test_json_strings_become_dates_only_if_they_are_iso(load):
    record = {"a": "1-2-3", "b": "24-01-02", "c": "2024-01-02 10:00:00", "d": "2024-01-02T10:00:00+02:00"}
    _, rows = load(json.dumps([record | {"e": {"f": "1-2-3"}}]), "f.json")
    stamps = datetime(2024, 1, 2, 10), datetime(2024, 1, 2, 8, tzinfo=UTC)
    assert rows == [("1-2-3", "24-01-02", *stamps, {"f": "1-2-3"})]


def test_a_parquet_path_is_neither_a_pattern_nor_a_partition(shared, load, tmp_path):
    (tmp_path / "year=2024").mkdir()
    for name, n in {"a [1].parquet": 1, "a 1.parquet": 2}.items():
        shared.sql(f"SELECT {n}::DECIMAL(4, 2) AS n").write_parquet(str(tmp_path / "year=2024" / name))
    loaded, rows = load(name="year=2024/a [1].parquet")
    assert (loaded.columns, rows) == ({"n": "DECIMAL(4,2)"}, [(1,)])
    with pytest.raises(SettingError, match="its own columns and types"):
        load(name="year=2024/a 1.parquet", decimal=",")


@pytest.mark.parametrize("name", ["loans/hmeq.csv", "loans/german.csv", "loans/taiwan.csv"])
def test_real_files_match_duckdbs_reading(shared, name):
    path = real_data(name)
    dq.load(shared, "t", path, replace=True)
    theirs = shared.execute(
        "FROM read_csv(?, auto_type_candidates = ['BIGINT', 'DOUBLE'])", [str(path)]
    ).fetchall()
    assert shared.execute("FROM t").fetchall() == theirs


@pytest.mark.parametrize("title", ["Staff,March", "Staff,March,,"])
def test_the_advice_for_a_title_above_a_table_of_words_works(read, tmp_path, title):
    (path := tmp_path / "staff.csv").write_text(f"{title}\nname,city,team,role\nAnn,Oslo,red,lead\n")
    with pytest.raises(DataError, match="If row 1 is a title, use --header 2"):
        read(path)
    assert read(path, header=2)[0] == {"name": ["Ann"], "city": ["Oslo"], "team": ["red"], "role": ["lead"]}
