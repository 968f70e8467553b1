"""Stop at columns that were filled in after the outcome, such as a fee that only defaulters pay.

Such a column ranks the rows almost perfectly, or has a large region in which one outcome is all but absent.
An honest strong predictor has nearly pure tails too, but it reaches them gradually. So a region is suspect
if the outcome vanishes abruptly at its edge, or if it holds hundreds of the rarer outcome and nothing else.

Regions are runs of the prebins, as a minimum bin size would hide a leak. They count rows, not weights.
"""

import csv
import io
import json
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import first_column
from dq_plugin.db.quoting import literals
from dq_plugin.methods.scorecard.bins import Prebins
from dq_plugin.methods.scorecard.partition import Floats, run_sums
from dq_plugin.methods.scorecard.rows import WeightedRows

_GINI = 0.98
_KS = 0.9
"""That of a gradual predictor with such a Gini. A column that jumps with the outcome reaches it sooner."""

_SMALL_TABLE = 1000
"""Below so many rows, an honest column can separate the outcomes. Only hundreds of pure rows count there."""

_HUNDREDS = 200
_PURE_ODDS = 500
"""The odds of such a region, against the table's. The last 1% of a predictor with a Gini of 0.7 has 200."""

_EDGE = 10
"""A region reaches as far as the absent outcome is so many times rarer than in the table."""

_BESIDE, _BESIDE_SHARE = 20, 0.05
"""Past an edge, the nearest 20 rows of the absent outcome are judged, or this share if it has few."""

_MUCH_OF_RARE, _FEWEST_LACKING = 0.2, 30
"""A smaller region counts too if it holds this share of the rarer outcome, down to a size beyond chance."""

_SECOND_LOOK = 0.6
"""Leaks come in groups. Once one is found, the other columns need only so much of that purity and size."""

_CLUSTERING = 2.0
"""Wrong targets are not spread evenly, so a region may have so many times its share of them."""


class _Bar(NamedTuple):
    """What makes a region suspect, in terms of the outcome that it lacks.

    Attributes:
        absent: How many times rarer than in the table it is in the region.
        beside: How many times rarer it may be past an edge that counts as abrupt.
        lacking: How many of its rows the region must lack.
    """

    absent: float
    beside: float
    lacking: float


_LACKS_COMMON = _Bar(absent=20, beside=3, lacking=100)
"""Honest data has pockets of some dozens of bads, and larger ones where nine rows in ten are bad."""

_LACKS_RARE = _Bar(absent=100, beside=1.25, lacking=50)
"""Honest segments often have very few bads, but the rows beside them are safer than average too."""


def stop_at_leaks(rows: WeightedRows, columns: Sequence[Prebins], keep: Collection[str]) -> None:
    """Raise one error that names every suspect."""
    columns = [each for each in columns if each.column.name not in keep]
    if not (columns and _suspects(rows, columns, 1.0)):
        return
    # Where a column all but copies the outcome, the rows on which they differ probably have the wrong target,
    # as when it misses one spelling of a status. They would hide the other leaks.
    copies = [noise for ks, noise in map(_separation, columns) if ks > _KS]
    suspects = _suspects(rows, columns, _SECOND_LOOK, _CLUSTERING * min(copies, default=0.0))
    suspects |= _companions(rows, [each.column.name for each in columns], suspects)
    listing = io.StringIO()
    csv.writer(listing, lineterminator="").writerow(suspects)
    kept = json.dumps([*sorted(keep), next(iter(suspects))], ensure_ascii=False)
    raise DataError(
        "These columns were most likely filled in after the outcome:\n"
        + "".join(f'  "{name}" {why}\n' for name, why in suspects.items())
        + "Leave them out, with any others that are not known at the time of scoring: "
        f"--exclude {shlex.quote(listing.getvalue())}\n"
        f"If one is known in time, name it in keep: --set {shlex.quote(f'keep={kept}')}"
    )


def _suspects(
    rows: WeightedRows, columns: Sequence[Prebins], strictness: float, noise: float = 0.0
) -> dict[str, str]:
    ginis = rows.per_bin("gini", [each.unjoined().counts for each in columns])["gini"].to_pylist()
    suspects = {}
    for prebins, gini in zip(columns, ginis, strict=True):
        if (gini > _GINI or _separation(prebins)[0] > _KS) and rows.data.n >= _SMALL_TABLE:
            suspects[prebins.column.name] = f"alone has a Gini of {gini:.3f}"
        elif region := next(_pure_regions(prebins, strictness, noise), None):
            suspects[prebins.column.name] = region
    return suspects


