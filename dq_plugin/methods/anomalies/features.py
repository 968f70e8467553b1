"""What `ForestNet` may correct its starting score by: anything, or only the kinds of row that get cleared."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import numpy as np

from dq_plugin.graph import Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.anomalies.amounts import Amounts
from dq_plugin.methods.anomalies.ellipse import Ellipse
from dq_plugin.methods.anomalies.evidence import BULK, RIDGE
from dq_plugin.methods.anomalies.frame import Array, Category, Frame, Owned, joined, signed_log
from dq_plugin.methods.anomalies.isolation import ForestScore
from dq_plugin.methods.anomalies.pairs import related_pairs
from dq_plugin.methods.anomalies.selection import START, Design
from dq_plugin.methods.anomalies.verdicts import Verdicts

FOREST = -1
"""The owner of the forest's score."""

_OWN_FEATURE_LEVELS, _OWN_FEATURE_ROWS = 20, 10
_KNOTS = (0.1, 0.5)
"""The starting score may change its slope where confirmed rows begin, and in their midst."""
_RAMPS = ((2, 4), (4, 8))
"""In deviations: a number is unusual from 2, and beyond 8 it is no more so."""
_CLASH = (1, 3)
"""The same for two codes, in the log of how much too seldom they meet."""


class Features(ABC):
    """A network's features, scaled to a variance of 1, with 0 for an ordinary row.

    Args:
        start: The position of the starting score's input, or `FOREST`, or None.

    Attributes:
        design: Them for the reviewed rows.
    """

    name: ClassVar[str]
    is_direct: ClassVar[bool]

    def __init__(
        self,
        frame: Frame,
        verdicts: Verdicts,
        start: int | None,
        forest: ForestScore | None = None,
        amounts: Amounts | None = None,
    ) -> None:
        self.frame, self._verdicts, self._start, self._forest = frame, verdicts, start, forest
        self.amounts = amounts or (Amounts(frame) if frame.numbers else None)
        self._parts = [*self._starting(), *self._correcting()]
        owners, raw = joined(self._parts)
        rows = frame.run(raw, verdicts.rows)
        self._centre, self._scale = np.zeros(len(owners)), rows.std(axis=0)
        # Centred on all the rows, as reviewed ones are mostly not ordinary.
        if len(graded := np.flatnonzero((owners == START) | (not self.is_direct))):
            everyone = frame.run(raw[graded])
            self._centre[graded] = everyone.mean(axis=0)
            self._scale[graded] = np.maximum(self._scale[graded], everyone.std(axis=0))
        self._scale[self._scale < 1e-9] = 1
        direct = (owners == START) | self.is_direct
        self.design = Design((rows - self._centre) / self._scale, verdicts.confirmed, owners, direct)

    @abstractmethod
    def _correcting(self) -> list[Owned]:
        """The features beside those of the starting score."""

    def _starting(self) -> list[Owned]:
        """The score in three stretches, each of which gets a slope of its own, so that any scale will do."""
        frame, g = self.frame, self.frame.g
        if self._start is None:
            return []
        if self._forest and self._start == FOREST:
            score = self._forest.score
        else:
            score = _compressed(frame.standard[frame.numbers.index(self._start)] * 3)
        low, high = np.quantile(frame.run(score, self._verdicts.rows)[self._verdicts.confirmed], _KNOTS)
        return [
            ([START] * 3, g.concat([g.minimum(score, low), g.clip(score, low, high), g.maximum(score, high)]))
        ]

    def _common_values(self, category: Category) -> list[Owned]:
        """1 or 0 for each value that many of the reviewed rows have."""
        g, values = self.frame.g, self._verdicts.rows[self.frame.inputs[category.owner].name]
        counts = np.bincount(category.ranks(values))
        common = np.argsort(-counts, kind="stable")[:_OWN_FEATURE_LEVELS]
        common = common[counts[common] >= _OWN_FEATURE_ROWS]
        return (
            [([category.owner] * len(common), g.cast(g.equal(category.rank, common)))] if len(common) else []
        )

    def of(self, chosen: Array) -> Value:
        """The marked features in the graph, picked part by part so that the others never run."""
        marks = np.split(chosen, np.cumsum([value.width for _, value in self._parts])[:-1])
        picks = [
            value[np.flatnonzero(x)] for (_, value), x in zip(self._parts, marks, strict=True) if x.any()
        ]
        standard: Value = (self.frame.g.concat(picks) - self._centre[chosen]) / self._scale[chosen]
        return standard

    def inputs(self, owners: Iterable[int]) -> list[int]:
        """The owners, with `START` as the input that it stands for."""
        return [self._start if x == START and self._start is not None else x for x in owners]

    def _needed(self, kept: list[int]) -> set[int]:
        needed = set(self.inputs(kept))
        if self.amounts and set(kept).intersection(self.frame.numbers):
            needed.update(context.category.owner for context in self.amounts.contexts)
        return needed

    def narrowed(self, kept: list[int]) -> tuple[Self, list[int]]:
        """The features in a graph that reads only what the kept inputs need, and their positions there."""
        frame, positions = self.frame, sorted(self._needed(kept))
        if FOREST in positions:
            return self, kept
        narrow = Frame(frame.data, frame.sample, [frame.inputs[i] for i in positions])
        for name in (name for name in _columns(frame.inputs) if name not in _columns(narrow.inputs)):
            frame.data.left_out[name] = "does not help to predict the verdicts"
        start = positions.index(*self.inputs([START])) if START in kept else None
        return type(self)(narrow, self._verdicts, start), [
            x if x == START else positions.index(x) for x in kept
        ]

    def explain(self, chosen: Array, parts: Value) -> None:
        """Give the reasons. The forest's part is shared among the inputs that raise the forest's score."""
        frame, g = self.frame, self.frame.g
        owners = np.array(self.inputs(self.design.owners[chosen]))
        own = np.flatnonzero(owners != FOREST)
        effects = frame.by_input([(owners[own].tolist(), parts[own])] if len(own) else [])
        if self._forest and FOREST in owners:
            shares = g.maximum(self._forest.effects(), 0)
            effects += g.sum(parts[np.flatnonzero(owners == FOREST)]) * shares / (g.sum(shares) + 1e-9)
        frame.explain(effects, self.amounts.typical() if self.amounts else None)


