import random
import re

from rapidfuzz.distance import OSA

from dq_plugin.scanning.neighbours import neighbours


def test_it_finds_what_comparing_every_pair_does():
    rng = random.Random(0)
    texts = sorted({"".join(rng.choices("ab12", k=rng.randint(4, 12))) for _ in range(400)})
    common = texts[::2]
    near = [
        (text, right, edits)
        for text in texts
        for right in common
        if 0 < (edits := OSA.distance(text, right)) <= max(1, max(len(text), len(right)) / 5)
    ]
    letters, digits = ({text: re.findall(kind, text) for text in texts} for kind in ("[ab]", "[12]"))
    expected = [x for x in near if letters[x[0]] != letters[x[1]] or digits[x[0]] == digits[x[1]]]
    assert 20 < len(expected) < len(near)
    assert list(neighbours(texts, common)) == expected


def test_numbered_texts_have_none():
    texts = [f"user{n}@example.com" for n in range(300)]
    assert list(neighbours(texts, texts)) == []
