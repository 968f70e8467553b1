"""Find the texts that are a few edits from common ones, in time that grows in step with the texts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

_EDITS_PER_CHARACTER = 0.2
"""With more, different words are near each other."""
_MOST_PAIRS = 4_000_000
"""Every text is compared with as many of the commonest as this allows. One edit is found among all."""
_MOST_ALIKE = 8
"""Of the common texts that are one edit from a text in the same place, so many are looked at."""


def neighbours(texts: Sequence[str], common: Sequence[str]) -> Iterator[tuple[str, str, int]]:
    """Each text, each common one that is near it, and their edits. `common` has the commonest first."""
    if not (texts and common):
        return
    top = common[: max(_MOST_PAIRS // len(texts), 1)]
    near = cdist(
        texts, top, scorer=OSA.normalized_distance, score_cutoff=_EDITS_PER_CHARACTER, dtype=np.float32
    )
    pairs = set(map(tuple, np.argwhere(near < 1).tolist()))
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
            width = np.int64(len(common))
            pairs.update(
                divmod(each, len(common)) for each in np.unique(places * width + owners[found]).tolist()
            )
            found = found + 1
    for i, j in sorted(pairs):
        edits = OSA.distance(texts[i], common[j])
        if 0 < edits <= max(1, _EDITS_PER_CHARACTER * max(len(texts[i]), len(common[j]))):
            yield texts[i], common[j], edits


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
