"""A matrix of probabilities that the user gives in place of counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dq_plugin.db.errors import SettingError
from dq_plugin.graph.signature import Input
from dq_plugin.methods.bayes.matrix import Matrix, SignTable
from dq_plugin.methods.bayes.signs import Part, Sign, as_text, given_parts
from dq_plugin.training.settings import Allowed, mapping_to, number

Handbook = Mapping[Any, Mapping[str, float | Mapping[Any, float]]]
"""By diagnosis and sign: the probability of each value, or just that of true."""

_BY_DIAGNOSIS = mapping_to(mapping_to(number() | mapping_to(number(), ""), ""), "")
HANDBOOK = Allowed(
    "the probabilities of signs under two or more diagnoses, such as {'flu': {'fever': 0.9}, ...}",
    lambda x: _BY_DIAGNOSIS.holds(x) and len(x) > 1,
)

_ROUNDING = 0.011


def sign_names(handbook: Handbook) -> list[str]:
    return list(dict.fromkeys(name for signs in handbook.values() for name in signs))


def read_handbook(handbook: Handbook, inputs: Sequence[Input], cuts: Mapping[str, Sequence[float]]) -> Matrix:
    names = {name.lower(): name for name in sign_names(handbook)}
    cut = given_parts(inputs, cuts)
    tables = []
    for column in inputs:
        name = names.get(column.name.lower(), column.name)
        part = cut[column.name] if column.name in cut else Part(replace(column, categorical=True))
        columns = [_probabilities(part, diagnosis, signs.get(name)) for diagnosis, signs in handbook.items()]
        sign = Sign([part])
        labels = sign.sorted({label for each in columns for label in each})
        likelihoods = np.array([[each.get(label, 0.0) for each in columns] for label in labels])
        tables.append(SignTable(sign, labels, likelihoods))
    return Matrix([as_text(diagnosis) for diagnosis in handbook], tables)


def _probabilities(part: Part, diagnosis: Any, given: float | Mapping[Any, float] | None) -> dict[str, float]:
    place = f'matrix, for "{part.column.name}" under "{diagnosis}",'
    if given is None:
        raise SettingError(f"{place} has no probability. Give every sign for every diagnosis.")
    if not isinstance(given, Mapping):
        if part.column.is_text or part.cuts is not None:
            raise SettingError(
                f"{place} must name the values, as the column is not true/false: {{'yes': 0.1, 'no': 0.9}}."
            )
        given = {1: given, 0: 1 - given}
    if not all(0 <= p <= 1 for p in given.values()) or abs(sum(given.values()) - 1) > _ROUNDING:
        raise SettingError(f"{place} must have probabilities from 0 to 1 that sum to 1.")
    return {_label(part, place, value): p for value, p in given.items()}


def _label(part: Part, place: str, value: Any) -> str:
    if part.cuts is not None:
        if value not in part.intervals():
            raise SettingError(f"{place} has {value!r}, but its intervals are {', '.join(part.intervals())}.")
        return str(value)
    try:
        return part.column.label(part.level(as_text(value)))
    except ValueError:
        raise SettingError(f"{place} has {value!r}, but the column holds numbers.") from None
