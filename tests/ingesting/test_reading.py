"""The table's own types read each file, and nothing is rounded, cut or misread."""

import csv
import gzip
import io
import itertools
import shlex
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.fetching import column_types

FITS = {
    "INTEGER": {"12": "12", "12.0": "12", "1 200": "1200", "(7)": "-7", "1e3": "1000", "NA": None, "": None},
    "DECIMAL(6,2)": {"1.5": "1.50", "1.5000": "1.50", "1,234.56": "1234.56", "-0.07": "-0.07"},
    "DECIMAL(38,3)": {"12345678901234567890123456789.125": "12345678901234567890123456789.125"},
    "DOUBLE": {"0.10000000000000001": "0.1", "0.30000000000000004": "0.30000000000000004", "inf": "inf"},
    "FLOAT": {"0.1": "0.1", "16777216": "16777216.0"},
    "DATE": {"2026-03-31 00:00:00": "2026-03-31", "31.03.2026": "2026-03-31", "1 Mar 2026": "2026-03-01"},
    "TIMESTAMP": {"2026-03-31": "2026-03-31 00:00:00", "31/03/2026 1:05 PM": "2026-03-31 13:05:00"},
    "TIMESTAMP_NS": {"2026-03-31T10:00:00.123456789": "2026-03-31 10:00:00.123456789"},
    "TIMESTAMPTZ": {"2026-03-31T10:00:00+02:00": "2026-03-31 08:00:00+00"},
    "BOOLEAN": {"TRUE": "true", "0": "false", "yes": "true"},
    "VARCHAR": {"039": "039", "1.50": "1.50", "1E5": "1E5"},
    "INTEGER[]": {"[1, 2]": "[1, 2]"},
}
MISFITS = {
    "INTEGER": ["1.4", "039", "2147483648", "0x1F", "1_000", "NaN", "5%", "1e-1", "abc"],
    "UTINYINT": ["-1", "256"],
    "BIGINT": ["9223372036854775808", "9007199254740993.5"],
    "DECIMAL(6,2)": ["1.005", "10000", "9999.995", "0.001"],
    "DOUBLE": ["9007199254740993", "1234567890123456.78", "1e999", "003.21"],
    "FLOAT": ["16777217", "1e40", "0.123456789"],
    "DATE": ["2026-02-30", "2026-03-31 09:30", "24-01-02", "2026-03-31 nonsense", "20260331", "Mar 2026"],
    "TIMESTAMP": ["2026-03-31 10:00:00+02", "2026-03-31 10:00:00.1234567"],
    "TIMESTAMP_S": ["2026-03-31 10:00:00.5"],
    "TIMESTAMPTZ": ["2026-03-31 10:00:00", "2026-03-31"],
    "TIME": ["10:00:00.1234567", "2026-03-31 10:00", "25:00"],
    "BOOLEAN": ["2"],
    "INTERVAL": ["3"],
    "ENUM('a', 'b')": ["c"],
    "INTEGER[]": ["[1.4]"],
    "STRUCT(a INTEGER)": ['{"a": 1, "b": 2}'],
}


def as_csv(*lines):
    csv.writer(text := io.StringIO()).writerows(lines)
    return text.getvalue()


def test_a_cell_enters_exactly_or_stays_out_as_it_came(con, offer, rows):
    types = list(FITS | MISFITS)
    con.execute("SET TimeZone = 'UTC'")
    con.execute(f"CREATE TABLE t (id INT, {', '.join(f'c{i} {x}' for i, x in enumerate(types))})")
    cases = [(i, text) for i, x in enumerate(types) for text in (*FITS.get(x, ()), *MISFITS.get(x, ()))]
    lines = [[n, *(text * (i == j) for j in range(len(types)))] for n, (i, text) in enumerate(cases)]
    offer(as_csv(["id", *(f"c{i}" for i in range(len(types)))], *lines), max_share=1)
    entered = {int(n): cells for n, *cells in rows("SELECT COLUMNS(*)::VARCHAR FROM t")}
    kept = {int(n): cells for n, *cells in rows("FROM t_quarantine")}
    found = {
        (types[i], text): entered[n][i] if n in entered else ("out", kept[n][i])
        for n, (i, text) in enumerate(cases)
    }
    expected = {(x, text): value for x in FITS for text, value in FITS[x].items()}
    assert found == expected | {(x, text): ("out", text) for x in MISFITS for text in MISFITS[x]}


