"""The rows that a converted model is compared on: a sample of the table, and made-up rows.

A made-up row is a row of the sample with one cell changed, to a value that a later table might hold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from onnx import numpy_helper

from dq_plugin.db.quoting import identifier
from dq_plugin.graph import Graph
from dq_plugin.graph.nodes import attributes
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.training.data import TrainingData

SAMPLED = "sampled"

_SAMPLE_ROWS = 5000
_MADE_UP_ROWS = 5000
"""About as many rows are made up of each kind, whatever the number of columns."""

_MOST_A_COLUMN = 200
_REPEATS = 8
"""A value is tried in several rows, as a tree reads a cell only on some of its paths."""

_FAR = 1000
"""An extreme is this many times a column's largest value, as after a mistake of units."""

_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")


@dataclass(frozen=True)
class Batch:
    """Rows of one kind.

    Attributes:
        groups: A name for each row. The original is likely to refuse all the rows of a group, or none.
        places: What a message calls each row.
    """

    frame: pd.DataFrame
    groups: NDArray[Any]
    places: NDArray[Any]
    kind: str = SAMPLED

    def only(self, group: str) -> "Batch":
        chosen = self.groups == group
        return Batch(self.frame[chosen], self.groups[chosen], self.places[chosen], self.kind)


def sample(data: TrainingData) -> pd.DataFrame:
    """Rows from all over the table, in the types that a user's own `df()` gives."""
    columns = ", ".join(
        f"{identifier(x.name)}{'::VARCHAR' * (x.is_text and 'ENUM' not in x.type)} AS {identifier(x.name)}"
        for x in data.inputs
    )
    frame = data.con.sql(data.sample_query(columns, _SAMPLE_ROWS)).df()
    for name in (name for name, dtype in frame.dtypes.items() if hasattr(dtype, "numpy_dtype")):
        # As scikit-learn takes whole numbers and booleans that have NULLs.
        frame[name] = frame[name].astype(np.float64 if frame[name].hasnans else frame[name].dtype.numpy_dtype)
    return frame


def as_fed(frame: pd.DataFrame, columns: Sequence[Input]) -> pa.Table:
    """The rows as a graph sees them."""

    def fed(column: Input) -> Any:
        cells = frame[column.name]
        if not column.is_text:
            return cells.to_numpy(np.float64)
        spelt = str if column.feed == "text" else lambda number: str(int(number))
        return pa.array([MISSING_TEXT if pd.isna(cell) else spelt(cell) for cell in cells], pa.string())

    return pa.table({column.name: fed(column) for column in columns})