def _separation(prebins: Prebins) -> tuple[float, float]:
    """The column's KS statistic, and the goods for each bad on its risky side."""
    counts = prebins.tally[:, 2:4]
    goods, bads = (counts / counts.sum(axis=0)).T
    risky = counts[bads >= goods].sum(axis=0)
    return float(abs(bads - goods).sum() / 2), float(risky[0] / risky[1])


def _pure_regions(prebins: Prebins, strictness: float, noise: float) -> Iterator[str]:
    """Describe each suspect region, with those of the rarer outcome first.

    For each bad, `noise` goods are counted as bad too.
    """
    given, ordered = prebins.tally[:, 2:4], prebins.joinable
    counts = given + np.outer(noise * given[:, 1], [-1, 1])
    totals = counts.sum(axis=0)
    rarer = int(totals[1] <= totals[0])
    for outcome in (rarer, 1 - rarer):
        for first, end in [(0, ordered), *((i, i + 1) for i in range(ordered, len(counts)))]:
            own, other = counts[first:end, outcome], counts[first:end, 1 - outcome]
            if run := _pure_run(own, other, totals[outcome], totals[1 - outcome], strictness):
                found, n = int(given[first:end][run, outcome].sum()), int(given[first:end][run].sum())
                where = prebins.describe(first + run.start, first + run.stop)
                yield f"has {n:,} rows {where}, of which {found:,} are {('good', 'bad')[outcome]}"


def _pure_run(
    own: Floats, other: Floats, all_own: float, all_other: float, strictness: float
) -> slice | None:
    """Neighbouring prebins in which the `other` outcome is suspiciously absent."""
    total, is_rarer = all_own + all_other, all_own <= all_other
    usual = all_other / total
    sizes, others = run_sums(own + other), np.maximum(run_sums(other), 0)
    lacking = usual * sizes - _EDGE * others

    absent, beside, least = _LACKS_COMMON if is_rarer else _LACKS_RARE
    if total < _SMALL_TABLE:
        least = max(least, _HUNDREDS * usual)
    elif is_rarer:
        least = min(max(_MUCH_OF_RARE * all_own, _FEWEST_LACKING), least)
    first, end = np.unravel_index(lacking.argmax(), lacking.shape)
    is_absent = others[first, end] * absent * strictness <= usual * sizes[first, end]
    if is_absent and lacking[first, end] >= least * strictness:
        sides = (own[:first][::-1], other[:first][::-1]), (own[end:], other[end:])
        enough = min(_BESIDE, _BESIDE_SHARE * all_other)
        if all(_nearest_share(*side, enough) * beside >= usual for side in sides):
            return slice(first, end)

    is_pure = (sizes >= _HUNDREDS) & (
        sizes / (others + 1) >= max(_PURE_ODDS * all_own / all_other, _HUNDREDS)
    )
    if is_rarer and is_pure.any():
        return slice(*np.unravel_index(np.where(is_pure, lacking, -np.inf).argmax(), lacking.shape))
    return None


def _nearest_share(own: Floats, other: Floats, enough: float) -> float:
    """The share of the other outcome in the first prebins that hold enough of it, or 1 if none do."""
    reach = int(np.searchsorted(other.cumsum(), enough)) + 1
    return 1.0 if reach > len(other) else float(other[:reach].sum() / (own + other)[:reach].sum())


def _companions(rows: WeightedRows, names: Sequence[str], suspects: Collection[str]) -> dict[str, str]:
    """Columns that stand between suspects, and whose names start with the same uncommon word.

    They come from the same source, and can leak in combination, as interest paid does beside the amount lent.
    """
    words = first_column(rows.data.con, f"SELECT split_part(_dq_words(unnest({literals(names)})), ' ', 2)")
    found = {}
    for i, (name, word) in enumerate(zip(names, words, strict=True)):
        alike = [j for j, each in enumerate(words) if each == word and names[j] in suspects]
        is_between = alike and alike[0] < i < alike[-1] and set(words[alike[0] : alike[-1]]) == {word}
        if word and is_between and name not in suspects and words.count(word) <= len(names) / 2:
            found[name] = "stands among these, and is named like them"
    return found
