"""Take the bins of a stored card, so that editing one feature leaves the others alone.

The bins are read from the card's own table, and become each feature's cuts, groups and special values.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dq_plugin import catalog
from dq_plugin.db.errors import SettingError
from dq_plugin.db.wording import listed
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.settings import ColumnSettings, as_list
from dq_plugin.training.data import TrainingData
from dq_plugin.training.inputs import require_inputs

_SHAPE_BINS = ("trend", "min_bin_size", "max_bins", "special", "cuts", "order", "groups", "raw")

Settings = Mapping[str, Any]


def inherit(
    data: TrainingData, columns: Mapping[Input, ColumnSettings], settings: Settings, defaults: Settings
) -> dict[Input, ColumnSettings]:
    """Each input's settings, with the earlier bins unless `settings` say something new about it.

    A column that the earlier card did not use stays out, unless it is asked for.
    """
    model = catalog.load(data.con, *as_list(settings["bins_from"]))
    source = f"{model.name} version {model.version}"
    if "scorecard" not in model.views:
        raise SettingError(f"bins_from names {source}, which is no scorecard. Name one that is.")
    card = data.con.sql(model.views["scorecard"]).to_arrow_table().to_pylist()
    used = {column.name.lower(): column for column in model.signature.inputs}

    lender = {
        "name": model.name,
        "version": model.version,
        "table": model.source,
        "where": model.training_filter,
        "special": model.settings.get("special"),
    }
    # Their rows have shaped this card too, so they are no test of it.
    lenders = data.figures["lenders"] = [*model.figures.get("lenders", ()), lender]

    found, anew, unused = {}, [], {}
    for column, own in columns.items():
        key = column.name.lower()
        now, then = (_said_of(column, each, defaults) for each in (settings, model.settings))
        is_edited = any(said != then.get(setting) for setting, said in now.items())
        bins = [row for row in card if row["feature"].lower() == key and row["kind"] != "pair"]
        if bins and not is_edited:
            if (used[key].feed, used[key].categorical) != (column.feed, column.categorical):
                raise SettingError(
                    f'Column "{column.name}" is not read as {source} read it, so it cannot take those bins. '
                    "Give it the same type, and the same --categorical."
                )
            is_told = any("special" in _said_of(column, each, defaults) for each in lenders)
            found[column] = replace(_with_bins(column, own, bins), seeks_codes=not is_told)
        elif is_edited or own.keep or not (data.chosen or key in used):
            found[column] = own
            anew.append(column.name)
        elif key in used:
            found[column] = own
            data.left_out[column.name] = f"only in pairs in {source}"
        else:
            unused[column.name] = model.figures["left_out"].get(column.name, f"not used by {source}")
    data.leave_out(unused)
    require_inputs(data)
    data.note(f"The bins are those of {source}" + (f", except for {listed(anew)}." if anew else "."))
    return found


def _said_of(column: Input, settings: Settings, defaults: Settings) -> dict[str, Any]:
    """The settings that bear on a column's bins: those that name it, and general ones that are no default."""
    said: dict[str, Any] = {}
    for setting in _SHAPE_BINS:
        given = settings.get(setting, defaults[setting])
        if setting == "raw":
            given = dict.fromkeys(as_list(given), True)
        if isinstance(given, Mapping):
            named = {str(name).lower(): x for name, x in given.items()}
            if column.name.lower() in named:
                said[setting] = named[column.name.lower()]
        elif given != defaults[setting] and not (column.categorical and setting in ("trend", "special")):
            said[setting] = given
    return said


def _with_bins(column: Input, own: ColumnSettings, bins: list[dict[str, Any]]) -> ColumnSettings:
    def of(kind: str, field: str) -> list[Any]:
        return [row[field] for row in bins if row["kind"] == kind]

    own = replace(own, is_inherited=True, order=None)
    if not column.categorical:
        raw = bool(of("raw", "bin"))
        cuts = None if raw else of("interval", "lower")[1:]
        return replace(own, special=of("special", "lower"), cuts=cuts, raw=raw)
    special = [_level(column, label) for (label,) in of("special", "categories")]
    groups = [[_level(column, label) for label in group] for group in of("categories", "categories")]
    return replace(own, special=special, groups=groups)


def _level(column: Input, label: str) -> str | float:
    """The reverse of `Input.label`."""
    return label if column.is_text else float({"true": 1, "false": 0}.get(label, label))
