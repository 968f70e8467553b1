"""Read the formats that state their own types: JSON and Parquet."""

import mmap
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.parsers import ISO_DATES
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.wording import cause, listed
from dq_plugin.loading.sources import Source
from dq_plugin.loading.spellings import two_ways
from dq_plugin.loading.text import copy_text, sql_path

RECORDS = "_dq_records"  # a temporary table
# A DOUBLE holds any number of up to 15 digits.
_LONG_NUMBER = rb"(?<![\d.])-?[\d.]{16,}(?:[eE][-+]?\d+)?"
_ZEROS, _ZEROED = b"0" * 16, bytes.maketrans(b"123456789.", b"0" * 10)
_BLOCK = 1 << 20
_STRING_OR_LONG_NUMBER = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|' + _LONG_NUMBER)


def json_select(
    con: duckdb.DuckDBPyConnection, source: Source, encoding: str, as_found: bool
) -> tuple[str, list[str]]:
    """Fill `RECORDS`, and give a query on it that turns ISO strings into dates, with notes."""
    with TemporaryFile() as copy, reading_errors(source):
        _copy(source, encoding, copy)
        return _typed_select(con, copy, as_found)


def stage_untyped(
    con: duckdb.DuckDBPyConnection, source: Source, encoding: str
) -> tuple[dict[str, str], list[str]]:
    """Fill `RECORDS` with JSON values that have lost no digit, and give the types and notes of a load."""
    with TemporaryFile() as copy, TemporaryFile() as quoted, reading_errors(source):
        _copy(source, encoding, copy)
        select, notes = _typed_select(con, copy, as_found=False)
        types = column_types(con, f"({select})")
        with mmap.mmap(copy.fileno(), 0) as content:
            long = _numbers(filter(_is_longer_than_needed, _long_numbers(content)))
            changed = {text for text, number in long.items() if Decimal(repr(float(number))) != number}
            quoted.write(_with_quotes(content, changed) if changed else content)
        _stage(con, quoted, dict.fromkeys(types, "JSON"))
    return types, notes


def _copy(source: Source, encoding: str, copy: IO[bytes]) -> None:
    copy_text(source, encoding, copy)
    copy.seek(0)
    # DuckDB would make up a column.
    if not copy.read(4096).strip(b"[] \t\n"):
        raise DataError(f"{source.path} is empty: with no records, it names no columns.")


def _typed_select(con: duckdb.DuckDBPyConnection, copy: IO[bytes], as_found: bool) -> tuple[str, list[str]]:
    guessed = types = _stage(con, copy)
    if any("DOUBLE" in each for each in types.values()):
        types = _keep_long_numbers(con, copy, types)
    values = ", ".join(
        f"{_value(con, cell, sql_type, as_found)} AS {cell}"
        for cell, sql_type in zip(map(identifier, types), types.values(), strict=True)
    )
    notes = []
    if mixed := [f'"{name}"' for name in types if types[name] == "JSON"]:
        kept = "text" if as_found else "JSON"
        notes.append(f"{listed(mixed, 5)} stays {kept}: its values are of several types, or all null.")
    if long := [f'"{name}"' for name in types if types[name] != guessed[name]]:
        notes.append(f"The numbers in {listed(long, 5)} stay text: a DOUBLE would change their last digits.")
    return f"SELECT {values} FROM temp.{RECORDS}", notes


def parquet_select(source: Source) -> str:
    """A query that gives the rows of this one file."""
    return f"FROM read_parquet({sql_path(source.content)}, hive_partitioning = false)"


@contextmanager
def reading_errors(source: Source) -> Iterator[None]:
    """Name the user's file, and not our copy, in DuckDB's complaint."""
    try:
        yield
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        problem = re.sub(r"/dev/fd/\d+", lambda _: source.path.name, cause(error))
        # The rest is advice on read_json's parameters, which a load does not take.
        raise DataError(f"Cannot load {source.path}: {problem.partition(' Try ')[0]}") from None


