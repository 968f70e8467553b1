"""Choose the columns by which `dq_peers` compares a table's providers, branches or brokers."""

import re
from collections.abc import Mapping

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.profiling import main_amount
from dq_plugin.profiling.names import Meaning, meanings
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.kinds.context import left_by_code
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.table import KEY, ROWS, Table

_LEAST_ROWS, _LEAST_ENTITIES = 30, 5
"""With fewer, `dq_peers` judges nobody."""
_OUTLETS = re.compile("(?i)branch|clinic|hospital|facility|pharmacy|store|shop|office|dealer|agency")
_OWN = 0.5
"""A code that goes with the entity so strongly, as its state does, would explain away what sets it apart."""
_EXPLAINS = 0.99
"""A code tells the cases apart if it leaves less than this share of the amounts' spread."""


def comparison(table: Table, subject: Subject) -> str | None:
    """A query that compares the entities, if the table has them and an amount, less the flagged ones."""
    named = meanings(table.con, [each.name for each in table.columns])
    amounts = {each.name: each for each in table.amounts()}
    amount = amounts.get(main_amount(table.con, list(amounts)) or "")
    if amount is None or (entity := _entity(table, named)) is None:
        return None
    arguments = [entity.sql, f"amount := {amount.value}"]
    strengths = table.associations.strengths.get(entity, {})
    codes = [x for x in table.columns if x.role == "code" and x is not entity and strengths.get(x, 0) < _OWN]
    left = {each: left_by_code(amount.logs, each.codes) for each in codes}
    if left and min(left.values()) < _EXPLAINS:
        arguments.append(f"code := {min(left, key=left.__getitem__).sql}")
    # Months and years have no busiest day.
    if days := [
        x
        for x in table.dates()
        if x.role == "date" and np.nanmin(np.diff(np.unique(x.numbers)), initial=2) <= 1
    ]:
        arguments.append(f"day := {max(days, key=lambda each: np.isfinite(each.numbers).sum()).day}")
    wrong = (
        f"SELECT key FROM {subject.public('findings')} WHERE dq_flag AND column_name = {literal(amount.name)}"
    )
    rows = f"FROM {ROWS} ANTI JOIN ({wrong}) AS _dq_wrong ON _dq_wrong.key = {KEY}"
    return (
        f"WITH _dq_compared AS NOT MATERIALIZED ({rows}) "
        f"SELECT *, {literal(entity.name)} AS entity_column, {literal(amount.name)} AS amount_column "
        f"FROM dq_peers('_dq_compared', {', '.join(arguments)})"
    )


def _entity(table: Table, named: Mapping[str, Meaning]) -> Column | None:
    """A business comes before a person."""
    columns = [
        each
        for each in table.columns
        if each.role in ("entity", "code")
        and sum(n >= _LEAST_ROWS for n in each.counts.values()) >= _LEAST_ENTITIES
    ]
    parties = [x for x in columns if "party" in named[x.name].hint]
    outlets = [
        x for x in columns if _OUTLETS.search(x.name) and not re.search("(?i)type|categ|class|kind", x.name)
    ]
    return next(iter([*parties, *outlets, *(x for x in columns if x.role == "entity")]), None)
