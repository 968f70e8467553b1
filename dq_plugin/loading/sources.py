"""Open a file, unpack it, and tell its format by its first bytes and its name."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any, Literal
from zipfile import BadZipFile, ZipFile

from dq_plugin.db.connections import DATABASE_MARK, refuse_url
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.wording import cause, listed

Format = Literal["csv", "json", "parquet", "workbook"]

_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
}
PACKED = (".gz", ".bz2", ".xz", ".zip")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_ZIP = (b"PK\3\4", b"PK\5\6")
_PARQUET = b"PAR1\x15"
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_UNPACK, _EXPORT = "Unpack it, and name a file in it.", "Export its table as CSV or Parquet."
_OTHER_FORMATS = {
    rb".{257}ustar[\0 ]": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", "Unpack it with unzstd."),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", "Unpack it with unlz4."),
    rb"\xd0\xcf\x11\xe0": (
        "an .xls workbook or one with a password",
        "Save it as .xlsx or CSV, with no password.",
    ),
    rb"%PDF-": ("a PDF document", _EXPORT),
    rb"(\xef\xbb\xbf)?\s*<(?i:\?xml|!doctype|html|table)\b": ("an XML or HTML document", _EXPORT),
    rb"SQLite format 3\0": ("an SQLite database", "Give it as a URL: sqlite:///FILE."),
    DATABASE_MARK: ("a DuckDB database", _EXPORT),
    rb"ARROW1\0|FEA1\0": ("an Arrow or Feather file", _EXPORT),
    rb"Obj\x01": ("an Avro file", _EXPORT),
    rb"ORC[\0-\x08\x0a-\x1f]": ("an ORC file", _EXPORT),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": ("a SAS data set", _EXPORT),
    rb"\$FL[23]@": ("an SPSS file", _EXPORT),
    rb"<stata_dta>": ("a Stata file", _EXPORT),
    rb"(RDX\d\n)?X\n\0\0\0": ("an R data file", _EXPORT),
}
_HEAD_BYTES = 512  # A tar archive names itself the latest, within its first block.
_MOST_LAYERS = 3  # A gzipped file in a zip archive has two.


@dataclass(frozen=True)
class Source:
    """A file's unpacked content, ready to be read once."""

    path: Path
    format: Format
    content: IO[bytes]
    head: bytes
    notes: list[str]


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    """The content of a file. Damage that shows while the block reads it is reported as the file's."""
    check_file(path)
    with ExitStack() as stack:
        try:
            yield _unpack(path, stack)
        except (EOFError, zlib.error, lzma.LZMAError, BadZipFile, OSError) as error:
            # gzip and bz2 raise an OSError, but only the system's have a number.
            if isinstance(error, OSError) and error.errno:
                raise
            kind = path.suffix[1:].replace("gz", "gzip") or "compressed"
            raise DataError(f"{path} is not a whole {kind} file ({cause(error)}). Fetch it again.") from None


def check_file(path: Path) -> None:
    """Refuse a path that is not a file that we may read."""
    refuse_url(path)
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file in it.")
    if not os.access(path, os.R_OK):
        raise DataError(f"{path} {'may not be read' if path.exists() else 'does not exist'}.")


def read_text(path: Path) -> str:
    """A file of settings or SQL."""
    check_file(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _unpack(path: Path, stack: ExitStack) -> Source:
    content: Any = stack.enter_context(path.open("rb"))
    name = PurePosixPath(path.name.lower())
    notes: list[str] = []
    for layer in range(_MOST_LAYERS + 1):
        head = content.peek(_HEAD_BYTES)[:_HEAD_BYTES]
        if name.suffix in PACKED:
            name = name.with_suffix("")
        if name.suffix in _OTHER_WORKBOOKS:
            raise DataError(f"{path} is a kind of workbook that cannot be read. Save it as .xlsx or CSV.")
        if head.startswith((*_ZIP, _PARQUET)) and (layer or not content.seekable()):
            # These formats are read from their end.
            shutil.copyfileobj(content, content := stack.enter_context(TemporaryFile()))  # noqa: SIM115
            content.seek(0)
        if head.startswith(_ZIP):
            archive = stack.enter_context(ZipFile(content))
            if "[Content_Types].xml" in archive.namelist():
                return Source(path, "workbook", content, head, notes)
            member = _member(path, archive, notes)
            name = PurePosixPath(member.lower())
            try:
                inner = archive.open(member)
            except RuntimeError:
                raise DataError(f"{path} has a password, or a rare kind of compression. {_UNPACK}") from None
        elif opener := next((each for mark, each in _COMPRESSED.items() if re.match(mark, head)), None):
            inner = opener(content)
        else:
            for mark, (what, remedy) in _OTHER_FORMATS.items():
                if re.match(mark, head, re.DOTALL):
                    raise DataError(f"{path} is {what}, which cannot be loaded. {remedy}")
            form = "parquet" if head.startswith(_PARQUET) else _SUFFIXES.get(name.suffix, "csv")
            return Source(path, form, content, head, notes)
        content = stack.enter_context(io.BufferedReader(inner))  # type: ignore[type-var]
    raise DataError(f"{path} holds archives within archives. {_UNPACK}")


def _member(path: Path, archive: ZipFile, notes: list[str]) -> str:
    """The archive's only file, or its only one that is named like a table."""
    # macOS adds a hidden file for each.
    names = [name for name in archive.namelist() if not re.search(r"(^|/)\.[^/]*$|/$", name)]
    tables = [name for name in names if _SUFFIXES.keys() & PurePosixPath(name.lower()).suffixes] or names
    if not tables:
        raise DataError(f"{path} is empty.")
    if len(tables) > 1:
        raise DataError(f"{path} holds several files: {listed(tables, 5)}. {_UNPACK}")
    if others := [name for name in names if name != tables[0]]:
        notes.append(f"Read {tables[0]} from the archive, and not {listed(others, 3)}.")
    return tables[0]
