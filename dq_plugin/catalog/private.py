"""A model's private macros in plain SQL: the ones that a plugin connection may shadow.

`_dq_DIGEST_apply(tbl)` adds the columns `_dq_o1`, `_dq_o2`, ... to a table. Each other part is a macro
from a row to a DOUBLE list. Both hold the part's outputs in order, column after column.
"""

from collections.abc import Iterator

from dq_plugin.catalog.objects import Definition
from dq_plugin.catalog.versions import Model
from dq_plugin.compiler.program import Program
from dq_plugin.db.quoting import literal
from dq_plugin.graph.signature import Signature


class Compiled:
    """Each part of a graph as a program, or in `obstacles` the reason why it has none."""

    def __init__(self, signature: Signature, graph: bytes) -> None:
        # On first use, so that connecting loads neither onnx nor numpy.
        import onnx

        from dq_plugin.compiler.expressions import NoSqlForm
        from dq_plugin.compiler.schedule import schedule
        from dq_plugin.compiler.translate import translate
        from dq_plugin.graph.appendix import rejoined

        self._signature = signature
        self._programs: dict[str, Program] = {}
        self.obstacles: dict[str, str] = {}
        model = rejoined(onnx.load_from_string(graph))
        for part, outputs in signature.parts().items():
            try:
                self._programs[part] = schedule(translate(model, [output.name for output in outputs]))
            except NoSqlForm as obstacle:
                self.obstacles[part] = str(obstacle)

    def heavy_parts(self) -> list[str]:
        programs = self._programs.items()
        light = [part for part, x in programs if (not x.is_heavy if part == "apply" else x.suits_lambdas)]
        return [part for part in self._signature.parts() if part not in light]

    def macros(self, model: Model) -> Iterator[Definition]:
        for part in self._signature.parts():
            if part == "apply":
                yield Definition("MACRO TABLE", model.macro(part), f"(tbl) AS TABLE {self._table(model)}")
            elif part in self.obstacles:
                yield Definition("MACRO", model.macro(part), f"(r) AS [{self._refusal(model, part)}]")
            else:
                yield Definition("MACRO", model.macro(part), f"(r) AS {self._scalar(self._programs[part])}")

    def _scalar(self, program: Program) -> str:
        columns = [x for x in self._signature.inputs if x.name in program.columns.values()]
        body = program.scalar({x.name: x.read_from_row() for x in columns})
        checks = " ".join(x.check_in_row() for x in columns)
        return f"CASE {checks} ELSE {body} END" if checks else body

    def _table(self, model: Model) -> str:
        names = self._signature.apply_columns()
        if "apply" in self.obstacles:
            refusals = ", ".join(f"{self._refusal(model, 'apply')} AS {name}" for name in names)
            return f"SELECT *, {refusals} FROM query_table(tbl)"
        inputs = {column.name: column.fed_from_table(model.input_alias) for column in self._signature.inputs}
        return self._programs["apply"].table(f"query_table(tbl) AS {model.input_alias}", inputs, names)

    def _refusal(self, model: Model, part: str) -> str:
        what, remedy = "this", "its scores with dq publish"
        if part == "reasons":
            what, remedy = "its reasons", "them with dq score, or by publishing a view of them"
        message = (
            f'Model "{model.name}" has no SQL form for {what}, as {self.obstacles[part]}. '
            "Connect through dq_plugin.connect, or call dq.enable(con), which is also needed after another "
            f"connection has stored the model. For other clients, store {remedy}."
        )
        return f"error({literal(message)})::DOUBLE"
