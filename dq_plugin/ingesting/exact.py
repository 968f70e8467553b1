"""SQL that gives a text a type, or NULL where that would round or cut it. DuckDB's own casts do both."""

import re

from dq_plugin.db.quoting import literal
from dq_plugin.db.types import is_nested, is_number

_FLOAT_DIGITS = {"DOUBLE": 15, "FLOAT": 6}
"""Each number with up to so many digits comes back from the type as it was written."""
_SECOND_DIGITS = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9, "TIMESTAMPTZ_NS": 9, "TIME_NS": 9}
_MICROSECONDS = 6
_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_OFFSET = r"(Z| UTC| ?[+-]\d\d(:?\d\d)?)"
_SHORTENED = r"-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)"
"""Excel saves a number of twelve digits or more so, with only the first six."""
_PATTERNS = {
    "BOOLEAN": "(?i)true|false|yes|no|[tfyn01]",
    "INTERVAL": r".*[\pL:].*",  # A bare 3 would be read as seconds.
}


def plain(text: str, sql_type: str) -> str:
    """The value of a text that is written as programs write the type, and reads only one way."""
    cast = f"try_cast({text} AS {sql_type})"
    if is_nested(sql_type):
        cast = f"coalesce(try_cast(try_cast({text} AS JSON) AS {sql_type}), {cast})"
        fits = f"list_has_all({_words(f'to_json({cast})::VARCHAR')}, {_words(text)})"
    else:
        fits = f"regexp_full_match({text}, {literal(_pattern(sql_type))})"
    if digits := _FLOAT_DIGITS.get(sql_type):
        fits += f" AND CASE WHEN strlen({text}) <= {digits} THEN true ELSE {cast}::VARCHAR = {text} END"
    return f"CASE WHEN {fits} THEN {cast} END"


def narrowed(parsed: str, text: str, sql_type: str) -> str:
    """A DOUBLE or a TIMESTAMP that was parsed from a text, in a type that keeps all the text's digits."""
    if not is_number(sql_type):
        cast = f"try_cast({parsed} AS {sql_type})"
        finer = literal(rf"\.\d{{{_MICROSECONDS}}}0*[1-9]")
        return (
            f"CASE WHEN {cast}::TIMESTAMP = {parsed} AND NOT regexp_matches({text}, {finer}) THEN {cast} END"
        )
    cast, written = f"try_cast({parsed}::VARCHAR AS {sql_type})", _digits(text)
    fits = f"{written} = {_digits(f'{cast}::VARCHAR')}"
    if sql_type in _FLOAT_DIGITS:
        # Some programs write more digits than the shortest form has: 0.10000000000000001.
        longer = f"printf('%.*e', greatest(length({written}) - 1, 0), {cast}::DOUBLE)"
        fits += f" OR {written} = {_digits(longer)}"
    else:
        fits += f" AND NOT regexp_full_match({text}, {literal(_SHORTENED)})"
    return f"CASE WHEN {fits} THEN {cast} END"


def is_whole(sql_type: str) -> bool:
    return is_number(sql_type) and sql_type not in _FLOAT_DIGITS and not scale(sql_type)


def scale(sql_type: str) -> int:
    """The decimals of a DECIMAL."""
    found = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", sql_type)
    return int(found[1]) if found else 0


def _pattern(sql_type: str) -> str:
    if is_number(sql_type):
        most = "" if sql_type in _FLOAT_DIGITS else scale(sql_type)
        if most in (0, 1, 2):
            return r"-?(0|[1-9]\d*)" + (rf"(\.\d{{1,{most}}})?" if most else "")
        # 1.234 may be a thousand and more.
        longer = "" if most == 3 else rf"|\d{{4,{most}}}"
        return rf"-?((0|[1-9]\d{{3,}})(\.\d{{1,{most}}})?|[1-9]\d{{0,2}}(\.(\d\d?{longer}))?)"
    if sql_type == "DATE":
        return f"{_DAY}|-?infinity"
    if sql_type.startswith("TIME"):
        clock = rf"\d\d?:\d\d(:\d\d(\.\d{{0,{_SECOND_DIGITS.get(sql_type, _MICROSECONDS)}}}0*)?)?"
        # A time without an offset would be read in the session's zone, which differs between machines.
        offset = _OFFSET if re.search("ZONE|TZ", sql_type) else ""
        if not sql_type.startswith("TIMESTAMP"):
            return clock + offset
        return f"{_DAY}([ T]{clock})?{offset}|-?infinity"
    return _PATTERNS.get(sql_type, "(?s).*")


def _digits(text: str) -> str:
    """A number's significant digits."""
    return rf"trim(regexp_replace({text}, '[eE][-+]?\d+|\D', '', 'g'), '0')"


def _words(text: str) -> str:
    """The names, words and numbers in a list or a struct. 1.0 is 1."""
    return (
        rf"regexp_extract_all(regexp_replace(lower({text}), '\.0+\b|(\.\d*[1-9])0+\b', '\1', 'g'), '[\w.]+')"
    )
