"""Archives, other formats, addresses, and the advice that errors give."""

import bz2
import gzip
import io
import lzma
import os
import re
import shlex
import sqlite3
import tarfile
import traceback
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from dq_plugin.db.errors import DataError
from tests.support import ROOT

CSV = b"n\n1\n2\n"
TABLE = pa.table({"n": [1, 2]})


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def zipped(files):
    def write(content):
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, each in files.items():
                archive.writestr(name, each)

    return written(write)


def workbook(content):
    book = openpyxl.Workbook()
    for value in ("n", 1, 2):
        book.active.append([value])
    book.save(content)


def tar(content):
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


PARQUET = written(lambda content: pyarrow.parquet.write_table(TABLE, content))
READABLE = {
    "mac.zip": zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "x", "README.txt": "x"}),
    "json.zip": zipped({"A.JSONL": '{"n": 1}\n{"n": 2}'}),
    "parquet.zip": zipped({"a.parquet": PARQUET}),
    "book.zip": zipped({"a.xlsx": written(workbook)}),
    "twice.zip": zipped({"a.csv.gz": gzip.compress(CSV)}),
    "a.csv.bz2": bz2.compress(CSV),
    "a.csv.xz": lzma.compress(CSV),
    "gzipped.csv": gzip.compress(CSV),
    "part-0": PARQUET,
    "book.csv": written(workbook),
}
UNREADABLE = {
    "several files: a.csv, b.csv": zipped({"a.csv": CSV, "b.csv": CSV}),
    "is empty": zipped({}),
    "not a whole zip": zipped({"a.csv": CSV})[:-30],
    "no .xlsx workbook": zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": "<a/>"}),
    "Invalid data": bz2.compress(CSV)[:10] + bytes(40),
    "tar archive": written(tar),
    "Zstandard": pa.compress(CSV, "zstd", asbytes=True),
    "Feather": written(lambda content: pyarrow.feather.write_feather(TABLE, content)),
    "HTML": b"<!DOCTYPE html>\n<p>Sign in",
    "binary file": bytes(range(256)),
}


@pytest.mark.parametrize("name", READABLE)
def test_packed_and_misnamed_files(read, tmp_path, name):
    (tmp_path / name).write_bytes(READABLE[name])
    assert read(tmp_path / name)[0] == {"n": [1, 2]}


@pytest.mark.parametrize("complaint", UNREADABLE)
def test_other_formats_are_named(read, tmp_path, complaint):
    (tmp_path / "f.zip").write_bytes(UNREADABLE[complaint])
    with pytest.raises(DataError, match=complaint):
        read(tmp_path / "f.zip")


def test_databases_are_named(read, db, tmp_path):
    dq.connect(db).close()
    sqlite3.connect(tmp_path / "lite").execute("CREATE TABLE t (n)").connection.close()
    for path, name in [(db, "DuckDB"), (tmp_path / "lite", "SQLite")]:
        with pytest.raises(DataError, match=name):
            read(path)


def test_a_pipe(read):
    reading, writing = os.pipe()
    os.write(writing, CSV)
    os.close(writing)
    assert read(f"/dev/fd/{reading}")[0] == {"n": [1, 2]}
    os.close(reading)


def test_json_numbers_keep_their_digits(read, tmp_path, monkeypatch):
    monkeypatch.setattr("dq_plugin.loading.records._BLOCK", 7)  # so that each number spans blocks
    (tmp_path / "f.json").write_text(
        '[{"a": 90000000000000000001, "b": {"c": [9007199254740993, 0.5], "d": 0.30000000000000004},'
        ' "e": 9007199254740993, "f": "x 90000000000000000001", "g": 1e22, "h": 0.100000000000000000001},'
        ' {"a": 7, "h": 0.100000000000000000002}]'
    )
    found, _ = read(tmp_path / "f.json")
    assert found["a"] == ["90000000000000000001", "7"]
    assert [values[0] for values in list(found.values())[1:]] == [
        {"c": ["9007199254740993", "0.5"], "d": 0.1 + 0.2},
        *(9007199254740993, "x 90000000000000000001", 1e22, "0.100000000000000000001"),
    ]


def test_short_rows_are_short_whatever_their_quotes_hold(read, tmp_path):
    (tmp_path / "f.csv").write_text('"a";"b";"c"\n' + '"x|y, z";"1"\n' * 4)
    with pytest.raises(DataError, match="2 fields, not 3"):
        read(tmp_path / "f.csv")


@pytest.mark.parametrize(
    "address", ["https://ann:se same@/db", "s3://bucket/a.csv?sig=same", "dbname=a password=same"]
)
def test_an_address_is_refused_and_not_shown(shared, address):
    attempts = [lambda given: dq.load(shared, "u", given), dq.connect]
    for attempt in attempts:
        for given in (address, Path(address)):
            with pytest.raises(dq.DqError, match="not a file") as caught:
                attempt(given)
            assert "same" not in "".join(traceback.format_exception(caught.value))
    for arguments in (["load", address, "t", "a.csv"], ["models", address]):
        assert "not a file" in str(CliRunner().invoke(app, arguments).exception)


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (b"a,b\n13-Mar-11,25.12.10 9:30\n", (date(2011, 3, 13), datetime(2010, 12, 25, 9, 30))),
        (b"a,b\n12/25/24,4 Mar 11\n", (date(2024, 12, 25), date(2011, 3, 4))),
        (b"a,b\n01.02.2024,3-Mar-11\n", (date(2024, 2, 1), date(2011, 3, 3))),
        (b"a;b\n1,234;5,678%\n", (1234, 56.78)),
        ("a,b\né,1\n".encode("cp1252"), ("é", 1)),
        ("a,b\né,1\n".encode("utf-16"), ("é", 1)),
        ("a,b\né,1\n".encode("utf-16-be"), ("é", 1)),
        ("a,b\né,1\n".encode("utf-32"), ("é", 1)),
        (b"a,b\nx,1\nTotal,1\nPrinted today\nPage 1\n", ("x", 1)),
        (b'a,b\nx,1\nx,1\nx,1\n"Two\nlines"\nEnd\n', ("x", 1)),
        (b"$1.50,x\n$2.50,y\n", (2.5, "y")),
        (b"Title\na,,c\nx,1,2\n", ("x", 1, 2)),
    ],
)
def test_following_the_first_advice_of_each_error_loads_the_file(shared, tmp_path, content, row):
    (tmp_path / "f.csv").write_bytes(content)
    options = {"date_format": []}
    for _ in range(3):
        try:
            dq.load(shared, "t", tmp_path / "f.csv", replace=True, **options)
            break
        except DataError as error:
            flag, value = re.search(r"""--([a-z-]+) ('.*?'|".*?"|[^\s,]*[^\s,.])""", str(error)).groups()
            (value,) = shlex.split(value)
            if flag == "date-format":
                options["date_format"].append(value)
            else:
                options[flag] = int(value) if value.isdigit() else value
    else:
        pytest.fail(f"{options} did not help")
    assert shared.execute("FROM t").fetchall()[-1] == row


def test_the_manuals_folder_recipe_keeps_a_later_files_columns(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("claims").mkdir()
    pyarrow.parquet.write_table(TABLE, "claims/1.parquet")
    shared.execute(re.search(r"CREATE VIEW claims [^;`]*", (ROOT / "docs" / "loading.md").read_text())[0])
    pyarrow.parquet.write_table(pa.table({"new": ["x"], "n": [2.5]}), "claims/2.parquet")
    assert shared.execute("SELECT n, new FROM claims").fetchall() == [(1, None), (2, None), (2.5, "x")]
