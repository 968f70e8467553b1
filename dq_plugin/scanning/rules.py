"""A learned rule, and its two queries: the rows that break it, and what they say about their cells."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dq_plugin.db.quoting import identifier, literal, shown
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.table import KEY, ROWS

FLAGGED = 0.5
"""The confidence from which a finding is flagged: it is then more likely wrong than right."""
SECOND = 0.9
"""The weight of a cell that is as likely to be wrong as the first suspect. It only settles a tie."""
LESS_LIKELY = 0.6
"""The weight of the less likely of two cells. Two such rules outweigh the other cell, and one does not."""
_QUOTED_LENGTH = 80


@dataclass(frozen=True)
class Suspect:
    """A cell that may be why a row breaks a rule.

    Attributes:
        suggestion: SQL for its right value as text. That is '' if it should be blank, and NULL if not known.
        weight: SQL for how much of the rule's evidence counts against it, from 0 to 1.
    """

    column: Column
    suggestion: str = "NULL"
    weight: float | str = 1


@dataclass
class Lookup:
    """What a rule expects for each value of `on`. Its SQL reads it as `dq_expected` and `dq_confidence`.

    Attributes:
        entries: The expected text and the confidence for each given text, or queries for those three.
        decides: Whether only rows with an entry can break the rule. If not, it merely holds suggestions.
    """

    on: str
    entries: Mapping[str, tuple[str | None, float]] | list[str]
    decides: bool = True
    name: str = ""


@dataclass(kw_only=True)
class Rule:
    """The rows that break a rule are those that meet `where`, or that `macro` returns.

    A rule with both shows people the macro. The scan runs the condition, which plans twenty times as fast.

    Attributes:
        description: What holds. Like `problem`, it quotes no record, so that any report can show it.
        problem: What is wrong with a row that breaks it.
        note: SQL for that sentence with the row's values.
        confidence: SQL or a number: how likely it is that such a row is wrong.
        suspects: The cells that may be to blame, the likeliest first. With none, it is the whole row.
        macro: A rule macro's name, and its arguments after the table.
        most_share: A rule that a larger share of all the rows breaks was an accident of the sample.
        has_kinds: Whether some kinds of row may honestly break it: see `exemptions`.
        may_be_chance: Whether it may hold only while the table is short, as rows seldom meet in one.
        only: SQL that picks the rows to which it applies.
    """

    kind: str
    columns: Sequence[Column]
    description: str
    problem: str
    note: str
    confidence: float | str
    suspects: Sequence[Suspect] = ()
    macro: tuple[str, ...] = ()
    where: str = ""
    lookup: Lookup | None = None
    most_share: float = 1
    has_kinds: bool = False
    may_be_chance: bool = False
    only: str = ""
    name: str = ""
    order: int = 0

    def query(self, scan: str, table: str) -> str:
        """The rows of `table`, which is a quoted name, that break the rule, as people would ask."""
        if self.macro:
            return f"FROM {self._call(table)}{f' WHERE {self.only}' if self.only else ''}"
        name = shown(plain) if (plain := _unquoted(table)) != table else table
        return self._rows(scan, name, self.lookup if self.lookup and self.lookup.decides else None)

    def _call(self, table: str) -> str:
        return f"{self.macro[0]}({', '.join([literal(_unquoted(table)), *self.macro[1:]])})"

    def _rows(self, scan: str, table: str, lookup: Lookup | None) -> str:
        if lookup:
            expected = f"{shown(f'{scan}_expected')}({literal(lookup.name)})"
            table += f" {'JOIN' if lookup.decides else 'LEFT JOIN'} {expected} ON dq_given = {lookup.on}"
        where = f"({self.where}) AND {self.only}" if self.where and self.only else self.where or self.only
        return f"FROM {table}{f' WHERE {where}' if where else ''}"

    def violations(self, scan: str) -> str:
        """A row for each row of `ROWS` that breaks the rule, as the macro `_dq_blame` takes them."""
        cells = [(literal(x.column.name), x.column.text, x.suggestion, x.weight) for x in self.suspects]
        suspects = ", ".join(
            f"{{'name': {name}::VARCHAR, 'value': ({value})::VARCHAR, 'suggestion': ({suggestion})::VARCHAR, "
            f"'weight': ({weight})::DOUBLE}}"
            for name, value, suggestion, weight in cells or [("NULL", "NULL", "NULL", "1")]
        )
        rows = self._call(ROWS) if self.macro and not self.where else ROWS
        return (
            f"SELECT {KEY}, {literal(self.name)} AS _dq_rule, {self.order} AS _dq_order, "
            f"{literal(self.kind)} AS _dq_kind, "
            f"({self.sure})::DOUBLE AS _dq_sure, {self.note} AS _dq_note, [{suspects}] AS _dq_suspects "
            f"{self._rows(scan, rows, self.lookup)}"
        )

    @property
    def sure(self) -> str:
        """`confidence` as SQL."""
        return self.confidence if isinstance(self.confidence, str) else literal(round(self.confidence, 3))


def cell_rule(
    kind: str,
    column: Column,
    holds: str,
    fails: str,
    confidence: float | str,
    *,
    why: str = "",
    suggestion: str = "NULL",
    macro: tuple[str, ...] = (),
    where: str = "",
    lookup: Lookup | None = None,
    most_share: float = 1,
    has_kinds: bool = False,
) -> Rule:
    """A rule on one column. `holds` and `fails` follow the column's name, and `why` ends a finding's note."""
    return Rule(
        kind=kind,
        columns=[column],
        description=f"{column.name} {holds}",
        problem=f"{column.name} {fails}",
        note=sentence("{} {}", column, literal(fails + (why and f"; {why}"))),
        confidence=confidence,
        suspects=[Suspect(column, "dq_expected" if lookup else suggestion)],
        macro=macro,
        where=where,
        lookup=lookup,
        most_share=most_share,
        has_kinds=has_kinds,
    )


def suggestions(column: Column, wrong: Mapping[str, str | None]) -> Lookup | None:
    """A lookup with the right texts that are known."""
    entries = {text: (right, 1.0) for text, right in wrong.items() if right is not None}
    return Lookup(column.text, entries, decides=False) if entries else None


def sentence(template: str, *parts: Column | str) -> str:
    """SQL for a text. Each `{}` takes an SQL expression, or a column's name followed by its cell."""
    filled = (_cell(part) if isinstance(part, Column) else part for part in parts)
    pieces = [
        literal(each) if i % 2 == 0 else next(filled) for i, each in enumerate(re.split("({})", template))
    ]
    return f"concat({', '.join(each for each in pieces if each != literal(''))})"