class Everything(Features):
    """For the hidden layer, which can raise or lower any row."""

    name, is_direct = "network", False

    def _correcting(self) -> list[Owned]:
        frame = self.frame
        parts: list[Owned] = [([FOREST], self._forest.score)] if self._forest else []
        if frame.numbers:
            parts += [(frame.numbers, _compressed(frame.standard * 3)), *frame.missing_flags()]
        if self.amounts and self.amounts.contexts:
            # An amount is seldom wrong in itself, but often for its code.
            parts.append((frame.numbers, _compressed(self.amounts.z / 3)))
        for category in frame.categories:
            parts += [([category.owner], category.log_share), *self._common_values(category)]
        return parts


class Discounts(Features):
    """Kinds of finding, each of which can only lower the rows that are of that kind.

    Verdicts from the top of a list say nothing of the kinds of error further down. A free network would
    learn that whatever is unlike the confirmed rows gets cleared, and bury those. Here they keep their place.
    """

    name, is_direct = "discounts", True

    def _correcting(self) -> list[Owned]:
        frame, g = self.frame, self.frame.g
        kinds = frame.missing_flags()
        others = [j for j, owner in enumerate(frame.numbers) if owner != self._start]
        if self.amounts and others:
            owners = [frame.numbers[j] for j in others]
            z = self.amounts.z[others]
            beside_the_rest = (
                Ellipse.fit(frame.run(z), BULK, RIDGE, self.amounts.least_z[others]).misfit(z).residuals
            )
            for size in (g.fill(frame.standard[others], 0), g.fill(z, 0), beside_the_rest):
                kinds += [(owners, _ramp(side, *ends)) for side in (size, -size) for ends in _RAMPS]
        for category in frame.categories:
            kinds += [([category.owner], g.cast(category.others() < 1)), *self._common_values(category)]
        self._pairs = related_pairs(frame, frame.categories)
        kinds += [(pair.owners[:1], _ramp(pair.clash, *_CLASH)) for pair in self._pairs]
        return [(owners, -kind) for owners, kind in kinds]

    def _needed(self, kept: list[int]) -> set[int]:
        partners = {pair.owners[1] for pair in self._pairs if pair.owners[0] in kept}
        numbers = set(self.frame.numbers)
        return super()._needed(kept) | partners | (numbers if numbers.intersection(kept) else set())


def _compressed(x: Value) -> Value:
    return signed_log(x.graph.fill(x, 0))


def _ramp(x: Value, low: float, high: float) -> Value:
    return x.graph.clip(x - low, 0, high - low)


def _columns(inputs: Sequence[Input]) -> list[str]:
    return [end.name for column in inputs for end in (column.ends if column.gap else [column])]