def test_numbers_agree_with_python_decimals(con, offer, rows):
    numbers = []
    given(st.lists(st.decimals(-(10**5), 10**5, places=4) | st.decimals(-99, 99, places=2), min_size=9))(
        lambda some: numbers.extend(some)
    )()
    con.execute("CREATE TABLE t (id INT, x DECIMAL(6, 2))")
    offer(as_csv(["id", "x"], *((i, f"{x:,f}") for i, x in enumerate(numbers))), max_share=1, decimal=".")
    assert rows() == [(i, x) for i, x in enumerate(numbers) if x == round(x, 2) and abs(x) < 10**4]


def test_the_order_of_dates_and_the_decimal_mark_are_remembered(offer, rows):
    offer("day;amount\n31/03/2026;1,5\n")
    assert offer("day;amount\n01/04/2026;1.234\n").status == "loaded"
    assert rows()[1] == (date(2026, 4, 1), 1234)
    assert offer("day;amount\n02/04/2026;1.5\n13/04/2026;2,5\n", max_share=1).quarantined == 1


def test_a_feed_that_changes_its_dates_is_held_and_then_trusted_no_more(con, offer, rows):
    offer("id,day\n1,31/03/2026\n")
    turned = offer("id,day\n2,04/12/2026\n3,04/13/2026\n")
    assert turned.reasons == ['"day" is written month first, where day first was expected']
    dq.release(con, turned.batch_id)
    doubtful = offer("id,day\n4,05/01/2026\n")
    assert doubtful.status == "held" and "--date-format" in doubtful.reasons[-1]
    dq.release(con, doubtful.batch_id, date_format="%m/%d/%Y")
    assert [day.month for _, day in rows()] == [3, 4, 4, 5]


# For each kind: a type, cells that prove the usual and the odd habit, an ambiguous cell, and its two values.
TURNS = {
    "order": ("DATE", "01/13/2026", "13/01/2026", "01/12/2009", date(2009, 1, 12), date(2009, 12, 1)),
    "decimal": ("DOUBLE", "1.5", "1,5", "1,234", 1234, 1.234),
}
ODD = {"order": ("date_format", "%d/%m/%Y"), "decimal": ("decimal", ",")}


@pytest.fixture(params=TURNS)
def turn(request, con, offer, rows):
    """A feed of one usual batch. `night` offers a row whose `b` is ambiguous, and `last` reads that."""
    sql_type, usual, odd, cell, as_usual, as_odd = TURNS[request.param]
    con.execute(f"CREATE TABLE t (id INT, a {sql_type}, b {sql_type}, c {sql_type})")
    ids = itertools.count()

    def night(a=cell, b=cell, c="", more=""):
        return offer(f"id|a|b|c\n{next(ids)}|{a}|{b}|{c}\n{more}", max_share=0.9)

    def last():
        return {as_usual: "usual", as_odd: "odd"}[rows("SELECT b FROM t ORDER BY id")[-1][0]]

    return SimpleNamespace(
        night=night, last=last, usual=usual, odd=odd, cell=cell, setting=ODD[request.param]
    )


def test_one_odd_batch_does_not_turn_later_ones(con, turn):
    turn.night(turn.usual)
    dq.release(con, turn.night(turn.odd).batch_id, **dict([turn.setting]))
    assert turn.last() == "odd"
    assert not turn.night()  # The feed may have changed for good.
    assert turn.night(turn.usual) and turn.last() == "usual"
    assert turn.night() and turn.last() == "usual"


def test_a_release_reads_an_ambiguous_column_as_the_rest_of_its_file(con, turn):
    turn.night(turn.usual, turn.usual)
    held = turn.night(turn.odd, more=f"x||{turn.cell}|\n")
    assert f"dq release DB 2 --{turn.setting[0].replace('_', '-')} {turn.setting[1]}" in str(held)
    assert dq.release(con, 2).quarantined == 1 and turn.last() == "odd"
    turn.night(turn.usual, turn.usual)
    con.execute("UPDATE t_quarantine SET id = '99'")
    assert dq.release(con, 2).quarantined == 0 and turn.last() == "odd"


