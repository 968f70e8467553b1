"""How a column's values were spelt in the frame that a model was fitted on.

SQL has one NULL, but scikit-learn tells None from NaN: an imputer of NaN leaves None alone, and an encoder
makes a category of each. It also refuses numbers of some types if it was fitted on others. The fitted steps
show which they met, and that is kept in `Graph.original`.
"""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils._missing import is_scalar_nan

from dq_plugin.conversion.features import Feature, Features, Raw, is_text
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph


def note_encoder(g: Graph, categories: NDArray[Any], feature: Feature) -> None:
    """Learn from the categories that an encoder found in a feature."""
    if not isinstance(feature, Raw):
        return
    for null in categories[pd.isna(categories)]:
        _note_null(g, feature.name, None if null is None else np.nan)
        g.original.knows_null.add(feature.name)
    if categories.dtype == object and not is_text(g, feature):
        if any(isinstance(each, Decimal) for each in categories):
            g.original.types[feature.name] = Decimal
        elif feature.fill is None:
            g.original.types[feature.name] = object


def note_imputer(g: Graph, imputer: Any, features: Features) -> None:
    """Learn from an imputer's marker, from the features in which it found that, and from their type."""
    indicated = imputer.indicator_.features_ if imputer.add_indicator else ()
    # It refuses to put a constant that it holds as a float among integers.
    needs_floats = imputer.strategy == "constant" and imputer._fit_dtype.kind == "f"
    for i, feature in enumerate(features):
        if not isinstance(feature, Raw):
            continue
        if imputer.missing_values is None and imputer._fit_dtype.kind == "O":
            _note_null(g, feature.name, None)
        elif i in indicated and _fills_only_nan(imputer):
            _note_null(g, feature.name, np.nan)
        if i in indicated and pd.isna(imputer.missing_values):
            g.original.knows_null.add(feature.name)
        if needs_floats and np.dtype(feature.dtype).kind in "iub":
            g.original.types.setdefault(feature.name, float)


def escapes(feature: Feature, imputer: Any) -> bool:
    """Whether the imputer passes the feature's NULL on as it is."""
    return isinstance(feature, Raw) and feature.null is None and _fills_only_nan(imputer)


def as_fitted(g: Graph, name: str, cells: pd.Series) -> pd.Series:
    """A table's column as the original takes it."""
    if (levels := g.original.categories.get(name)) is not None:
        # An unseen category is missing, as LightGBM has it. XGBoost would fail, or take it for another.
        return pd.Series(pd.Categorical(cells.astype(object).where(cells.isin(levels)), levels), cells.index)
    null, kind = g.original.nulls.get(name, np.nan), g.original.types.get(name)
    if kind is Decimal:
        cells = cells.map(lambda number: Decimal(str(number)), na_action="ignore")
    if kind in (object, Decimal) or null is None or cells.dtype == object:
        return cells.astype(object).where(cells.notna(), null)
    return cells.astype(kind) if kind else cells


def _fills_only_nan(imputer: Any) -> bool:
    """An imputer of floats has turned None into NaN, and one of `pd.NA` fills every missing value."""
    return imputer._fit_dtype.kind == "O" and bool(is_scalar_nan(imputer.missing_values))


def _note_null(g: Graph, name: str, null: float | None) -> None:
    if (g.original.nulls.setdefault(name, null) is None) != (null is None):
        raise ModelError(
            f'The model tells None from NaN in "{name}", and a table has only NULL for both. '
            f"Fit it on one of them, as after frame[{name!r}] = frame[{name!r}].fillna(float('nan'))."
        )
