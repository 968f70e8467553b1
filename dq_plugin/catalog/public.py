"""A model's public functions and views. They present what its private macros compute."""

import itertools
from collections.abc import Iterator, Sequence
from string import Template

from dq_plugin.catalog.objects import Definition
from dq_plugin.catalog.versions import Model
from dq_plugin.db.intervals import interval_sql
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import Input, Output

_SCORE = Input("dq_score", "DOUBLE", "number", categorical=False)


def definitions(model: Model, *, source_is_temporary: bool = False) -> Iterator[Definition]:
    """A stored view of a temporary table would be broken for every other connection, so it is TEMP too."""
    name, parts = model.name, model.signature.parts()
    for key, select in model.views.items():
        yield Definition("VIEW", f"{name}_{key}", f"AS {select}")
    if "score" in parts:
        # In a lambda, as NULLIF would compute the score twice.
        score = f"list_transform({_call(model, 'score')}(r), lambda _dq_x: {_number('_dq_x')})[1]"
        yield Definition("MACRO", name, f"(r) AS {_checked(model, score)}", "A row's score.")
    if "apply" in parts:
        apply = f"(tbl) AS TABLE {_apply(model, 'query_table(tbl)')}"
        yield Definition("MACRO TABLE", f"{name}_apply", apply, "A table's rows with their scores.")
        yield Definition("MACRO TABLE", f"{name}_drift", _drift(model), "A table's drift since training.")
        profile = query("models/profile", **_profile(model))
        yield Definition("VIEW", f"{name}_profile", f"AS {profile}", "The bins that drift is measured on.")
        # As a string, or DuckDB would strip the database's name, and a TEMP table could hide the source.
        scored = "AS " + _apply(model, f"query({literal(f'FROM {model.source}')})")
        yield Definition("VIEW", f"{name}_scored", scored, f"{model.source}, scored.", source_is_temporary)
    if "reasons" in parts:
        reasons = f"(r) AS {_checked(model, _reasons(model))}"
        yield Definition("MACRO", f"{name}_reasons", reasons, "A row's strongest reasons.")
        if parts["reasons"][0].labels:
            every = f"(r) AS {_checked(model, _contributions(model))}"
            yield Definition(
                "MACRO", f"{name}_contributions", every, "What each column adds to a row's score."
            )
    for function in model.signature.functions:
        parameters, _, body = function.definition.partition(" AS ")
        labels = literals(parts[function.name][0].labels)
        body = Template(body).substitute(values=_call(model, function.name), labels=labels)
        yield Definition("MACRO", f"{name}_{function.name}", f"{parameters} AS {_checked(model, body)}")


def _call(model: Model, part: str) -> str:
    return identifier(model.macro(part))


def _checked(model: Model, body: str) -> str:
    """Make the error for a column that the row `r` lacks name the model. It costs nothing once bound."""
    if not (names := [column.name for column in model.signature.inputs]):
        return body
    whose = literal(f", an input of model {model.name}")
    lacks = " ".join(f"WHEN NOT _dq_has_field(r, {x}) THEN {x} || {whose}" for x in map(literal, names))
    key = f"CASE {lacks} ELSE {literal(names[0])} END"
    return f"CASE WHEN typeof(r[{key}]) <> '' THEN {body} END"


def _apply(model: Model, source: str) -> str:
    signature = model.signature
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
        outputs=_call(model, "apply"),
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


def _reasons(model: Model) -> str:
    signature = model.signature
    features = literals(column.name for column in signature.features)
    arguments = f"{_call(model, 'reasons')}(r), {features}"
    if len(signature.parts()["reasons"]) == 1:
        cells, doubles = (", ".join(x) for x in zip(*map(_cell_or_double, signature.features), strict=True))
        return f"_dq_reasons({arguments}, [{cells}], doubles := [{doubles}])"
    arguments += f", [{', '.join(map(_cell, signature.features))}]"
    gaps = [column.gap for column in signature.features]
    units = literals(x.unit if x else None for x in gaps)
    earlier = literals(x.is_earlier if x else None for x in gaps)
    return f"_dq_reasons_with_expected({arguments}, {len(gaps)}, units := {units}, earlier := {earlier})"


def _contributions(model: Model) -> str:
    columns = enumerate(model.signature.parts()["reasons"][0].labels, 1)
    fields = ", ".join(f"{identifier(name)} := _dq_x[{i}]" for i, name in columns)
    effects = f"list_transform({_call(model, 'reasons')}(r), lambda _dq_e: {_number('_dq_e')})"
    return f"list_transform([{effects}], lambda _dq_x: struct_pack({fields}))[1]"


def _cell_or_double(column: Input) -> tuple[str, str]:
    if column.type != "DOUBLE":
        return _cell(column), "NULL"
    is_double = f"typeof({column.field}) = 'DOUBLE'"
    return (
        f"CASE WHEN NOT {is_double} THEN {_cell(column)} END",
        f"CASE WHEN {is_double} THEN try_cast({column.field} AS DOUBLE) END",
    )


def _cell(column: Input) -> str:
    """A row's value as text. That of a date is its gap, so no reason shows a date of birth."""
    if not (gap := column.gap):
        return f"{column.field}::VARCHAR"
    words = f"_dq_gap_in_words(_dq_gap, {literal(gap.unit)}, {literal(gap.is_earlier)})"
    # If only the other date is missing, this one must not read as NULL.
    unmeasured = f"CASE WHEN isfinite({column.fed_from_row()}) THEN {literal(f'without {gap.other}')} END"
    text = f"list_transform([{column.measured(Input.fed_from_row)}], lambda _dq_gap: {words})[1]"
    return f"coalesce({text} || {literal(f' {gap.other}')}, {unmeasured})"


def _profile(model: Model) -> dict[str, str]:
    return {
        "profile": model.table("profile"),
        "features": literals(column.title for column in (*model.signature.features, _SCORE)),
        "is_category": literals(cuts is None for cuts in model.drift_cuts),
    }


def _drift(model: Model) -> str:
    columns = [*model.signature.features, _SCORE]
    numbers, levels = [], []
    for column, cuts in zip(columns, model.drift_cuts, strict=True):
        fed = column.measured(lambda each: each.fed_from_table("_dq_t"))
        if cuts is not None:
            slot = interval_sql("_dq_x", cuts, missing="_dq_x")
            fed = f"list_transform([{fed}], lambda _dq_x: {slot})[1]"
        numbers.append("0e0" if column.is_text else fed)
        levels.append(fed if column.is_text else "''")
    return query(
        "models/drift",
        apply=identifier(f"{model.name}_apply"),
        **_profile(model),
        positions=literals(range(len(columns))),
        numbers=f"[{', '.join(numbers)}]",
        levels=f"[{', '.join(levels)}]",
    )