def test_columns_that_disagree_hold_the_batch(con, turn):
    turn.night(turn.usual, turn.usual, turn.usual)
    assert "conflicts" in turn.night(turn.odd, c=turn.usual).reasons[0]
    assert [dq.release(con, 2).quarantined for _ in range(2)] == [1, 1]


def test_a_column_that_has_always_differed_keeps_its_habit(turn):
    turn.night(turn.usual, turn.odd)
    assert turn.night(turn.usual) and turn.last() == "odd"


def test_a_renamed_column_is_not_split_in_two(con, offer, rows):
    offer("id,paid\n1,5\n")
    command = offer("id,amount paid\n2,6\n").notes[0].partition("dq sql DB ")[2]
    con.execute(*shlex.split(command))
    dq.release(con, 2)
    assert rows() == [(1, 5), (2, 6)]


def test_a_few_quarantined_rows_do_not_decide_the_order(con, offer, rows):
    batch = (
        offer("id,day\n1,31/03/2026\n"),
        offer("id,day\n2,13/04/2026\n3,14/04/2026\n4,04/15/2026\n", max_share=1),
    )
    assert dq.release(con, batch[1].batch_id).quarantined == 1


@pytest.mark.parametrize("text", ["id,x\n1,01/02/2026\n", 'id,x\n1,"1,234"\n', "id;x\n1;1.234\n"])
def test_what_reads_two_ways_is_never_guessed(con, offer, text):
    with pytest.raises(dq.DqError, match="is ambiguous"):
        offer(text)
    con.execute(f"CREATE TABLE t (id INT, x {'DATE' if '/' in text else 'DOUBLE'})")
    assert "is ambiguous" in offer(text).reasons[-1]


def test_another_unit_does_not_pass_for_the_same_number(offer, rows):
    offer("id,price,rate\n1,$5.50,5%\n")
    assert offer("id,price,rate\n2,$6,6%\n3,7,0\n4,€8,8%\n5,$9,9\n6,$1,1%\n", max_share=1).quarantined == 2
    assert rows()[1:] == [(2, 6, 0.06), (3, 7, 0), (6, 1, 0.01)]
    assert "in €" in offer("id,price,rate\n7,€6,6%\n").reasons[0]


def test_a_marker_is_null_in_text_on_every_night(offer, rows):
    offer("n,note,country\nNA,NA,NA\n1,x,DE\n")
    offer("n,note,country\n2,NA,NA\n3,y,FR\n")
    assert rows("SELECT count(note), count(country) FROM t") == [(2, 4)]


def test_ragged_rows_stay_out_until_they_are_mended(con, offer, rows):
    good = "".join(f"{i},x,{i}\n" for i in range(300))
    batch = offer(f'id,name,n\n900,x\n{good}901,Smith, J,"a,b",,,,,7\n')
    assert column_types(con, "t")["n"] == "BIGINT"
    assert rows("SELECT dq_row, dq_line FROM t_quarantine") == [
        (1, "900,x"),
        (302, '901,Smith,J,"a,b",,,,,7'),
    ]
    con.execute("UPDATE t_quarantine SET n = '5', dq_line = NULL WHERE id = '900'")
    batch = dq.release(con, batch.batch_id)
    assert (batch.rows, batch.quarantined, rows()[-1]) == (301, 1, (900, "x", 5))
    assert rows("SELECT dq_row, id FROM t_quarantine") == [(302, "901")]


def test_a_narrow_first_night_has_a_way_out(con, offer, rows):
    assert "--type" in str(offer("amount,code,paid\n10,250,\n"))
    held = offer("amount,code,paid\n10.5,039,2026-03-31\n")
    assert "--type amount=DOUBLE --type code=VARCHAR" in str(held)
    dq.release(con, held.batch_id, types={"Amount": "decimal(9, 2)", "code": "text"})
    assert rows() == [(10, "250", None), (Decimal("10.5"), "039", date(2026, 3, 31))]
    with pytest.raises(dq.DqError, match="would change"):
        offer("amount,code,paid\n1,1,\n", types={"code": "INT"})
    dq.withdraw(con, held.batch_id)
    assert column_types(con, "t") == {"amount": "BIGINT", "code": "BIGINT", "paid": "VARCHAR"}
    dq.withdraw(con, 1)
    offer("total,code\n1,250\n", text="code", types={"total": "DOUBLE"})
    assert column_types(con, "t") == {"total": "DOUBLE", "code": "VARCHAR"}


