"""Turn a text file into the one form that DuckDB's readers take: UTF-8, with one kind of line end."""

import gzip
import mmap
import os
import shutil
import zlib
from pathlib import Path

from dq_plugin.db.errors import DataError


def check_file(path: Path) -> None:
    """Refuse a path that is not a file that we may read."""
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file in it.")
    if not os.access(path, os.R_OK):
        raise DataError(f"{path} {'may not be read' if path.exists() else 'does not exist'}.")


def copy_text(path: Path, copy: Path, encoding: str) -> None:
    """Copy a file, gzipped or not, without its byte-order mark."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with (
            opener(path, "rt", encoding=encoding) as source,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            out.write(source.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(source, out)
    except UnicodeError:
        raise DataError(
            f"{path} is not {encoding.upper()} text.\n"
            "Name its encoding, such as --encoding cp1252, cp1251 or utf-16, or save it as UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path} is not a whole gzip file ({error}). Fetch it again.") from None


def cut_footer(copy: Path, lines: int) -> None:
    """Cut off the last lines that hold anything but spaces and separators."""
    if not copy.stat().st_size:
        return
    with copy.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            end = len(content)
            while lines and end:
                start = content.rfind(b"\n", 0, end - 1) + 1
                lines -= bool(content[start:end].strip(b' \t\n",;|'))
                end = start
        file.truncate(end)
