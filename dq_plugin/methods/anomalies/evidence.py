"""The features that say how badly a row's fields fit together, and the reasons drawn from them."""

import itertools

import numpy as np

from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.amounts import ROUNDING, Amounts
from dq_plugin.methods.anomalies.ellipse import Ellipse, Misfit
from dq_plugin.methods.anomalies.frame import LARGEST, Array, Frame, Owned, joined, known
from dq_plugin.methods.anomalies.pairs import presence, related_pairs
from dq_plugin.methods.anomalies.wild import beyond

MAX_DETAILED = 20
"""So many numbers, ratios, categories and pairs get features of their own. The rest count through maxima."""

BULK, RIDGE = 0.97, 1e-4
_FAR, _TAIL = 3, 0.01
_LEAST_TAIL = 1
"""In deviations. Honest residuals have heavier tails than their middle suggests: spreads differ by code."""


class Evidence:
    """Features of a frame's rows.

    Attributes:
        against: Those that can only speak against a row as they rise.
        setting: Those that say in what circumstances the others count.
        excess: The largest distance of a number from what the rest of the row predicts, where 1 is as far
            as one row in a hundred goes on that side. It keeps growing where trees level off.
        wild: The rows of the sample that have a number far beyond all others.
    """

    def __init__(self, frame: Frame, contamination: float) -> None:
        self._frame, g = frame, frame.g
        self.against: list[Value] = []
        self.setting: list[Value] = []
        self.excess = frame.constant(0)
        self.wild = np.zeros(len(frame.sample), dtype=bool)
        rarities = frame.rarities()
        self._effects = list(rarities)
        # For each input, the evidence that it clashes with another, and that other's position.
        self._clashes: list[list[tuple[Value, int]]] = [[] for _ in frame.inputs]
        self._expectation: tuple[Value, Value] | None = None

        categories = list(frame.categories)
        self.setting += [each.others() for each in categories[:MAX_DETAILED]]
        if frame.numbers:
            amounts = Amounts(frame)
            self._weigh_numbers(amounts, contamination)
            gappy = np.flatnonzero(np.isnan(frame.values).any(axis=0) | amounts.zero_is_absent)
            categories += [presence(frame, j, amounts.zero_is_absent[j]) for j in gappy.tolist()]
        self._pairs = pairs = related_pairs(frame, categories)
        for pair in pairs:
            for owner, other in itertools.permutations(pair.owners):
                self._clashes[owner].append((pair.clash, other))
        for kind in ([pair.shortfall for pair in pairs], [pair.rarity for pair in pairs]):
            self.against += kind[:MAX_DETAILED] + ([g.max(g.concat(kind))] if len(kind) > 1 else [])
        rarest = g.max(joined(rarities)[1])
        others = [value for _, value in self._effects[len(rarities) :]] + [pair.clash for pair in pairs]
        self.against += [rarest, g.max(g.concat([rarest, *others]))]

    def _weigh_numbers(self, amounts: Amounts, contamination: float) -> None:
        frame, g = self._frame, self._frame.g
        ellipse = Ellipse.fit(frame.run(amounts.z), BULK, RIDGE, amounts.least_z)
        misfit = ellipse.misfit(amounts.z)
        sizes = abs(misfit.residuals)
        local_z = amounts.local_z()
        distances = g.concat([misfit.residuals, g.fill(local_z, 0)])
        rows = np.where(np.tile(np.isnan(frame.run(amounts.logs)), 2), np.nan, frame.run(distances))
        if contamination:
            self.wild = _wild_rows(frame, amounts, rows[:, : sizes.width], max(contamination, 1 - BULK))
        # Each side has its own yardstick: a long tail of young patients must not excuse an age of 200.
        low, high = np.transpose([np.quantile(known(x), [_TAIL, 1 - _TAIL]) for x in rows[~self.wild].T])
        self.excess = g.max(g.maximum(distances / high.clip(min=1), distances / low.clip(max=-1)))
        self._effects.append((frame.numbers, misfit.student_effects()))

        deviations = np.sqrt(np.diag(ellipse.covariance))
        correlation = ellipse.covariance / np.outer(deviations, deviations) - np.eye(len(deviations))
        ties = np.max([abs(correlation).max(axis=0) ** 2, *(c.explained for c in amounts.contexts)], axis=0)
        detailed = np.sort(np.argsort(-ties, kind="stable")[:MAX_DETAILED])
        self.against += [
            misfit.distance,
            self.excess,
            sizes[detailed],
            *self._blame_contexts(amounts, misfit),
        ]
        self.setting += [each[detailed] for each in (local_z, misfit.residuals, amounts.logs)]
        self.setting += [amounts.expected[detailed]] * bool(amounts.contexts) + _ratios(frame, amounts)
        self._expectation = _expectation(frame, amounts, correlation * deviations[:, None] / deviations)

    def _blame_contexts(self, amounts: Amounts, misfit: Misfit) -> list[Value]:
        """For each context, how much likelier the numbers would be if its value were unknown."""
        frame, g, found = self._frame, self._frame.g, []
        surprise = misfit.student_surprise()
        for context, shift in zip(amounts.contexts, amounts.shifts, strict=True):
            residuals = amounts.logs - amounts.expected + shift
            rows = frame.run(residuals)
            spread, least = amounts.spreads(rows)
            without = Ellipse.fit(rows / spread, BULK, RIDGE, least).misfit(residuals / spread)
            stretch = g.sum(g.where(g.is_missing(residuals), 0, g.log(amounts.spread / spread)))
            found.append(surprise + stretch - without.student_surprise())
            owner = context.category.owner
            self._effects.append(([owner], found[-1]))
            self._clashes[owner].append((found[-1], frame.numbers[context.explained.argmax()]))
        return found

    def explain(self) -> None:
        """Give the graph its reasons. A NULL can be one, but is never named as the context of another."""
        frame, g = self._frame, self._frame.g
        absent = {category.owner: g.equal(category.rank, 0) for category in frame.categories}
        absent |= {owner: g.is_missing(frame.x[j]) for j, owner in enumerate(frame.numbers)}
        effects = list(self._effects)
        for pair in self._pairs:
            for owner, other in itertools.permutations(pair.owners):
                effects.append(([owner], g.where(absent[other] & ~absent[owner], 0, pair.clash)))
        contexts: list[Owned] = []
        for owner in (category.owner for category in frame.categories):
            if self._clashes[owner]:
                others = [other for _, other in self._clashes[owner]]
                strengths = [g.where(absent[other], 0, clash) for clash, other in self._clashes[owner]]
                # Weak evidence names no other column, and the steps settle ties alike in every engine.
                ranked = g.concat([frame.constant(1), *strengths]) - 1e-6 * np.arange(len(others) + 1)
                contexts.append(([owner], g.take([-1, *others], g.argmax(ranked))))
        frame.explain(frame.by_input(effects), self._expectation, contexts)


