"""Turn a text file into the one form that DuckDB's readers take: UTF-8, with one kind of line end.

The copy is a `TemporaryFile`. That has no name, so it goes with the process, however the process ends.
"""

import codecs
import glob
import io
import mmap
import os
import re
from collections import Counter
from pathlib import Path
from typing import IO

from dq_plugin.db.errors import DataError
from dq_plugin.db.quoting import literal
from dq_plugin.loading.sources import Source

_CHUNK = 1 << 16
_TABLE_TEXT = re.compile(r"(?=.*[,;|\t\r\n])[^\0-\x08\ud800-\uf8ff]+")
# A line's first lone quote, where it ends a field.
_CLOSING_QUOTE = re.compile(rb'([^"]|"")*"([,;|\t]|\s*$)')


def sql_path(file: IO[bytes]) -> str:
    """SQL for a path by which DuckDB can read an open file from its start."""
    file.seek(0)
    file.flush()
    path = f"/dev/fd/{file.name}" if isinstance(file.name, int) else str(Path(file.name).absolute())
    # DuckDB takes a path for a pattern, and "a [1].parquet" must not match "a 1.parquet".
    return literal(glob.escape(path))


def is_plain(source: Source, encoding: str) -> bool:
    """Whether DuckDB can read a file where it is: it is not packed, nor a pipe, nor in another encoding."""
    is_file = isinstance(getattr(source.content, "raw", None), io.FileIO) and source.content.seekable()
    return is_file and codecs.lookup(encoding).name in ("utf-8", "utf-8-sig") and b"\0" not in source.head


def copy_text(source: Source, encoding: str, copy: IO[bytes]) -> None:
    """Copy a file's content, without its byte-order mark."""
    head, is_wide = source.head, codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    try:
        if head.count(0) > len(head) / 8 and not is_wide:
            raise UnicodeError
        # A bad byte becomes a character that cannot be encoded, which tells its place.
        with io.TextIOWrapper(source.content, encoding, "surrogateescape") as text:
            copy.write(text.read(1).removeprefix("\ufeff").encode())
            while chunk := text.read(_CHUNK):
                copy.write(chunk.encode())
    except UnicodeError as error:
        place, advice = "", _encoding_advice(head)
        if isinstance(error, UnicodeEncodeError) and b"\0" not in head:
            copy.write(error.object[: error.start].encode() + b"?")
            copy.seek(0)
            lines = Counter(map(bytes.isascii, copy))
            place = f": line {lines.total():,} has the byte 0x{ord(error.object[error.start]) & 0xFF:02X}"
            if lines[False] and codecs.lookup(encoding).name.startswith("utf-8"):
                advice = (
                    "Correct that line. The text before it is UTF-8, which another encoding would garble."
                )
        raise DataError(f"{source.path} is not {encoding.upper()} text{place}.\n{advice}") from None
    copy.flush()


def _encoding_advice(head: bytes) -> str:
    if b"\0" not in head:
        return "Name its encoding, such as --encoding cp1252 or cp1251, or save it as UTF-8."
    marked = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
    names = [name for mark, name in marked.items() if head.startswith(mark)]
    # Without a mark, the right one gives separators and line ends, and no control characters.
    readings = {name: head.decode(name, "ignore") for name in ("utf-16-le", "utf-16-be")}
    names += [name for name, text in readings.items() if _TABLE_TEXT.fullmatch(text)]
    if names:
        return f"Add --encoding {names[0]}."
    return "It is a binary file of an unknown kind. Export its table as CSV or Parquet."


def cut_footer(copy: IO[bytes], rows: int) -> str:
    """Cut off the last rows that hold anything but spaces and separators, and give their text."""
    if not copy.seek(0, os.SEEK_END):
        return ""
    with mmap.mmap(copy.fileno(), 0) as content:
        end = len(content)
        while rows and end:
            start = content.rfind(b"\n", 0, end - 1) + 1
            if content[start:end].count(b'"') % 2 and _CLOSING_QUOTE.match(content[start:end]):
                # A quoted value that spans lines.
                while start and content[start:end].count(b'"') % 2:
                    start = content.rfind(b"\n", 0, start - 1) + 1
            rows -= bool(content[start:end].strip(b' \t\n",;|'))
            end = start
        footer = content[end:].decode()
    copy.truncate(end)
    return footer
