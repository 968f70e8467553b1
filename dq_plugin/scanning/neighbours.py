"""Find the texts that are a few edits from common ones, in time that grows in step with the texts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist, cpdist

_EDITS_PER_CHARACTER = 0.2
"""With more, different words are near each other."""
_MOST_PAIRS = 4_000_000
"""Every text is compared with as many of the commonest as this allows. One edit is found among all."""
_MOST_ALIKE = 8
"""Of the common texts that are one edit from a text in the same place, so many are looked at."""


def neighbours(texts: Sequence[str], common: Sequence[str]) -> Iterator[tuple[str, str, int]]:
    """Each text, each common one that is near it, and their edits. `common` has the commonest first.

    Texts that differ only in their digits are left out. Each of user1 to user99999 has dozens of those.
    """
    if not (texts and common):
        return iter(())
    places = np.divmod(_candidates(texts, common), len(common))
    both = np.array([*texts, *common], object)
    pairs = np.array([places[0], len(texts) + places[1]])
    edits = cpdist(*both[pairs], scorer=OSA.distance)
    longest = np.fromiter(map(len, both), int)[pairs].max(axis=0)
    is_near = (edits > 0) & (edits <= np.maximum(1, _EDITS_PER_CHARACTER * longest))
    pairs, edits = pairs[:, is_near], edits[is_near]
    met = np.bincount(pairs.ravel(), minlength=len(both)) > 0
    sides = (np.cumsum(met) - 1)[pairs]
    letters, digits = (_groups(both[met], without)[sides] for without in (r"\d+", r"\D+"))
    kept = (letters[0] != letters[1]) | (digits[0] == digits[1])
    return zip(both[pairs[0, kept]], both[pairs[1, kept]], edits[kept].tolist(), strict=True)


def _candidates(texts: Sequence[str], common: Sequence[str]) -> np.ndarray:
    """The pairs that may be near, as positions in a table with a row for each text, in order."""
    top, width = common[: max(_MOST_PAIRS // len(texts), 1)], np.int64(len(common))
    near = cdist(
        texts, top, scorer=OSA.normalized_distance, score_cutoff=_EDITS_PER_CHARACTER, dtype=np.float32
    )
    pairs = [np.argwhere(near < 1) @ [width, 1]]
    # Two texts that are one edit apart become equal when a character is taken from either or both.
    hashes, owners = map(np.concatenate, zip(*_shortened(common), strict=True))
    order = np.lexsort((owners, hashes))
    hashes, owners = hashes[order], owners[order]
    for own, places in _shortened(texts):
        order = np.argsort(own)  # A search for sorted values stays in the cache.
        own, places = own[order], places[order]
        found = np.searchsorted(hashes, own)
        for _ in range(_MOST_ALIKE):
            hit = (found < len(hashes)) & (hashes[found.clip(max=len(hashes) - 1)] == own)
            own, places, found = own[hit], places[hit], found[hit]
            pairs.append(places * width + owners[found])
            found = found + 1
    # np.unique would hash them, which takes many times as long as this sort.
    ordered = np.sort(np.concatenate(pairs))
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _groups(texts: Iterable[str], without: str) -> np.ndarray:
    """A number for each text. It is the same for texts that are equal without what a pattern matches."""
    remove, numbers = re.compile(without).sub, dict[str, int]()
    return np.array([numbers.setdefault(remove("", text), len(numbers)) for text in texts], int)


def _shortened(texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Hashes of each text, whole and without each of its characters, with its position, in batches."""
    by_length = defaultdict(list)
    for place, text in enumerate(texts):
        by_length[len(text)].append(place)
    for length, places in by_length.items():
        weights = np.random.default_rng(0).integers(2**63, size=length)
        for batch in np.array_split(places, 1 + len(places) * length // _MOST_PAIRS):
            letters = np.frombuffer("".join(texts[i] for i in batch).encode("utf-32-le"), np.int32).reshape(
                -1, length
            )
            before = np.cumsum(letters * weights, axis=1)
            # What follows a missing character moves up by one place.
            after = np.cumsum((letters[:, 1:] * weights[:-1])[:, ::-1], axis=1)[:, ::-1]
            hashes = np.pad(before, ((0, 0), (1, 0))) + np.pad(after, ((0, 0), (0, 2)))
            yield hashes.ravel(), np.repeat(batch, length + 1)