def _wild_rows(frame: Frame, amounts: Amounts, residuals: Array, share: float) -> Array:
    """Which rows of the sample have a number that is wild in itself, or beside the rest of its row."""
    logs, z = frame.run(amounts.logs), frame.run(amounts.z)
    # A value far from all others is not wild if its code accounts for it.
    in_itself = beyond(logs, share, amounts.steps) * z > _FAR
    in_its_row = beyond(residuals, share, np.maximum(amounts.least_z / ROUNDING, _LEAST_TAIL)) != 0
    wild = (in_itself | in_its_row).any(axis=1)
    # In a wide table, most rows may have some wild cell. Then that is the norm.
    return np.asarray(wild & (wild.mean() < 1 / 2))


def _ratios(frame: Frame, amounts: Amounts) -> list[Value]:
    """The ratios of the most correlated numbers, as `(a - b) / (|a| + |b|)`, which takes any sign and 0."""
    if len(frame.numbers) < 2:
        return []
    logs = np.nan_to_num(frame.run(amounts.logs))
    logs -= logs.mean(axis=0)
    logs /= np.linalg.norm(logs, axis=0).clip(1 / LARGEST)
    first, second = np.triu_indices(len(frame.numbers), 1)
    closest = np.argsort(-abs(logs.T @ logs)[first, second], kind="stable")[:MAX_DETAILED]
    a, b = (frame.g.clip(frame.x[side[closest]], -LARGEST, LARGEST) for side in (first, second))
    return [(a - b) / (abs(a) + abs(b) + 1 / LARGEST)]


def _expectation(frame: Frame, amounts: Amounts, slopes: Array) -> tuple[Value, Value]:
    """What each number should have been, and the position of the input that says so.

    That is its category's median, unless it is near that and the trouble lies with a related number.
    `slopes[i, j]` is how far `z` of number `i` moves with that of number `j`.
    """
    g = frame.g
    typical, context = amounts.typical()
    fit = slopes * slopes.T
    numbers, partners = np.arange(len(fit)), fit.argmax(axis=1)
    predicted = amounts.z[partners] * np.where(fit.max(axis=1) > 0.25, slopes[numbers, partners], np.nan)
    by_partner = ((abs(amounts.z) < _FAR) | (context < 0)) & ~g.is_missing(predicted)
    expected = amounts.amount(amounts.expected + predicted * amounts.spread)
    typical = g.where(by_partner, expected, typical)
    return typical, g.where(by_partner, np.array(frame.numbers)[partners], context)