def test_formats_with_types_of_their_own_are_not_rounded_either(con, offer, rows, tmp_path):
    con.execute("CREATE TABLE t (n INT, x DECIMAL(30, 20), day DATE, code VARCHAR)")
    lines = [
        '{"n": 1.0, "x": 0.12345678901234567891, "day": "2026-03-31", "code": "2026/1/1"}',
        '{"n": 1.4, "x": 1.125, "day": null, "code": "039"}',
    ]
    offer("\n".join(lines), ".jsonl", max_share=1)
    values = "(2.0::DOUBLE, 1.125::DOUBLE, TIMESTAMP '2026-03-31', '039'), (3, 1, '2026-03-31 10:00', '1')"
    con.execute(f"COPY (FROM (VALUES {values}) v(N, x, day, code)) TO '{tmp_path}/a.parquet'")
    book = openpyxl.Workbook()
    for line in (["n", "x", "day", "code"], [4, 4.125, datetime(2026, 3, 31), "007"], [4.5, 1, None, 210]):
        book.active.append(line)
    book.save(tmp_path / "a.xlsx")
    dq.ingest(con, "t", [tmp_path / "a.parquet", tmp_path / "a.xlsx"], max_share=1)
    day = date(2026, 3, 31)
    assert rows() == [
        (1, Decimal("0.12345678901234567891"), day, "2026/1/1"),
        (2, Decimal("1.125"), day, "039"),
        (4, Decimal("4.125"), day, "007"),
    ]
    assert rows("SELECT n, day FROM t_quarantine") == [
        ("1.4", None),
        ("3.0", "2026-03-31 10:00:00"),
        ("4.5", None),
    ]
    assert "leading zeros" in offer('{"n": 5, "x": 1, "day": null, "code": 39}', ".json").reasons[0]
    assert [offer(f"n,x,day,code\n6,,,{code}\n").status for code in ("39", "390")] == ["held", "loaded"]


def test_a_held_batch_keeps_every_type_through_its_text(con, rows, tmp_path):
    cells = (
        "0.1::DOUBLE + 0.2 AS a, 1e300 AS b, 1.125::DOUBLE AS c, "
        "TIMESTAMPTZ '2026-03-31 10:00:00.5+02' AS d, "
        "[' a\"b', NULL] AS e, {'x': 1.5, 'y': DATE '2026-01-01'} AS f, "
        "'\\xAA'::BLOB AS g, ' padded ' AS h, '' AS i, "
        "INTERVAL 3 DAYS AS j, '\"1\"'::JSON AS k, 1.125 AS l, MAP {'a': 1} AS m, 0.1::FLOAT AS n"
    )
    con.execute(f"SET TimeZone = 'Asia/Tokyo'; COPY (SELECT {cells}) TO '{tmp_path}/a.parquet'")
    failing = {"checks": {"few": {"query": "FROM dq_row_count('t', low := 5)"}}}
    dq.release(con, dq.ingest(con, "t", tmp_path / "a.parquet", checks=failing).batch_id)
    assert rows() == rows(f"FROM '{tmp_path}/a.parquet'")


def test_content_is_repeated_under_any_name_order_or_packing(con, offer, rows, tmp_path):
    offer("a,b\n1,x\n2,\n")
    (tmp_path / "again.csv.gz").write_bytes(gzip.compress(b'Export\r\n\r\nB;A\r\n;2\r\n"x";1\r\n'))
    assert dq.ingest(con, "t", tmp_path / "again.csv.gz").status == "repeated"
    assert [offer(text).status for text in ("a,b\n1,\n2,x\n", "a,b\n", "a,b\n")] == ["loaded"] * 3
    assert offer("a,b\n1.0,x\n2.0,\n").reasons == ["It was loaded as batch 1"]
    dq.load(con, "u", tmp_path / "night1.csv")
    assert [offer(text, table="u").status for text in ("a,b\n3,y\n", "a,b\n1,x\n2,\n")] == [
        "loaded",
        "repeated",
    ]


