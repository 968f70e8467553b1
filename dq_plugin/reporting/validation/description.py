"""The chapters that say what was validated: the data, the model's settings, and its card."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from dq_plugin.catalog import Model
from dq_plugin.db.errors import DataError
from dq_plugin.db.wording import listed
from dq_plugin.reporting.cards import common_categories, named_categories
from dq_plugin.reporting.charts import Bar, Bars, Card, Marked, Sheet, exact_axis, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.validation.results import (
    ATTENTION_P,
    ENOUGH,
    Cell,
    Chapter,
    Result,
    p_cell,
    percent,
    rate,
)
from dq_plugin.reporting.validation.study import Row, Sample, Study

MOST_UNRESOLVED = 0.1
"""Bad loans tend to end sooner than good ones, so with more than this share still open, the rest mislead."""
MOST_VIF = 5
"""The customary limit, at which the other terms explain four fifths of a term's variance."""
_MINUTE = "%Y-%m-%d %H:%M UTC"

Common = Mapping[str, Collection[str]]


def data(study: Study, privacy: Privacy) -> Chapter:
    model = study.model
    chapter = Chapter(
        "Data and exclusions",
        "The rows that meet the model's training filter"
        + ", or that of a card that lent it bins," * bool(study.exposure.lenders)
        + " are the development sample, and no test is made on "
        "them. The others are out of time if they are dated after every row that the model learned from, and "
        "else held out. A row without an outcome or a score is left out of every figure that needs one. Each "
        "row counts once.",
        list(_data_results(study)),
    )
    if model.method == "registered":
        chapter.about += (
            " The model was fitted elsewhere, so its filter is as declared when it was registered."
        )
    facts = {
        "Table": model.source.replace('"', ""),
        "Bad outcome": model.target,
        "Training filter": _condition(study, model.training_filter, privacy),
        "Training weight": model.figures.get("weight"),
        "Date": study.time,
        "Fingerprint of the training rows": model.fingerprint,
    }
    for x in study.exposure.lenders:
        facts[f"Bins of {x['name']} version {x['version']}"] = f"Chosen on {_rows(study, x, privacy)}"
    if (rival := study.challenger) and rival.source == model.source:
        facts["Challenger's training filter"] = _condition(study, rival.training_filter, privacy)
        facts["Challenger's bad outcome"] = rival.target if rival.target != model.target else None
    rows = [
        (
            str(sample).capitalize(),
            f"{x.first} to {x.last}" if x.first and privacy.may_sum(x.rows) else figure(None, ""),
            *(f"{n:,}" for n in (x.rows, x.no_outcome, x.no_score, x.n)),
            *((f"{x.bads:,}", rate(x.bads, x.n)) if privacy.may_sum(x.n) else [figure(None, "")] * 2),
        )
        for sample, x in study.samples.items()
    ]
    headings = "Sample", "Period", "Rows", "No outcome", "No score", "Used", "Bads", "Bad rate"
    chapter.cards += [_facts("Definitions", facts), Card("Samples", "", Sheet(headings, rows, 2), wide=True)]
    left_out = defaultdict(list)
    for name, reason in model.figures.get("left_out", {}).items():
        left_out[reason].append(name)
    if left_out:
        reasons = [(", ".join(names), reason) for reason, names in left_out.items()]
        chapter.cards.append(
            Card("Columns left out", "", Sheet(("Columns", "Reason"), reasons, 2), wide=True)
        )
    return chapter


def _data_results(study: Study) -> Iterator[Result]:
    x, name = study.samples[study.judged], "Test sample"
    if not study.unseen:
        cause = (
            "Every row meets the training filter"
            if study.model.training_filter
            else "There is no training filter"
        )
        if study.model.training_filter and (lenders := study.exposure.lenders):
            cards = listed(f"{x['name']} version {x['version']}" for x in lenders)
            cause += f" of this card or of {cards}, whose bins it has"
        yield Result(name, "fail", f"{cause}, so no row is known to be unseen, and nothing can be tested.")
    elif not study.judged:
        yield Result(name, "fail", "No unseen row has an outcome yet, so only the population can be tested.")
    elif min(x.bads, x.n - x.bads) < ENOUGH:
        text = f"The {study.judged} rows have fewer than {ENOUGH} goods or bads, so a poor model may pass."
        yield Result(name, "attention", text)
    elif doubt := study.exposure.doubt:
        yield Result(
            name, "attention", f"The model may have seen the {x.n:,} {study.judged} rows, as {doubt}."
        )
    elif study.judged == Sample.OUT_OF_TIME:
        yield Result(name, "pass", f"The tests use {x.n:,} out-of-time rows, all dated after development.")
    else:
        why = "too few of them follow development" if study.time else "no date column was named"
        yield Result(
            name,
            "attention",
            f"The tests use {x.n:,} held-out rows. They are not an out-of-time test: {why}.",
        )
    if study.judged and x.n < x.rows:
        is_few = x.rows - x.n <= MOST_UNRESOLVED * x.rows
        text = (
            f"Of {x.rows:,} {study.judged} rows, {rate(x.rows - x.n, x.rows)} are left out: "
            f"{x.no_outcome:,} with no outcome yet" + f", and {x.no_score:,} with no score" * bool(x.no_score)
        )
        text += "." if is_few else ". The rest may not stand for them, as bad loans tend to end first."
        yield Result("Outcomes", "pass" if is_few else "attention", text)
    yield _fingerprint(study, study.model, "Training rows")
    if study.challenger and study.exposures[study.challenger.name].is_unchanged is False:
        yield _fingerprint(study, study.challenger, "Challenger's training rows")


