"""A model's public functions and its view. They present what its private macros compute."""

import itertools
from collections.abc import Iterator, Sequence

from dq_plugin.catalog.objects import Definition
from dq_plugin.catalog.versions import Model, table_name
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.relations import Relation
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import Input, Output, Signature

_SCORE = Input("dq_score", "DOUBLE", "number", categorical=False)


def macros(model: Model, signature: Signature) -> Iterator[Definition]:
    name, parts = model.name, signature.parts()
    # In a lambda, as NULLIF would compute the score twice.
    score = f"list_transform({identifier(model.macro('score'))}(r), lambda _dq_x: {_number('_dq_x')})[1]"
    yield Definition("MACRO", name, f"(r) AS {score}", "A row's score.")
    apply = f"(tbl) AS TABLE {_apply(model, signature, 'query_table(tbl)')}"
    yield Definition("MACRO TABLE", f"{name}_apply", apply, "A table's rows with their scores.")
    yield Definition(
        "MACRO TABLE", f"{name}_drift", _drift(model, signature), "A table's drift since training."
    )
    if "reasons" in parts:
        yield Definition("MACRO", f"{name}_reasons", _reasons(model, signature), "A row's strongest reasons.")
    if "wald" in parts:
        diagnoses = literals(parts["wald"][0].labels)
        wald = query("models/wald", log_likelihoods=identifier(model.macro("wald")), diagnoses=diagnoses)
        yield Definition("MACRO", f"{name}_wald", wald, "Wald's sequential test between two diagnoses.")


def scored_view(model: Model, signature: Signature, source: Relation) -> Definition:
    """A stored view of a temporary table would be broken for every other connection, so it is TEMP too."""
    select = _apply(model, signature, source.sql)
    return Definition(
        "VIEW", f"{model.name}_scored", f"AS {select}", f"{source.name}, scored.", source.temporary
    )


def _apply(model: Model, signature: Signature, source: str) -> str:
    columns = {
        "dq_score": "",
        "dq_flag": "",
        "dq_version": f"{model.version:d}",
        "dq_unseen": "[]::VARCHAR[]",
    }
    cells = iter(signature.apply_columns())
    for output in signature.parts()["apply"]:
        columns[output.name] = _present(output, list(itertools.islice(cells, output.width)))
    return query(
        "models/apply",
        source=source,
        outputs=identifier(model.macro("apply")),
        replaced=literals(columns),
        columns=", ".join(f"{text} AS {identifier(name)}" for name, text in columns.items()),
    )


def _present(output: Output, cells: Sequence[str]) -> str:
    match output.kind:
        case "flag":
            return f"{cells[0]} <> 0"
        case "label":
            return f"CASE WHEN {cells[0]} >= 0 THEN {literals(output.labels)}[{cells[0]}::BIGINT + 1] END"
        case "map":
            return f"map({literals(output.labels)}, [{', '.join(map(_number, cells))}])"
        case "names":
            names = (
                f"CASE WHEN {x} <> 0 THEN {literal(name)} END"
                for x, name in zip(cells, output.labels, strict=True)
            )
            return f"list_filter([{', '.join(names)}], lambda _dq_name: _dq_name IS NOT NULL)"
        case _:
            return _number(cells[0])


def _number(text: str) -> str:
    """No score is NULL, as NaN would sort above every real one."""
    return f"nullif({text}, 'nan'::DOUBLE)"


def _reasons(model: Model, signature: Signature) -> str:
    features = literals(column.name for column in signature.inputs)
    cells = ", ".join(f"{column.field}::VARCHAR" for column in signature.inputs)
    arguments = f"{identifier(model.macro('reasons'))}(r), {features}, [{cells}]"
    if len(signature.parts()["reasons"]) == 1:
        return f"(r) AS _dq_reasons({arguments})"
    return f"(r) AS _dq_reasons_with_expected({arguments}, {len(signature.inputs)})"


def _drift(model: Model, signature: Signature) -> str:
    columns = [*signature.inputs, _SCORE]
    numbers, levels = [], []
    for column, cuts in zip(columns, model.drift_cuts, strict=True):
        fed = column.fed(column.cell)
        if cuts is not None:
            below = " ".join(f"WHEN _dq_x < {literal(cut)} THEN {i}" for i, cut in enumerate(cuts))
            slot = f"CASE {below} WHEN isnan(_dq_x) THEN _dq_x ELSE {len(cuts)} END"
            fed = f"list_transform([{fed}], lambda _dq_x: {slot})[1]"
        numbers.append("0e0" if column.is_text else fed)
        levels.append(fed if column.is_text else "''")
    return query(
        "models/drift",
        apply=identifier(f"{model.name}_apply"),
        profile=identifier(table_name(model.name, model.version, "profile")),
        features=literals(column.name for column in columns),
        positions=literals(range(len(columns))),
        numbers=f"[{', '.join(numbers)}]",
        levels=f"[{', '.join(levels)}]",
    )