def test_a_json_column_of_nulls_gets_its_type_later(offer, rows):
    offer('{"a": null, "tags": []}', ".json")
    offer('{"a": 2.5, "tags": ["x"]}', ".json")
    assert rows() == [(None, []), (2.5, ['"x"'])]


def test_a_decimal_with_no_fixed_scale_gains_decimals(con, offer, rows, tmp_path):
    for number in ("1.5::DECIMAL(38, 1)", "2.25::DECIMAL(38, 2)"):
        con.execute(f"COPY (SELECT {number} AS x) TO '{tmp_path}/a.parquet'")
        dq.ingest(con, "t", tmp_path / "a.parquet")
    assert rows() == [(Decimal("1.5"),), (Decimal("2.25"),)]


def test_a_marker_among_later_numbers_erases_no_text(offer, rows):
    offer("id,allergy,surname,paid\n1,None,Li,1.5\n2,nuts,Wu,2.5\n")
    batch = offer("id,allergy,surname,paid\n3,None,NA,None\n4,soy,Ng,NA\n5,soy,Ng,#VALUE!\n")
    offer("id,allergy,surname,paid\n6,None,NA,3.5\n")
    assert rows("SELECT count(allergy), count(surname), count(paid) FROM t") == [(6, 6, 3)]
    assert batch.notes == [f'Read {x} as NULL in 1 cell: "paid" (1).' for x in ("#VALUE!", "NA", "None")]


def test_a_text_columns_markers_are_those_of_its_first_values(con, offer, rows):
    first = offer("n,note,kept,late\nNA,NA,NA,None\n1,xyz,xyz,\n", text=["kept"])
    second = offer("n,note,kept,late\nNA,NA,x,None\nNone,NA,None,\n2,None,y,\n")
    assert [x for x in first.notes + second.notes if "as NULL" in x] == [
        'Read NA as NULL in 2 cells: "n" (1), "note" (1).',
        'Read None as NULL in 1 cell: "late" (1).',
        'Read NA as NULL in 3 cells: "note" (2), "n" (1).',
        'Read None as NULL in 2 cells: "n" (1), "late" (1).',
    ]
    dq.withdraw(con, first.batch_id)
    offer("n,note,kept,late\n3,NA,NA,None\n4,z,z,nuts\n")
    assert rows("FROM t WHERE n IN (2, 3)") == [(2, "None", "y", None), (3, None, "NA", "None")]


@pytest.mark.parametrize("name", ["diagnosis_code", "member_no", "k"])
def test_a_code_is_not_read_as_an_amount(con, offer, rows, name):
    odd = ["250.00", "250.0", "1E3", "12-", "+49", "(7)"]
    offer(f"{name},visits\n25001,1\n", key=name if name == "k" else ())
    batch = offer(as_csv([name, "visits"], [4019, "12.0"], *([x, 1] for x in odd)), max_share=1)
    assert f"--type {name}=VARCHAR" in str(batch)
    assert dq.release(con, batch.batch_id).quarantined == len(odd)
    assert rows() == [(25001, 1), (4019, 12)]
    dq.release(con, batch.batch_id, types={name: "VARCHAR"})
    assert [x for x, _ in rows()[2:]] == odd


def test_codes_that_pandas_wrote_as_floats_are_read(con, offer, rows):
    offer("zip_code,n\n31001,1\n")
    batch = offer("zip_code,n\n31002.0,2\n,3\n31003.0,x\n", max_share=1)
    con.execute("UPDATE t_quarantine SET n = '4'")
    dq.release(con, batch.batch_id)
    assert rows() == [(31001, 1), (31002, 2), (None, 3), (31003, 4)]


def test_a_workbooks_code_keeps_the_zeros_of_its_format(con, offer, rows, tmp_path):
    offer("diagnosis_code,visits\n25001,1\n")
    book = openpyxl.Workbook()
    for line in ("diagnosis_code", "visits"), (4019, 12), (250, 1):
        book.active.append(line)
    book.active["B2"].number_format = book.active["A3"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    dq.ingest(con, "t", tmp_path / "a.xlsx", max_share=1)
    assert (rows()[1:], rows("SELECT diagnosis_code FROM t_quarantine")) == ([(4019, 12)], [("250.00",)])