def _fingerprint(study: Study, model: Model, name: str) -> Result:
    match study.exposures[model.name].is_unchanged:
        case True:
            return Result(name, "pass", "The training rows are unchanged: their fingerprint still matches.")
        case False:
            text = (
                "The rows that meet the training filter have changed since training. If any have left it, "
                "the tests include rows that the model has seen."
            )
            return Result(name, "attention", text)
    return Result(name, "not tested", "This version has no fingerprint that can be compared.")


def _condition(study: Study, condition: str | None, privacy: Privacy) -> str:
    if condition and not privacy.rows and (study.identifies(condition) or study.quotes_rare_value(condition)):
        return (
            f"A condition on {listed(study.reads(condition))}. It may name a record, so only --rows shows it."
        )
    return condition or "none"


def _rows(study: Study, picked: Mapping[str, Any], privacy: Privacy) -> str:
    """Words for a `table` and a `where`, whose columns the studied table may lack."""
    table, where = picked["table"].replace('"', ""), picked["where"]
    if not where:
        return f"all rows of {table}."
    with suppress(DataError):
        if privacy.rows or (
            picked["table"] == study.model.source and _condition(study, where, privacy) == where
        ):
            return f"the rows of {table} where {where}."
    return f"some rows of {table}. Their condition may name a record, so only --rows shows it."


def _facts(title: str, facts: Mapping[str, str | None]) -> Card:
    return Card(title, "", Sheet((), [fact for fact in facts.items() if fact[1]], texts=2), wide=True)


def model(study: Study, privacy: Privacy) -> Chapter:
    model, figures = study.model, study.model.figures
    facts = {
        "Model": f"{model.name}, version {model.version}" + f" of {model.alias_of}" * bool(model.alias_of),
        "Method": model.method,
        "Stored": f"{study.trained_at(model):{_MINUTE}}",
        "Digest of its graph": model.digest,
        "Inputs": ", ".join(x.title for x in model.signature.features),
        "Cut-off": None
        if model.threshold is None
        else f"A score of {model.threshold:.6g} or more is flagged.",
        "Activations": "\n".join(
            f"version {x.version} on {x.activated_at:{_MINUTE}}" for x in study.activations()
        ),
        "Notes from training": "\n".join(map(privacy.note, figures.get("notes", ()))),
    }
    if done := figures.get("calibration"):
        facts["Calibration"] = (
            f"The log odds are shifted by {figure(done['shift'], '+.4f')}, which takes the mean score of "
            f"{done['rows']:,} rows from the model's own {percent(done['own_mean'])} to "
            f"{percent(done['rate'])}. They are {_rows(study, done, privacy)}"
            + f" They are weighted by {done['weight']}."
            * bool(done["weight"])
        )
    common = _common(study, privacy)
    settings = [
        f"{name}\xa0=\xa0{json.dumps(_without_names(each, common), ensure_ascii=False)}"
        for name, each in model.settings.items()
        if each not in (None, [], {})
    ]
    return Chapter("Model and settings", cards=[_facts("", facts | {"Settings": ", ".join(settings)})])


def coefficients(study: Study, privacy: Privacy) -> Chapter | None:
    if not (terms := study.view("coefficients")):
        return None
    raw = {x.feature for x in study.view("scorecard") if x.kind == "raw"}
    rows = [
        (
            x.feature + (" (raw)" if x.term == "raw" else " (missing or special)" * (x.feature in raw)),
            x.trend or "",
            *(figure(each, ".4g" if x.term == "raw" else ".4f") for each in (x.coefficient, x.std_error)),
            figure(x.z, ".1f"),
            _significance(x),
            figure(x.vif, ".2f"),
            figure(x.iv, ".3f"),
        )
        for x in terms
    ]
    headings = "Term", "Trend", "Coefficient", "Standard error", "z", "p", "VIF", "IV"
    return Chapter(
        "Coefficients",
        "These were estimated on the development rows, before any calibration. A term on weight of "
        "evidence should be negative. The same rows chose the bins, so the p-values are too small. VIF is "
        "the variance inflation factor, and IV the information value.",
        [_coefficient_result(terms[1:])],
        [Card("", "", Sheet(headings, rows, 2), wide=True)],
    )


