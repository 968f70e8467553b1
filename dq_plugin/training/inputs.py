"""Decide which columns a model learns from."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import Input, feed_of
from dq_plugin.training.data import TrainingData

MAX_INPUTS = 1000
_SURVEY_ROWS = 10_000

_OWN_NAME = re.compile(r"_?dq_", re.IGNORECASE)
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid))$|[a-z](Id|ID)$|^(?i:id[\W_]|unnamed: \d+$)")
_CODE_NAME = re.compile(r"code|zip|icd|drg|cpt|hcpcs|diag|(^|[\W_])(id|no|nr|cd|key)$", re.IGNORECASE)


def choose_inputs(
    data: TrainingData,
    columns: Columns,
    features: Sequence[str] | None,
    exclude: Sequence[str],
    categorical: Sequence[str],
    roles: Mapping[str, str],
) -> None:
    """Set `data.inputs` and `data.left_out`. `roles` gives the columns that the request uses otherwise."""
    codes = columns.find_all(categorical)
    data.chosen = features is None
    data.left_out = dict.fromkeys(columns.find_all(exclude), "excluded")
    names = list(columns.types) if features is None else columns.find_all(features)
    for name in (name for name in names if name not in data.left_out):
        if not data.chosen:
            _require_usable(name, columns.types[name])
            if roles.get(name) == "the target":
                raise SettingError(f'Column "{name}" is the target, so it cannot be a feature too.')
        elif reason := roles.get(name) or _unusable(name, columns.types[name]):
            data.left_out[name] = reason
    names = [name for name in names if name not in data.left_out]
    if len(names) > MAX_INPUTS:
        raise DataError(
            f"{len(names):,} columns are over the limit of {MAX_INPUTS:,}. Pick some with --features."
        )

    inputs = [_input(data, name, columns.types[name], name in codes) for name in names]
    surveyed = [each for each in inputs if data.chosen or (each.is_text and each.name not in codes)]
    for column, survey in zip(surveyed, _survey(data, surveyed), strict=True):
        if data.chosen and (reason := _useless(data, column, survey, column.name in codes)):
            data.left_out[column.name] = reason
        elif column.name not in codes and _holds_numbers(column, survey):
            raise DataError(
                f'Column "{column.name}" is text, but holds numbers such as {survey["example"]!r}. Cast '
                "it to a number, or name it in --categorical if they are codes, or in --exclude."
            )
    data.inputs = [column for column in inputs if column.name not in data.left_out]
    if not data.inputs:
        reasons = "; ".join(f"{name} is {reason}" for name, reason in list(data.left_out.items())[:8])
        raise DataError(
            f'Table "{data.table}" has no column to learn from ({reasons}). Name some with --features.'
        )


def offer_inputs(data: TrainingData, columns: Columns, features: Sequence[str]) -> None:
    """Set `data.inputs` to the features that can be read. The others get their errors in `data.asked`."""
    inputs = {}
    for name in features:
        try:
            found = columns.find(name)
            _require_usable(found, columns.types[found])
        except DataError as error:
            data.asked.append(error)
        else:
            inputs[found] = _input(data, found, columns.types[found], is_code=False)
            data.asked.append(found)
    data.inputs = list(inputs.values())


def _require_usable(name: str, sql_type: str) -> None:
    if problem := _unusable(name, sql_type):
        raise DataError(
            f'Column "{name}" is {problem}. Derive a new number or text column from it in a view.'
        )


def _unusable(name: str, sql_type: str) -> str | None:
    if _OWN_NAME.match(name):
        return "named like a model's output"
    if feed_of(sql_type):
        return None
    return "a date or time" if sql_type.startswith(("DATE", "TIME")) else f"of type {sql_type}"


def _input(data: TrainingData, name: str, sql_type: str, is_code: bool) -> Input:
    if feed_of(sql_type) == "text":
        return Input(name, sql_type, "text", categorical=True)
    largest = f"SELECT max(abs({identifier(name)}::DOUBLE)) FROM {data.rows}"
    if is_code and sql_type not in ("FLOAT", "DOUBLE") and (value(data.con, largest) or 0) >= 2**53:
        return Input(name, sql_type, "digits", categorical=True)
    return Input(name, sql_type, "number", categorical=is_code or sql_type == "BOOLEAN")


def _survey(data: TrainingData, inputs: Sequence[Input]) -> Sequence[Mapping[str, Any]]:
    """A few counts for each column, on a sample."""
    if not inputs:
        return []
    cells = ", ".join(f"{identifier(x.name)}{'::VARCHAR' * x.is_text} AS c{i}" for i, x in enumerate(inputs))
    counts = (
        query(f"training/survey_{'text' if x.is_text else 'number'}", x=f"c{i}") for i, x in enumerate(inputs)
    )
    return row(data.con, f"SELECT {', '.join(counts)} FROM ({data.sample_query(cells, _SURVEY_ROWS)})")


def _useless(data: TrainingData, column: Input, survey: Mapping[str, Any], is_code: bool) -> str | None:
    filled, distinct = survey["filled"], survey["distinct"]
    if distinct <= 1:
        # The sample may have missed the rare value. One value beside NULLs is not constant.
        forms = f"SELECT count(*) FROM (SELECT DISTINCT {data.fed(column)} FROM {data.rows} LIMIT 2)"
        return None if value(data.con, forms) > 1 else "constant" if filled else "empty"
    if is_code:
        return None
    if not column.is_text:
        # So many whole numbers in so short a range would have met twice, were they measurements.
        is_serial = distinct == filled >= 20 and filled**2 > 14 * survey["span"]
        if survey["whole"] and column.type != "BOOLEAN" and (is_serial or _ID_NAME.search(column.name)):
            return "an identifier, unless named in --categorical"
        return None
    if survey["dates"] > 0.9:
        return "a date or time"
    if _holds_numbers(column, survey) and not _ID_NAME.search(column.name):
        return None
    if filled >= 20 and distinct > 0.5 * filled and survey["spaces"] >= 2:
        return "free text"
    return "an identifier" if filled >= 20 and distinct > 0.9 * filled and _is_unique(data, column) else None


def _is_unique(data: TrainingData, column: Input) -> bool:
    """Whether most values stand alone in all the rows. In a sample, so would those of any large code list."""
    name = identifier(column.name)
    unique = f"SELECT approx_count_distinct({name}) > 0.6 * count({name}) FROM {data.rows}"
    return data.n <= _SURVEY_ROWS or bool(value(data.con, unique))


def _holds_numbers(column: Input, survey: Mapping[str, Any]) -> bool:
    """Whether text is measurements. Codes are few, or padded, or of one length, or are called codes."""
    if column.feed != "text" or survey["distinct"] <= 50 or survey["numbers"] < 0.9:
        return False
    is_even = survey["digits"] > 0.9 and survey["lengths"] == 1
    return not (survey["padded"] or is_even or _CODE_NAME.search(column.name))
