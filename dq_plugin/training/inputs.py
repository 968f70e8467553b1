"""Decide which columns a model learns from."""

import re
from collections.abc import Collection, Mapping, Sequence

from dq_plugin.db import types
from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.wording import listed
from dq_plugin.graph.signature import Input, feed_of
from dq_plugin.profiling import ColumnProfile, profile, protected
from dq_plugin.training.data import TrainingData
from dq_plugin.training.gaps import pair_dates

MAX_INPUTS = 1000
PICKS_ROWS = "used to pick the training rows"
_FEW_NUMBERS = 50
"""Up to so many numbers that are held as text make sound categories."""

_OWN_NAME = re.compile(r"_?dq_", re.IGNORECASE)


def choose_inputs(
    data: TrainingData,
    columns: Columns,
    features: Sequence[str] | None,
    exclude: Sequence[str],
    categorical: Sequence[str],
    uses: Mapping[str, str],
    *,
    records: bool,
) -> None:
    """Set `data.inputs` and `data.left_out`. `uses` gives the columns that the request uses otherwise.

    `records` is as in `Needs`.
    """
    codes = columns.find_all(categorical)
    data.chosen = features is None
    data.left_out = dict.fromkeys(columns.find_all(exclude), "excluded")
    names = list(columns.types) if features is None else columns.find_all(features)
    # Training on a period says nothing against the gaps within it.
    dates = [
        name
        for name in names
        if records and types.is_moment(columns.types[name]) and not _OWN_NAME.match(name)
        if name not in data.left_out and uses.get(name, PICKS_ROWS) == PICKS_ROWS
    ]
    for name in (name for name in names if name not in data.left_out and name not in dates):
        if not data.chosen:
            _require_usable(name, columns.types[name])
            if uses.get(name) == "the target":
                raise SettingError(f'Column "{name}" is the target, so it cannot be a feature too.')
        elif reason := uses.get(name) or _unusable(name, columns.types[name]):
            data.left_out[name] = reason
    names = [name for name in names if name not in data.left_out]
    if len(names) > MAX_INPUTS:
        raise DataError(
            f"{len(names):,} columns are over the limit of {MAX_INPUTS:,}. Pick some with --features."
        )

    undecided = [name for name in names if data.chosen or name not in codes or name in dates]
    targets = [name for name, use in uses.items() if use == "the target" and "good_values" in data.figures]
    profiles = profile(data.con, data.rows, undecided + targets)
    if any(profiles.pop(name).is_personal for name in targets):
        del data.figures["good_values"]
    gaps = _gaps(data, [profiles.pop(name) for name in dates])
    for name, column in profiles.items():
        data.nulls[name] = column.nulls
        if data.chosen and (reason := _why_not(column, name in codes)):
            data.left_out[name] = reason
        elif column.role in ("code", "entity") or (records and column.role == "flag"):
            codes.append(name)
        elif name not in codes:
            _require_no_text_amount(column)
    data.inputs = [
        gaps.get(name) or _input(data, name, columns.types[name], name in codes)
        for name in names
        if name in gaps or not (name in data.left_out or name in dates)
    ]
    require_inputs(data)


def leave_out_protected(data: TrainingData, named: Collection[str]) -> None:
    """Leave out such columns as sex and race, unless the user asked for them, as in `named`."""
    found = protected(data.con, [column.name for column in data.inputs])
    asked = [name for name in found if not data.chosen or name.lower() in map(str.lower, named)]
    reason = "a protected characteristic, so used only if named in --features or keep"
    data.leave_out({name: reason for name in found if name not in asked})
    if asked:
        data.note(f"Asked for, though lending law may protect them: {listed(asked)}.")
    require_inputs(data)


def require_inputs(data: TrainingData) -> None:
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


def _gaps(data: TrainingData, dates: Sequence[ColumnProfile]) -> dict[str, Input]:
    """The dates that have a gap. One at neither end of any is left out, or refused if it was named."""
    inputs = [Input(column.name, column.type, "date", categorical=False) for column in dates]
    gaps = pair_dates(data, inputs, births={column.name for column in dates if column.is_personal})
    used = {end.name for column in gaps.values() for end in column.ends}
    for column in (column for column in dates if column.name not in used):
        if not data.chosen:
            raise DataError(
                f'Column "{column.name}" is a date or time, with no other to measure it from. '
                "Name a second one that varies, or derive a number from it in a view."
            )
        is_empty = column.nulls == column.n
        data.left_out[column.name] = (
            "empty" if is_empty else "a date or time with no other to measure it from"
        )
    return gaps


def _why_not(column: ColumnProfile, is_categorical: bool) -> str | None:
    """Calling a column categorical keeps it, unless it is personal: that takes naming it as a feature."""
    if column.is_personal:
        return f"{column.reason}, so used only if named in --features"
    return None if is_categorical and column.role != "constant" else column.reason


def _require_no_text_amount(column: ColumnProfile) -> None:
    if column.role == "amount" and column.shapes and column.distinct_values > _FEW_NUMBERS:
        raise DataError(
            f'Column "{column.name}" is text, but holds numbers of the form {next(iter(column.shapes))!r}. '
            "Cast it to a number, or name it in --categorical if they are codes, or in --exclude."
        )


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
