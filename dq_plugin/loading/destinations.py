"""Name what is made from a file: its table, and new files beside it."""

import itertools
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import duckdb

from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.files import is_writable
from dq_plugin.db.quoting import literal
from dq_plugin.loading.sources import PACKED

_STEM_BYTES = 200
"""A file's name has at most 255 bytes, and ours add a number and suffixes."""
_TABLE_LENGTH = 60
_STREAMS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def stem(file: Path) -> str:
    """A file's name without its suffixes, nor signs that DuckDB, a shell or a terminal would act on.

    >>> stem(Path("in/Claims 2024.Q1.csv.gz")), stem(Path("-a?b.xlsx")), stem(Path(".csv"))
    ('Claims 2024.Q1', 'a_b', 'csv')
    """
    while file.suffix.lower() in PACKED:
        file = file.with_suffix("")
    name = file.stem if file.suffix[1:2].isalpha() else file.name
    name = "".join(x if _is_letter(x) or x in " .,()&+'-" else "_" for x in name).strip(" .-")
    # A database is named by its file, up to the first dot. With a schema's name, it would be ambiguous.
    name = re.sub(r"(?i)^(information_schema|pg_catalog)(?=\.|$)", r"\1_", name)
    return name.encode()[:_STEM_BYTES].decode(errors="ignore") or "data"


def table_name(con: duckdb.DuckDBPyConnection, file: Path) -> str:
    """A name after the file's that needs no quotes in SQL, and is neither DuckDB's nor the plugin's."""
    text = unicodedata.normalize("NFKC", stem(file)).lower()
    name = "_".join("".join(x if _is_letter(x) else " " for x in text).split())[:_TABLE_LENGTH].strip("_")
    is_keyword = value(
        con,
        f"SELECT {literal(name)} IN (SELECT keyword_name FROM duckdb_keywords() "
        "WHERE keyword_category <> 'unreserved')",
    )
    return (
        f"data_{name}"
        if is_keyword or re.match(r"\d|(dq|duckdb|pragma|sqlite)(_|$)", name)
        else name or "data"
    )


def folder_for(file: Path) -> Path:
    """The file's own folder, or the current one if that may not be written or the file is a stream."""
    beside = [file.parent] if file.is_file() and file.parent not in _STREAMS else []
    for folder in (*beside, Path()):
        if is_writable(folder):
            return folder
    raise SettingError(
        f'Neither the folder of "{file}" nor the current one may be written. Change to one that may.'
    )


def free_stem(folder: Path, wanted: str, suffixes: Sequence[str]) -> str:
    """The first of `wanted`, `wanted-2` and so on that no file has with any of the suffixes."""
    names = itertools.chain([wanted], (f"{wanted}-{n}" for n in itertools.count(2)))
    return next(x for x in names if not any(os.path.lexists(folder / f"{x}{end}") for end in suffixes))


def _is_letter(sign: str) -> bool:
    """Digits count, and so do accents and vowel signs."""
    return unicodedata.category(sign)[0] in "LMN"
