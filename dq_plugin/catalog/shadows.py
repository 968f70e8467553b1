"""TEMP macros that stand in for a model's private ones, on one connection, and call the UDF instead."""

import dataclasses
from typing import Literal
from weakref import WeakKeyDictionary

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects, versions
from dq_plugin.catalog.objects import Definition
from dq_plugin.catalog.transactions import in_transaction
from dq_plugin.quoting import identifier, literal
from dq_plugin.runtime import udf
from dq_plugin.signature import Input, Signature
from dq_plugin.sqlfiles import query

Engine = Literal["auto", "sql", "onnxruntime"]


@dataclasses.dataclass
class _State:
    engine: Engine
    jobs: set[udf.Job] = dataclasses.field(default_factory=set)
    macros: set[Definition] = dataclasses.field(default_factory=set)


_states: WeakKeyDictionary[DuckDBPyConnection, _State] = WeakKeyDictionary()


def refresh(con: DuckDBPyConnection, engine: Engine | None = None) -> None:
    """Shadow the active models' parts that the engine runs in the UDF, and no others."""
    earlier = _states.get(con, _State("auto"))
    state = _State(engine or earlier.engine)
    for macro in earlier.macros:
        con.execute(f"DROP {macro.kind} IF EXISTS {macro.path('temp')}")
    function = ""
    for model in versions.active_models(con) if state.engine != "sql" else ():
        if model.signature is None:
            continue
        graph = b""
        for part, outputs in model.signature.parts().items():
            if state.engine == "auto" and part not in model.heavy_parts:
                continue
            key = f"{model.digest} {part} {state.engine}"
            if (job := udf.jobs.get(key)) is None:
                graph = graph or versions.load_graph(con, model)
                names = [output.name for output in outputs]
                job = udf.jobs.setdefault(key, udf.Job(graph, names, kernels=state.engine == "auto"))
            function = function or udf.register(con, in_transaction=in_transaction(con))
            macro = _shadow(model.macro(part), part, function, key, model.signature)
            objects.define(con, macro, "temp", versions.owner(model.name))
            state.jobs.add(job)
            state.macros.add(macro)
    if earlier.macros and in_transaction(con):
        # A rollback would bring the earlier macros back, and they would need their jobs.
        state.jobs |= earlier.jobs
        state.macros |= earlier.macros
    _states[con] = state


def cell(column: Input) -> str:
    """An input in a table macro. Unqualified, a column named `tbl` would be taken for the parameter."""
    return f"_dq_t.{identifier(column.name)}"


def field(column: Input) -> str:
    """An input in a scalar macro. DuckDB does not substitute `r.name` within a subquery."""
    return f"r[{literal(column.name)}]"


def output_columns(signature: Signature) -> list[str]:
    return [f"_dq_o{i + 1}" for i in range(sum(output.width for output in signature.parts()["apply"]))]


def _shadow(name: str, part: str, function: str, key: str, signature: Signature) -> Definition:
    reference = cell if part == "apply" else field
    numbers, texts = (
        ", ".join(column.fed(reference(column)) for column in signature.inputs if column.is_text == is_text)
        for is_text in (False, True)
    )
    call = f"{function}({literal(key)}, [{numbers}], [{texts}])"
    if part != "apply":
        return Definition("MACRO", name, f"(r) AS {call}", temporary=True)
    outputs = ", ".join(f"_dq_o[{i + 1}] AS {name}" for i, name in enumerate(output_columns(signature)))
    return Definition(
        "MACRO TABLE", name, query("models/udf_table", call=call, outputs=outputs), temporary=True
    )