def made_up(data: TrainingData, frame: pd.DataFrame, g: Graph, plain: NDArray[Any]) -> Iterator[Batch]:
    """Batches that start from the rows at the positions `plain`."""
    rng, constants = np.random.default_rng(0), _Constants(g)
    most = int(np.clip(_MADE_UP_ROWS // len(g.columns), _REPEATS, _MOST_A_COLUMN))
    ranges = data.ranges([column for column in g.columns if not column.is_text])
    kinds: dict[str, dict[str, NDArray[Any]]] = {}
    for column in g.columns:
        cells = frame[column.name]
        for kind, values in _values(column, cells, constants, ranges.get(column.name, ())):
            if len(values):
                chosen = np.resize(rng.permutation(values), min(most, _REPEATS * len(values)))
                kinds.setdefault(kind, {})[column.name] = chosen
    for kind, columns in kinds.items():
        changed = np.repeat(list(columns), [len(values) for values in columns.values()])
        rows = frame.iloc[rng.choice(plain, len(changed))].reset_index(drop=True)
        cells = {name: _with(rows[name], changed == name, values) for name, values in columns.items()}
        places = [_place(name, value) for name, values in columns.items() for value in values]
        yield Batch(pd.DataFrame(dict(rows.items()) | cells), changed, np.array(places), kind)


def _place(name: str, cell: Any) -> str:
    shown = "NULL" if pd.isna(cell) else repr(cell) if isinstance(cell, str) else cell
    return f'a made-up row where "{name}" is {shown}'


def known_levels(g: Graph) -> dict[str, list[Any]]:
    """The values that the graph looks up in each input, apart from the missing one."""
    levels: dict[str, list[Any]] = {}
    for node in g.nodes:
        if node.op_type == "LabelEncoder" and node.input[0] in g.inputs:
            keys = np.ravel(attributes(node).get("keys_tensor", ())).tolist()
            levels.setdefault(node.input[0], []).extend(x for x in keys if x == x and x != MISSING_TEXT)
    return levels


class _Constants:
    """The values that a graph treats specially."""

    def __init__(self, g: Graph) -> None:
        tensors = {each.name: each for each in g.constants}
        self.levels = known_levels(g)
        splits, markers = [np.empty(0)], [np.empty(0)]
        for node in g.nodes:
            if node.op_type in _COMPARISONS:
                compared = (numpy_helper.to_array(tensors[x]).ravel() for x in node.input if x in tensors)
                markers += [each for each in compared if each.dtype.kind in "fi"]
            elif node.domain:
                for name, content in attributes(node).items():
                    if name in ("nodes_splits", "nodes_values"):
                        splits.append(content)
                    elif name.startswith("replaced_value") or name == "threshold":
                        markers.append(np.ravel(content))
        self.splits, self.markers = (np.unique(np.concatenate(each)) for each in (splits, markers))


def _values(
    column: Input, cells: pd.Series, constants: _Constants, ends: Sequence[float]
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Values for a column, by kind. The original may refuse one kind and answer another."""
    # One NULL turns a batch's whole numbers into doubles, which would merge the other rows' long codes.
    yield f"null {column.name}" if column.feed == "digits" else "null", np.array([np.nan])
    levels = constants.levels.get(column.name, [])
    if column.feed == "text":
        yield "known", np.array(levels, dtype=object)
        near = [spelt for x in cells.dropna()[:1] for spelt in (f"{x} ", x.swapcase())]
        yield "unseen", np.array([*near, "", "never seen"], dtype=object)
    elif column.feed == "digits":
        codes = np.array([int(x) for x in levels], dtype=object)
        yield "known", _held(codes, cells.dtype)
        yield "unseen", _held(codes + 1, cells.dtype)
    elif column.type == "BOOLEAN":
        yield "known", np.array([False, True], dtype=cells.dtype)
    else:
        seen = np.union1d(cells.to_numpy(np.float64), np.array(ends, np.float64))
        seen = seen[np.isfinite(seen)] if np.isfinite(seen).any() else np.zeros(1)
        splits = constants.splits[(constants.splits >= seen[0]) & (constants.splits <= seen[-1])]
        far = _FAR * max(1.0, np.abs(seen).max())
        for kind, values in {
            "known": np.array(levels),
            "end": seen[[0, -1]],
            "zero": np.zeros(1),
            "marker": constants.markers[np.isfinite(constants.markers)],
            # Trees split halfway between training values, whatever scaler comes first.
            "halfway": seen[:-1] / 2 + seen[1:] / 2,
            "split": np.concatenate([splits, np.nextafter(splits, np.inf)]),
            "extreme high": np.array([far]),
            "extreme low": np.array([-far]),
            "extreme infinite": np.array([-np.inf, np.inf] if column.type in ("FLOAT", "DOUBLE") else []),
        }.items():
            yield kind, _held(values if cells.dtype.kind == "f" else np.round(values), cells.dtype)


def _held(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """The values that a column of this type can hold, in that type."""
    if dtype.kind != "f":
        values = values[(values >= np.iinfo(dtype).min) & (values < np.iinfo(dtype).max)]
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def _with(cells: pd.Series, rows: NDArray[Any], values: NDArray[Any]) -> pd.Series:
    """A column with new values in some rows."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(sorted({*values[~pd.isna(values)]} - {*cells.cat.categories}))
    elif cells.dtype.kind in "iubf" and pd.isna(values).any():
        # The least type that holds NaN, so that arithmetic beside float32 columns stays as it was.
        cells = cells.astype(np.result_type(cells.dtype, np.float32))
    cells = cells.copy()
    cells[rows] = values if cells.dtype.kind != "O" else values.astype(object)
    return cells
