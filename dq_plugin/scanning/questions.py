"""Choose the rows whose review would teach most: those that cover large uncertain groups, and random ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dq_plugin.db.quoting import literals
from dq_plugin.scanning.answers import LEARNED, Answer
from dq_plugin.scanning.columns import BLANK
from dq_plugin.scanning.kinds.shapes import outline
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.table import Table
from dq_plugin.scanning.taught import BLANK_PRIOR

QUESTIONS = 200
_FIRST, _EVERY = 4, 4
"""After the first few, one question in so many is doubtful. Only random rows show what was missed."""
_CANDIDATES = 2000
"""So many sampled rows are looked at, and besides them a few of each rule's findings."""
_OF_EACH_RULE = 10
_ODD_SHAPE = 0.2
"""A shape in less than this share of its column is as doubtful as a blank. Any row shows the common ones."""
_OF_A_RULE = 4
"""An answer about a finding is worth so many others, as someone will act on it."""

Group = tuple[str | None, str]
"""A column, and the rule that found a cell or else the cell's outline."""


def choose_questions(table: Table, subject: Subject, answers: Sequence[Answer]) -> dict[str, str]:
    """The keys, best first, and why each is asked. Rows that have been reviewed are left out."""
    cells, chances, sizes = _groups(table, subject)
    for each in answers:
        cells.pop(each.key or "", None)
    if not cells:
        return {}
    places = {group: i for i, group in enumerate(sizes)}
    members = np.full((len(cells), max(map(len, cells.values()))), len(places))
    for row, groups in zip(members, cells.values(), strict=True):
        row[: len(groups)] = [places[each] for each in groups.values()]
    seen = Counter(
        (x.column, x.rule if x.rule and x.kind != LEARNED else outline(x.value or "")) for x in answers
    )
    asked = np.array([*(seen[group] for group in sizes), 0], float)
    # By the root of their sizes, so that small groups get their turn too.
    doubt = np.array([*(sizes[x] ** 0.5 * chances[x] * (1 - chances[x]) for x in sizes), 0])
    keys, taken = list(cells), np.zeros(len(cells), bool)
    chosen: dict[str, str] = {}
    for rank in range(min(QUESTIONS, len(keys))):
        is_random = rank >= _FIRST and rank % _EVERY > 0
        # What one more answer takes from a Beta posterior's variance. The candidates are in a random order.
        gains = (
            np.zeros(len(keys)) if is_random else (doubt / ((asked + 2) * (asked + 3)))[members].sum(axis=1)
        )
        best = int(np.argmax(np.where(taken, -1, gains)))
        taken[best] = True
        asked[members[best]] += 1
        chosen[keys[best]] = "random" if is_random else "doubtful"
    return chosen


def _groups(
    table: Table, subject: Subject
) -> tuple[dict[str, dict[str | None, Group]], dict[Group, float], Counter[Group]]:
    """Each candidate row's group in each column, and each group's chance of being wrong and its cells."""
    keys = table.keys[:_CANDIDATES]
    cells: dict[str, dict[str | None, Group]] = {key: {} for key in keys if key is not None}
    chances: dict[Group, float] = {}
    sizes: Counter[Group] = Counter()
    for column in table.columns:
        raw = column.raw[:_CANDIDATES].tolist()
        form = outline if column.holds_text else lambda text: "9"
        outlines = {code: "" if code == BLANK else form(column.texts[code]) for code in set(raw)}
        for name, n in Counter(outlines[code] for code in raw).items():
            group = column.name, name
            sizes[group] = n * table.rows // len(keys)
            chances[group] = BLANK_PRIOR if not name or n < _ODD_SHAPE * len(keys) else 0
        for key, code in zip(keys, raw, strict=True):
            cells.get(key, {})[column.name] = column.name, outlines[code]
    found = table.con.execute(
        "SELECT key, column_name, rule, count(*) OVER same, avg(confidence) OVER same "
        f"FROM {subject.public('findings')} WHERE key IS NOT NULL AND kind <> '{LEARNED}' "
        "WINDOW same AS (PARTITION BY column_name, rule) "
        f"QUALIFY key IN (SELECT unnest({literals(cells)}::VARCHAR[])) "
        f"OR row_number() OVER (same ORDER BY hash(key)) <= {_OF_EACH_RULE} ORDER BY ALL"
    )
    for key, name, rule, n, confidence in found.fetchall():
        cells.setdefault(key, {})[name] = group = name, rule
        sizes[group], chances[group] = _OF_A_RULE**2 * n, min(round(confidence, 3), 0.9)
    return cells, chances, sizes
