"""Signs: a column's values, a number's intervals, or several such columns taken jointly."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import row
from dq_plugin.db.intervals import interval_labels, interval_sql
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.training.bins import equal_cuts
from dq_plugin.training.data import TrainingData

_CUT_ROWS = 100_000
"""A sample of so many places a cut to within a fraction of a per cent of the rows."""
MAX_WHOLE_VALUES = 20
"""A column of whole numbers with no more values than this is read value by value, as grades or codes."""


@dataclass(frozen=True)
class Part:
    """One column of a sign. Its values are known by their labels, which is how the matrix shows them."""

    column: Input
    cuts: Sequence[float] | None = None

    def sql(self) -> str:
        """A row's key as text, or NULL if it was not examined."""
        fed = self.column.fed(identifier(self.column.name))
        if self.column.is_text:
            return f"nullif({fed}, {literal(MISSING_TEXT)})"
        if self.cuts is None:
            return f"nullif({fed} + 0, 'nan')::VARCHAR"  # Adding 0 turns -0 into 0.
        return f"{interval_sql(fed, self.cuts)}::VARCHAR"

    def label(self, key: str) -> str:
        if self.column.is_text:
            return key
        return self.column.label(float(key)) if self.cuts is None else self.intervals()[int(key)]

    def intervals(self) -> list[str]:
        return interval_labels(self.cuts or ())

    def level(self, label: str) -> str | float:
        """The graph's value for a label."""
        return label if self.column.is_text else float({"true": "1", "false": "0"}.get(label, label))

    def position(self, g: Graph, labels: Sequence[str]) -> Value:
        """A row's position among `n` labels; `n` if it was not examined, and `n + 1` if it is new."""
        if self.cuts is None:
            return g.category(self.column.name, [self.level(label) for label in labels])
        positions = [labels.index(each) if each in labels else len(labels) + 1 for each in self.intervals()]
        return g.take([*positions, len(labels)], g.bin(g.inputs[self.column.name], self.cuts))


@dataclass(frozen=True)
class Sign:
    """A joint sign's label is a JSON list of its parts' labels. It is examined only if all of them are."""

    parts: Sequence[Part]

    @property
    def name(self) -> str:
        return " & ".join(part.column.name for part in self.parts)

    def sql(self) -> str:
        keys = [part.sql() for part in self.parts]
        if len(keys) == 1:
            return keys[0]
        examined = " AND ".join(f"{key} IS NOT NULL" for key in keys)
        return f"CASE WHEN {examined} THEN json_array({', '.join(keys)}) END"

    def label(self, key: str) -> str:
        labels = [part.label(each) for part, each in zip(self.parts, self._split(key), strict=True)]
        return labels[0] if len(labels) == 1 else json.dumps(labels, ensure_ascii=False)

    def sorted(self, labels: Iterable[str]) -> list[str]:
        """Numbers and intervals in their order, and text in the alphabet's."""

        def order(label: str) -> list[Any]:
            return [
                part.level(each) if part.cuts is None else part.intervals().index(each)
                for part, each in zip(self.parts, self._split(label), strict=True)
            ]

        return sorted(labels, key=order)

    def position(self, g: Graph, labels: Sequence[str]) -> Value:
        """As for a part."""
        if len(self.parts) == 1 or not labels:
            return self.parts[0].position(g, labels)
        # The parts' positions are the digits of one number, which is then looked up.
        keys, digits, missing, unit = np.zeros(len(labels)), [], [], 1
        for part, column in zip(self.parts, zip(*map(self._split, labels), strict=True), strict=True):
            levels, codes = np.unique(np.array(column, dtype=object), return_inverse=True)
            position = part.position(g, levels.tolist())
            keys += codes * unit
            digits.append(position * unit)
            missing.append(g.cast(g.equal(position, len(levels))))
            unit *= len(levels) + 2
        if unit >= 2**53:
            raise DataError(f'The joint sign "{self.name}" has too many combinations. Join fewer columns.')
        found = g.lookup(g.sum(g.concat(digits)), [*keys, np.nan])
        return g.where(g.sum(g.concat(missing)) > 0, len(labels), found)

    def _split(self, text: str) -> list[str]:
        return [text] if len(self.parts) == 1 else list(json.loads(text))


def as_text(value: object) -> str:
    """A user's diagnosis or value as the matrix holds it, which for true and false is SQL's spelling."""
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def choose_signs(
    data: TrainingData, bins: int, cuts: Mapping[str, Sequence[float]], joint: Sequence[Sequence[str]]
) -> list[Sign]:
    """A sign for each input, in their order. A joint sign stands where its first column does."""
    given = given_parts(data.inputs, cuts)
    numbers = [x for x in data.inputs if not (x.name in given or x.categorical or _is_graded(data, x))]
    sample = data.sample(_CUT_ROWS, inputs=numbers) if numbers else {}
    edges = equal_cuts(data.con, [sample[column.name].to_numpy() for column in numbers], bins)
    parts = {column.name: Part(replace(column, categorical=True)) for column in data.inputs}
    parts |= given | {column.name: Part(column, each) for column, each in zip(numbers, edges, strict=True)}
    groups = {name: [name] for name in parts}
    for names in joint:
        members = [_find(data.inputs, name, "joint").name for name in names]
        if len(set(members)) < max(len(members), 2) or any(groups.get(name) != [name] for name in members):
            raise SettingError(
                f"joint={list(names)} must name two or more columns that are in no other joint sign."
            )
        groups[members[0]] = members
        for name in members[1:]:
            del groups[name]
    return [Sign([parts[name] for name in group]) for group in groups.values()]


def given_parts(inputs: Sequence[Input], cuts: Mapping[str, Sequence[float]]) -> dict[str, Part]:
    """The columns that the setting `cuts` names."""
    parts = {}
    for name, edges in cuts.items():
        column = _find(inputs, name, "cuts")
        if column.categorical:
            raise SettingError(f'cuts names "{column.name}", which holds categories. Only numbers are cut.')
        parts[column.name] = Part(column, sorted(set(map(float, edges))))
    return parts


def _find(inputs: Sequence[Input], name: str, setting: str) -> Input:
    for column in inputs:
        if column.name.lower() == name.lower():
            return column
    raise SettingError(
        f'{setting} names "{name}", which is not among the signs. Check it, or add it to features.'
    )


def _is_graded(data: TrainingData, column: Input) -> bool:
    finite = f"(SELECT {data.fed(column)} AS x FROM {data.rows}) WHERE isfinite(x)"
    few = f"SELECT DISTINCT x FROM {finite} LIMIT {MAX_WHOLE_VALUES + 1}"
    distinct, whole = row(data.con, f"SELECT count(*), bool_and(x = floor(x)) FROM ({few})")
    return bool(whole and distinct <= MAX_WHOLE_VALUES)
