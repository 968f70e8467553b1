"""Tell a person what training did."""

import textwrap
from collections import defaultdict
from typing import Any

from dq_plugin.catalog import Model
from dq_plugin.db.quoting import shown
from dq_plugin.db.wording import listed

_TOLD_APART = {"rows", "where", "target", "goods", "bads", "good_values", "no_sql_form", "scores_class"}
_MOST_NAMES = 40


def summarise(model: Model, *, active: bool) -> str:
    """What a record model used, left out and learned, and a query to try."""
    figures = model.figures
    lines = {}
    if "goods" in figures:
        lines["Bad"] = f"{figures['bads']:,} where {model.target}"
        lines["Good"] = f"{figures['goods']:,}" + (
            f", with {figures['good_values']}" if "good_values" in figures else ""
        )
    if "scores_class" in figures:
        scored = figures["scores_class"]
        lines["Score"] = f"dq_score is the probability of '{scored}', and dq_flag marks that class."
        if scored not in ("1", "1.0", "True"):
            lines["Score"] += "\nTo score the other class, fit the model on labels that are true for it."
    lines["Used"] = listed((column.title for column in model.signature.features), _MOST_NAMES)
    by_reason = defaultdict(list)
    for name, reason in figures["left_out"].items():
        by_reason[reason].append(name)
    lines["Left out"] = "\n".join(
        f"{listed(names, _MOST_NAMES)}: {reason}" for reason, names in by_reason.items()
    )
    lines["Figures"] = ", ".join(
        f"{key.replace('_', ' ')} {_figure(figure)}"
        for key, figure in figures.items()
        if isinstance(figure, int | float | str) and key not in _TOLD_APART
    )
    lines["Notes"] = "\n".join(figures.get("notes", ()))
    if "no_sql_form" in figures:
        lines["Clients"] = (
            f"The model has no SQL form, as {figures['no_sql_form']}. It runs on plugin connections; "
            "other clients will need dq publish."
        )
    return layout(model, lines, active=active)


def layout(model: Model, lines: dict[str, str], *, active: bool) -> str:
    """A heading, the training rows, these labelled paragraphs, and what to do next."""
    where = f" where {model.training_filter}" if model.training_filter else ""
    lines = {"Rows": f"{model.figures['rows']:,} of {model.source}{where}", **lines}
    if active:
        lines["Try"] = _query_to_try(model)
    else:
        lines["Next"] = f"It is not active yet: dq activate DB {shown(model.name)} {model.version}"
    heading = f"Stored {model.name} version {model.version} ({model.method})."
    return "\n".join([heading, *(_paragraph(label, text) for label, text in lines.items() if text)])


def _query_to_try(model: Model) -> str:
    """The worst rows, with their reasons first if the model gives any. Only those ten pay for them."""
    worst = f"FROM {shown(model.name + '_scored')} ORDER BY dq_score DESC LIMIT 10"
    if not (outputs := model.signature.parts().get("reasons")):
        return worst
    reason = f"{shown(model.name + '_reasons')}(dq_worst)[1].{'note' if len(outputs) > 1 else 'feature'}"
    return f"SELECT {reason} AS reason, *\nFROM ({worst}) AS dq_worst"


def _figure(figure: Any) -> str:
    if isinstance(figure, float):
        return f"{figure:.4g}"
    return f"{figure:,}" if type(figure) is int else str(figure)


def _paragraph(label: str, text: str) -> str:
    wrapped = [part for line in text.splitlines() for part in textwrap.wrap(line, 88, break_on_hyphens=False)]
    return f"  {label:<10}" + ("\n" + " " * 12).join(wrapped)