def _stage(
    con: duckdb.DuckDBPyConnection, copy: IO[bytes], types: dict[str, str] | None = None
) -> dict[str, str]:
    pairs = ", ".join(f"{literal(name)}: {literal(sql_type)}" for name, sql_type in (types or {}).items())
    columns = f", columns = {{{pairs}}}" if types else ""
    con.execute(sqlfiles.query("loading/stage_records", path=sql_path(copy), columns=columns))
    return column_types(con, f"temp.{RECORDS}")


def _keep_long_numbers(
    con: duckdb.DuckDBPyConnection, copy: IO[bytes], types: dict[str, str]
) -> dict[str, str]:
    """Stage the records again, with text for each DOUBLE, however nested, that has lost digits."""
    with mmap.mmap(copy.fileno(), 0) as content, TemporaryFile() as quoted:
        if not (spoiled := _spoiled(_long_numbers(content))):
            return types
        quoted.write(_with_quotes(content, spoiled))
        # Where a DOUBLE has become something else, a quoted number stands.
        words = (re.split(r"(\W)", each) for each in _stage(con, quoted).values())
        types = {
            name: "".join(
                "VARCHAR" if old == "DOUBLE" != new else old
                for old, new in zip(re.split(r"(\W)", sql_type), next(words), strict=True)
            )
            for name, sql_type in types.items()
        }
        return _stage(con, quoted, types)


def _with_quotes(content: mmap.mmap, numbers: set[bytes]) -> bytes:
    return _STRING_OR_LONG_NUMBER.sub(lambda m: b'"%s"' % m[0] if m[0] in numbers else m[0], content)


def _long_numbers(content: mmap.mmap) -> set[bytes]:
    """A search for the pattern takes twenty times as long as one for zeros, in a copy that has only those."""
    found, number = set(), re.compile(_LONG_NUMBER)
    for start in range(0, len(content), _BLOCK):
        for run in re.finditer(
            _ZEROS + b"0*", content[start : start + _BLOCK + len(_ZEROS)].translate(_ZEROED)
        ):
            at = start + run.start()
            if match := number.match(content, at - 1) or number.match(content, at):
                found.add(match[0])
    return found


def _is_longer_than_needed(text: bytes) -> bool:
    """Most programs write a DOUBLE's shortest form, which no other number has."""
    return text.count(b".") < 2 and repr(float(text)).encode() != text


def _numbers(texts: Iterable[bytes]) -> dict[bytes, Decimal]:
    return {text: Decimal(text.decode()) for text in texts if text.count(b".") < 2}


def _spoiled(texts: set[bytes]) -> set[bytes]:
    """The numbers whose whole part a DOUBLE would change, or which it would make equal to another."""
    if not any(map(_is_longer_than_needed, texts)):
        return set()
    numbers = _numbers(texts)
    doubles = Counter(map(float, set(numbers.values())))
    return {
        text
        for text, number in numbers.items()
        if doubles[float(number)] > 1 or abs(Decimal(repr(float(number))) - number) >= 1
    }


def _value(con: duckdb.DuckDBPyConnection, cell: str, sql_type: str, as_found: bool) -> str:
    if sql_type == "JSON" and as_found:
        return f"json_extract_string({cell}, '$')"
    return _dated(con, cell, as_found) if sql_type == "VARCHAR" else cell


def _dated(con: duckdb.DuckDBPyConnection, cell: str, as_found: bool) -> str:
    for parser in ISO_DATES:
        misfits = f"FROM temp.{RECORDS} WHERE {cell} IS NOT NULL AND NOT {parser.fits(cell)} LIMIT 1"
        if not value(con, f"SELECT count(*) FROM ({misfits})"):
            if as_found and two_ways(con, f"temp.{RECORDS}", cell, parser):
                return cell
            value_of = parser.value(cell)
            # A time is kept to the microsecond, and finer ones must not merge.
            finer = rf"FROM temp.{RECORDS} WHERE regexp_matches({cell}, '\.\d{{7}}')"
            apart = value(con, f"SELECT count(DISTINCT {cell}) = count(DISTINCT {value_of}) {finer}")
            return value_of if apart else cell
    return cell
