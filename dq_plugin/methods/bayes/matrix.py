"""The diagnostic matrix: counts, which add up, and the probabilities that follow from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literals
from dq_plugin.methods.bayes.signs import Sign
from dq_plugin.training.data import TARGET, TrainingData

MAX_DIAGNOSES = 1000
MAX_CELLS = 2_000_000

_SCHEMA = pa.schema(
    dict.fromkeys(["diagnosis", "sign", "value"], pa.string())
    | dict.fromkeys(["n", "n_examined", "n_diagnosis", "n_total"], pa.int64())
    | dict.fromkeys(["likelihood", "prior"], pa.float64())
)


@dataclass(frozen=True)
class SignTable:
    """A sign's values. `likelihoods` and `counts` have a row for each of them, and a column per diagnosis."""

    sign: Sign
    labels: Sequence[str]
    likelihoods: NDArray[np.float64]
    counts: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class Matrix:
    diagnoses: Sequence[str]
    tables: Sequence[SignTable]
    cases: NDArray[np.int64] | None = None

    def table(self, priors: NDArray[np.float64]) -> pa.Table:
        """The view `NAME_matrix`. A matrix of given probabilities has NULL counts."""
        tables = []
        for each in self.tables:
            columns: dict[str, Any] = {
                "diagnosis": np.array(self.diagnoses, dtype=object),
                "sign": np.array(each.sign.name, dtype=object),
                "value": np.array(each.labels, dtype=object)[:, None],
                "likelihood": each.likelihoods,
                "prior": priors,
            }
            if each.counts is not None and self.cases is not None:
                columns |= {"n": each.counts, "n_examined": each.counts.sum(axis=0)}
                columns |= {"n_diagnosis": self.cases, "n_total": self.cases.sum()}
            cells = np.broadcast_arrays(*(columns.get(name, np.array(None)) for name in _SCHEMA.names))
            tables.append(pa.table([x.ravel() for x in cells], schema=_SCHEMA))
        return pa.concat_tables(tables)


@dataclass(frozen=True)
class Counts:
    """Cases by diagnosis, and for each sign's name, by value and diagnosis."""

    cases: Counter[str]
    cells: Mapping[str, Counter[tuple[str, str]]]

    @classmethod
    def of_rows(cls, data: TrainingData, signs: Sequence[Sign]) -> Self:
        query = f"SELECT {TARGET}, count(*) FROM {data.rows} GROUP BY 1 LIMIT {MAX_DIAGNOSES + 1}"
        cases = Counter[str](dict(data.con.execute(query).fetchall()))
        if len(cases) > MAX_DIAGNOSES:
            raise DataError(
                f"The target has over {MAX_DIAGNOSES:,} diagnoses, which is the limit. Group the rare ones."
            )
        _check_size(data, signs, len(cases))
        names = {f"s{i}": sign for i, sign in enumerate(signs)}
        keys = ", ".join(f"{sign.sql()} AS {name}" for name, sign in names.items())
        found = data.con.execute(
            f"WITH _dq_signs AS (SELECT {TARGET}, {keys} FROM {data.rows}) SELECT sign, value, diagnosis, n "
            f"FROM dq_bayes_counts('_dq_signs', {TARGET}, {literals(names)}) WHERE n > 0"
        ).fetchall()
        cells: dict[str, Counter[tuple[str, str]]] = {sign.name: Counter() for sign in signs}
        for name, key, diagnosis, n in found:
            cells[names[name].name][names[name].label(key), diagnosis] += n
        return cls(cases, cells)

    def add(self, stored: pa.Table, cases: Mapping[str, int]) -> None:
        """Add the counts in a stored `NAME_matrix`."""
        self.cases.update(cases)
        for row in stored.to_pylist():
            self.cells[row["sign"]][row["value"], row["diagnosis"]] += row["n"]

    def matrix(self, signs: Sequence[Sign], smoothing: float) -> Matrix:
        # Whole numbers go by size, and other names by the alphabet.
        diagnoses = sorted(self.cases, key=lambda name: (len(name) if name.isdecimal() else np.inf, name))
        if len(diagnoses) < 2:
            raise DataError(
                f'The target is "{diagnoses[0]}" in every training row. Two diagnoses are needed.'
            )
        tables = []
        for sign in signs:
            cells = self.cells[sign.name]
            labels = sign.sorted({label for label, _ in cells})
            by_label = [[cells[label, each] for each in diagnoses] for label in labels]
            counts = np.array(by_label, dtype=np.int64).reshape(len(labels), len(diagnoses))
            # A diagnosis that was never examined for the sign finds every value as likely.
            weights = counts + np.where(counts.any(axis=0), smoothing, 1.0)
            tables.append(SignTable(sign, labels, weights / weights.sum(axis=0), counts))
        return Matrix(diagnoses, tables, np.array([self.cases[each] for each in diagnoses]))


def _check_size(data: TrainingData, signs: Sequence[Sign], diagnoses: int) -> None:
    def values(sign: Sign) -> int:
        if len(sign.parts) > 1:
            return int(value(data.con, f"SELECT approx_count_distinct({sign.sql()}) FROM {data.rows}"))
        (part,) = sign.parts
        return len(data.levels(part.column)[0] if part.cuts is None else part.intervals())

    sizes = {sign.name: values(sign) for sign in signs}
    if sum(sizes.values()) * diagnoses > MAX_CELLS:
        largest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"The matrix would be over the limit of {MAX_CELLS:,} cells: {diagnoses:,} diagnoses, and "
            f'{sizes[largest]:,} values of "{largest}". Exclude that sign, or group its values.'
        )
