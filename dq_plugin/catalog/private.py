"""A model's private macros in plain SQL: the ones that a plugin connection may shadow.

`_dq_DIGEST_apply(tbl)` adds the columns `_dq_o1`, `_dq_o2`, ... to a table. Each other part is a macro
from a row to a DOUBLE list. Both hold the part's outputs in order, column after column.
"""

import onnx

from dq_plugin.catalog.objects import Definition
from dq_plugin.catalog.versions import Model
from dq_plugin.compiler import NoSqlForm, Program, schedule, translate
from dq_plugin.db.quoting import literal
from dq_plugin.graph.signature import Signature


class Compiled:
    """Each part of a graph as a program, or as the reason why it has none."""

    def __init__(self, signature: Signature, graph: bytes) -> None:
        self._signature = signature
        self._parts: dict[str, Program | NoSqlForm] = {}
        model = onnx.load_from_string(graph)
        for part, outputs in signature.parts().items():
            try:
                self._parts[part] = schedule(translate(model, [output.name for output in outputs]))
            except NoSqlForm as obstacle:
                self._parts[part] = obstacle

    def heavy_parts(self) -> list[str]:
        return [
            part
            for part, form in self._parts.items()
            if isinstance(form, NoSqlForm) or (form.is_heavy if part == "apply" else not form.suits_lambdas)
        ]

    def obstacle(self) -> str | None:
        """Why the model's view cannot run without the plugin, if it cannot."""
        form = self._parts.get("apply")
        return str(form) if isinstance(form, NoSqlForm) else None

    def macros(self, model: Model) -> list[Definition]:
        return [
            Definition("MACRO TABLE", model.macro(part), f"(tbl) AS TABLE {self._table(model, form)}")
            if part == "apply"
            else Definition("MACRO", model.macro(part), f"(r) AS {self._scalar(model, form)}")
            for part, form in self._parts.items()
        ]

    def _table(self, model: Model, form: Program | NoSqlForm) -> str:
        names = self._signature.apply_columns()
        if isinstance(form, NoSqlForm):
            refusals = ", ".join(f"{_refusal(model, form)}::DOUBLE AS {name}" for name in names)
            return f"SELECT *, {refusals} FROM query_table(tbl)"
        inputs = {column.name: column.fed_from_table(model.input_alias) for column in self._signature.inputs}
        return form.table(f"query_table(tbl) AS {model.input_alias}", inputs, names)

    def _scalar(self, model: Model, form: Program | NoSqlForm) -> str:
        if isinstance(form, NoSqlForm):
            return f"[{_refusal(model, form)}::DOUBLE]"
        return form.scalar({column.name: column.fed_from_row() for column in self._signature.inputs})


def _refusal(model: Model, obstacle: NoSqlForm) -> str:
    message = (
        f'Model "{model.name}" has no SQL form for this, as {obstacle}. '
        "Connect through dq_plugin.connect, or store its scores with dq publish."
    )
    return f"error({literal(message)})"
