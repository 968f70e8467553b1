"""The Bayes method of technical diagnostics."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dq_plugin.db.errors import SettingError
from dq_plugin.graph.signature import Function
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.methods.bayes.handbook import HANDBOOK, Handbook, read_handbook, sign_names
from dq_plugin.methods.bayes.matrix import Counts, Matrix
from dq_plugin.methods.bayes.scoring import bayes_graph
from dq_plugin.methods.bayes.signs import Sign, as_text, choose_signs
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Needs, Request
from dq_plugin.training.settings import NONE, TEXT, list_of, mapping_to, number, one_of, whole

_WALD = Function(
    "wald",
    "dq_log_likelihoods",
    "(r, diagnosis, versus, alpha := 0.05, beta := 0.05) AS "
    "_dq_wald($values(r), $labels, diagnosis, versus, alpha, beta)",
)


@dataclass(eq=False, repr=False)
class Bayes(RecordMethod):
    """A naive Bayes classifier that infers a diagnosis from a row's signs (input columns).

    `dq_score` is the posterior of the leading diagnosis. Below the recognition level the model refuses to
    decide: `dq_diagnosis` is NULL and `dq_flag` true. A NULL sign, or a value never seen, gives no evidence.

    Args:
        smoothing: Is added to every count. With 0, a sign can rule a diagnosis out.
        recognition: The posterior that a decision needs, overall or by diagnosis (0.9 for the unnamed).
        priors: `"observed"`, `"equal"`, or a weight for each diagnosis.
        bins: The number of intervals, of about equal size, for a numeric sign.
        cuts: The edges for the numeric signs named, in place of those.
        joint: Groups of columns that depend on each other. Each group counts as one sign.
        matrix: Probabilities in place of counts: `{diagnosis: {sign: {value: p}}}`, or for a true/false
            sign `{diagnosis: {sign: p}}`. It needs no target.

    Attributes:
        classes_: The diagnoses, in the order of `predict_proba`.

    Example:
        >>> import pandas as pd
        >>> cases = pd.DataFrame({"fever": [True, True, False, False]})
        >>> Bayes(smoothing=0).fit(cases, ["flu", "flu", "cold", "cold"]).predict(cases[:1]).tolist()
        ['flu']
    """

    name = "bayes"
    kind = "diagnosis"
    functions = (_WALD,)
    allowed: ClassVar = {
        "smoothing": number(0),
        "recognition": number(0, 1) | mapping_to(number(0, 1), "one for each diagnosis"),
        "priors": one_of("observed", "equal")
        | mapping_to(number(0), "a weight, 0 or more, for each diagnosis"),
        "bins": whole(2, 100),
        "cuts": NONE | mapping_to(list_of(number(), ""), "finite edges by column, such as {'age': [18, 65]}"),
        "joint": list_of(list_of(TEXT, ""), "groups of columns, such as [['fever', 'chills']]"),
        "matrix": NONE | HANDBOOK,
    }

    smoothing: float = 1.0
    recognition: float | Mapping[Any, float] = 0.9
    priors: str | Mapping[Any, float] = "observed"
    _: KW_ONLY
    bins: int = 5
    cuts: Mapping[str, Sequence[float]] | None = None
    joint: Sequence[Sequence[str]] = ()
    matrix: Handbook | None = None

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        return Needs(target="label" if self.matrix is None else "optional")

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None, **columns: Any
    ) -> Self:
        """Learn from a DataFrame and its diagnoses, whose own values `predict` then returns."""
        super().fit(X, y, sample_weight, **columns)
        if y is not None:
            own = {as_text(each): each for each in np.asarray(y).tolist()}
            self.classes_: NDArray[Any] = np.array([own.get(name, name) for name in self.classes_])
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each diagnosis's posterior. All are 0 where the signs rule every one out."""
        return self._output(X, "dq_posteriors")

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's diagnosis, or None where it is undecided."""
        leaders: NDArray[np.int64] = self._output(X, "dq_diagnosis")[:, 0].astype(int)
        classes = self.classes_ if (leaders >= 0).all() else np.array([*self.classes_.tolist(), None])
        return classes[leaders]

    def _request(self, request: Request) -> Request:
        if self.matrix is None:
            return request
        return replace(request, target=None, features=request.features or sign_names(self.matrix))

    def _fit(self, data: TrainingData) -> Fitted:
        if self.matrix is not None:
            return self._fitted(data, read_handbook(self.matrix, data.inputs, self.cuts or {}))
        data.progress("Counting signs")
        signs, counts = self._count(data)
        fitted = self._fitted(data, counts.matrix(signs, float(self.smoothing)))
        # The counts also hold the cases that were learned earlier.
        rows = counts.cases.total()
        examined = [sign for sign in signs if counts.cells[sign.name].total() == rows]
        complete = [part.column.name for sign in examined for part in sign.parts]
        cuts = [{part.column.name: part.cuts for part in sign.parts} for sign in signs]
        kept = {"rows": rows, "cases": counts.cases, "cuts": cuts}
        return replace(fitted, figures={**fitted.figures, **kept}, complete=complete)

    def _count(self, data: TrainingData) -> tuple[list[Sign], Counts]:
        signs = choose_signs(data, self.bins, self.cuts or {}, self.joint)
        return signs, Counts.of_rows(data, signs)

    def _fitted(self, data: TrainingData, matrix: Matrix) -> Fitted:
        self.classes_ = np.array(matrix.diagnoses)
        priors = self._priors(matrix)
        recognition = _by_diagnosis("recognition", self.recognition, matrix.diagnoses, default=0.9)
        read = {part.column.name: part.column for each in matrix.tables for part in each.sign.parts}
        graph = bayes_graph([read[column.name] for column in data.inputs], matrix, priors, recognition)
        figures = {"diagnoses": len(matrix.diagnoses), "signs": len(matrix.tables)}
        return Fitted(graph, figures, {"matrix": matrix.table(priors)}, complete=())

    def _priors(self, matrix: Matrix) -> NDArray[np.float64]:
        weights: NDArray[Any]
        if isinstance(self.priors, Mapping):
            weights = _by_diagnosis("priors", self.priors, matrix.diagnoses)
        elif self.priors == "equal":
            weights = np.ones(len(matrix.diagnoses))
        elif matrix.cases is not None:
            weights = matrix.cases
        else:
            raise SettingError('With matrix, priors must be "equal" or a weight for each diagnosis.')
        if not 0 < weights.sum() < np.inf:
            raise SettingError("priors must have a finite sum above 0.")
        return np.asarray(weights / weights.sum())


def _by_diagnosis(
    setting: str, given: float | Mapping[Any, float], diagnoses: Sequence[str], default: float | None = None
) -> NDArray[np.float64]:
    if not isinstance(given, Mapping):
        return np.full(len(diagnoses), float(given))
    values = {as_text(name): x for name, x in given.items()}
    if unknown := values.keys() - set(diagnoses):
        raise SettingError(f'{setting} names "{min(unknown)}", but the diagnoses are {", ".join(diagnoses)}.')
    if default is None and (lacking := [name for name in diagnoses if name not in values]):
        raise SettingError(f'{setting} has no value for the diagnosis "{lacking[0]}". Give one for each.')
    return np.array([values.get(name, default) for name in diagnoses], dtype=np.float64)