def _significance(term: Row) -> Cell:
    """Here it is a large p-value that stands out."""
    is_weak = term.term != "intercept" and term.p_value > ATTENTION_P
    return Marked(p_cell(term.p_value), "warn") if is_weak else p_cell(term.p_value)


def _coefficient_result(terms: Sequence[Row]) -> Result:
    faults = {
        "The wrong sign": [x.feature for x in terms if x.term == "woe" and x.coefficient > 0],
        f"Not significant at {ATTENTION_P:.0%}": [x.feature for x in terms if x.p_value > ATTENTION_P],
        f"A VIF above {MOST_VIF}": [x.feature for x in terms if x.vif is not None and x.vif > MOST_VIF],
    }
    found = " ".join(f"{fault}: {listed(names)}." for fault, names in faults.items() if names)
    sound = f"Every term is significant, with the right sign and a VIF of {MOST_VIF} or less."
    return Result("Terms (in-sample)", "attention" if found else "pass", found or sound)


def _common(study: Study, privacy: Privacy) -> Common:
    """The categories that may be named, for each column whose others may not."""
    if privacy.rows:
        return {}
    common = common_categories(study.stored.profile, privacy)
    numbers = {x.name for x in study.model.signature.inputs if not x.categorical}
    return {name: common[name] for name in study.columns if name not in numbers}


def _without_names(setting: Any, common: Common) -> Any:
    """A setting may list categories by column, as `order` does."""

    def masked(each: Any, column: str) -> Any:
        if isinstance(each, list):
            return [masked(x, column) for x in each]
        return each if str(each) in common[column] else "\N{HORIZONTAL ELLIPSIS}"

    if not isinstance(setting, dict):
        return setting
    columns = {name.lower(): name for name in common}
    return {
        key: masked(x, columns[key.lower()]) if isinstance(x, list) and key.lower() in columns else x
        for key, x in setting.items()
    }


def scorecard(study: Study, privacy: Privacy) -> Chapter | None:
    if not (bins := [x for x in study.view("scorecard") if x.kind != "pair"]):
        return None
    settings, common, cells = study.model.settings, _common(study, privacy), study.view("pairs")
    chapter = Chapter(
        "Scorecard",
        f"A loan gets the points of one bin of each feature{' and of one cell of each pair' * bool(cells)}. "
        f"{settings['base_points']:g} points mean {settings['base_odds']:g} goods to one "
        f"bad{' before calibration' * ('calibration' in study.model.figures)}, and {settings['pdo']:g} more "
        "double the odds. Rows and bad rates are those of development, and the bars show weight of "
        "evidence (WOE).",
    )
    if weight := study.model.figures.get("weight"):
        chapter.about += f" They are weighted by {weight}, so they differ from the counts of chapter 1."
    if any(set(x.categories or ()) - set(common[x.feature]) for x in bins if x.feature in common):
        chapter.about += " A rare category may identify a person, so it is named only with --rows."

    def label(feature: str, text: str, categories: Sequence[str] | None) -> str:
        return named_categories(categories, common.get(feature, categories)) if categories else text

    axis = exact_axis(x.woe for x in bins)
    for feature, found in groupby(bins, lambda x: x.feature):
        own = list(found)
        bars = [
            Bar(
                label(feature, x.bin, x.categories),
                x.woe,
                "first" if x.woe >= 0 else "bad",
                (
                    figure(x.woe, "+.2f"),
                    figure(x.n, ",.0f"),
                    percent(x.bad_rate if privacy.may_sum(x.n) else None),
                    figure(x.points, ".2f")
                    + f" {figure(x.points_per_unit, '+.6g')}\xa0x" * (x.kind == "raw"),
                ),
            )
            for x in own
        ]
        chart = Bars(
            axis, ("Bin", "WOE", "Weight" if weight else "Rows", "Bad", "Points"), bars, longest=None
        )
        note = f"Information value {sum(x.iv for x in own):.3f}"
        if own[0].kind == "raw":
            note = f"Not binned: x is the value, held within {own[0].lower:,.15g} and {own[0].upper:,.15g}."
        chapter.cards.append(Card(feature, note, chart))
    for pair, found in groupby(cells, lambda x: x.pair):
        grid = [list(line) for _, line in groupby(found, lambda x: x.bin_1)]
        headings = ["", *(label(x.feature_2, x.bin_2, x.categories_2) for x in grid[0])]
        rows = [
            (
                label(first.feature_1, first.bin_1, first.categories_1),
                *(figure(x.points, ".2f") for x in line),
            )
            for line in grid
            for first in line[:1]
        ]
        note = f"Points, with {grid[0][0].feature_1} down and {grid[0][0].feature_2} across."
        chapter.cards.append(Card(pair, note, Sheet(headings, rows), wide=True))
    return chapter
