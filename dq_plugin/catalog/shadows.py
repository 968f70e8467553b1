"""TEMP macros that stand in for a model's private ones, on one connection, and call the UDF instead."""

import dataclasses
from typing import Literal
from weakref import WeakKeyDictionary

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects, versions
from dq_plugin.catalog.objects import Definition
from dq_plugin.db.transactions import in_transaction
from dq_plugin.runtime import udf
from dq_plugin.runtime.job import Job

Engine = Literal["auto", "sql", "onnxruntime"]


@dataclasses.dataclass
class _State:
    engine: Engine
    jobs: set[Job] = dataclasses.field(default_factory=set)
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
        graph = b""
        for part, outputs in model.signature.parts().items():
            if state.engine == "auto" and part not in model.heavy_parts:
                continue
            key = hash((model.digest, part, state.engine))
            if (job := udf.jobs.get(key)) is None:
                graph = graph or versions.load_graph(con, model)
                names = [output.name for output in outputs]
                job = udf.jobs.setdefault(key, Job(graph, names, kernels=state.engine == "auto"))
            function = function or udf.register(con, in_transaction=in_transaction(con))
            macro = _shadow(model, part, function, key)
            objects.define(con, macro, "temp", versions.owner(model.name))
            state.jobs.add(job)
            state.macros.add(macro)
    if earlier.macros and in_transaction(con):
        # A rollback would bring the earlier macros back, and they would need their jobs.
        state.jobs |= earlier.jobs
        state.macros |= earlier.macros
    _states[con] = state


def _shadow(model: versions.Model, part: str, function: str, key: int) -> Definition:
    name, signature = model.macro(part), model.signature
    fed = {
        x: x.fed_from_table(model.input_alias, nullable=True)
        if part == "apply"
        else x.fed_from_row(nullable=True)
        for x in signature.inputs
    }
    texts = ", ".join(sql for x, sql in fed.items() if x.is_text)
    numbers = "".join(f", {sql}" for x, sql in fed.items() if not x.is_text)
    arguments = f"({key:d}, row({texts}){numbers})"
    if part != "apply":
        return Definition("MACRO", name, f"(r) AS {function}{arguments}", temporary=True)
    outputs = ", ".join(f"_dq_o[{i + 1}] AS {name}" for i, name in enumerate(signature.apply_columns()))
    called = (
        f"SELECT *, {function}{udf.VOLATILE}{arguments} AS _dq_o FROM query_table(tbl) AS {model.input_alias}"
    )
    body = f"(tbl) AS TABLE WITH _dq_called AS ({called}) SELECT *, {outputs} FROM _dq_called"
    return Definition("MACRO TABLE", name, body, temporary=True)