def falling(surest: float, share: float, even: float) -> float:
    """A confidence that falls with the share of rows that break a rule, and is just flagged at `even`.

    The more rows do, the likelier it is that they are meant to.
    """
    return surest - (surest - FLAGGED - 0.05) * share / even


def percent(share: float) -> str:
    """A share, which is never rounded up to the whole.

    >>> percent(0.99999), percent(1)
    ('99.9%', '100%')
    """
    return f"{int(share * 1000 + 1e-9) / 10:g}%"


def name_rules(rules: Sequence[Rule]) -> None:
    """Name each by its columns and kind, so that the next scan gives the same rule the same name.

    Where several rules find one cell, the first in this order describes it.
    """
    taken: set[str] = set()
    for order, rule in enumerate(rules, 1):
        rule.order = order
        words = [each.name for each in rule.columns[:3]] if rule.suspects else []
        rule.name = stem = re.sub(r"\W+", "_", " ".join([*words, rule.kind]).lower()).strip("_")
        while rule.name in taken:
            rule.name = f"{stem}_{sum(each.startswith(stem) for each in taken) + 1}"
        taken.add(rule.name)
        if rule.lookup:
            rule.lookup.name = rule.name


def _cell(column: Column) -> str:
    quote = '"' if column.holds_text else ""
    text = f"{literal(f' {quote}')} || left({column.text}, {_QUOTED_LENGTH}) || {literal(quote)}"
    return f"{literal(column.name)}, {text}"


def _unquoted(table: str) -> str:
    plain = table.strip('"')
    return (
        plain if plain.isascii() and plain.isidentifier() and table in (plain, identifier(plain)) else table
    )
