"""The chapter on whether the population, and the model's performance on it, have moved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dq_plugin.db.wording import counted, listed
from dq_plugin.reporting import cards
from dq_plugin.reporting.charts import Axis, Card, Marked, Plot, Sheet, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.queries import Drift
from dq_plugin.reporting.validation.performance import STYLES, level_doubt, why_uncalibrated, why_untested
from dq_plugin.reporting.validation.results import (
    ENOUGH,
    FAIL_P,
    MATERIAL_FALL,
    Cell,
    Chapter,
    Result,
    Status,
    adjusted,
    by_p_values,
    doubted,
    fall_status,
    lit,
    percent,
    rate,
)
from dq_plugin.reporting.validation.study import Row, Sample, Study

NOTABLE_PSI = 0.1
"""Below this, a population is customarily read as stable."""


def stability(study: Study, privacy: Privacy) -> Chapter:
    chapter = Chapter(
        "Stability",
        "The population stability index (PSI) compares rows with the training sample, whether or not they "
        f"have an outcome. Above {NOTABLE_PSI} it needs attention, and above 0.25 it fails, unless so few "
        "rows could differ as much by chance.",
    )
    if study.unseen and study.samples[study.unseen].rows >= ENOUGH:
        drift = study.drift(study.unseen)
        chapter.results += _drift_results(drift, study.unseen)
        card = cards.drift(drift, f"of the {study.unseen} sample", most=len(drift))
        chapter.cards.append(replace(card, wide=True))
    else:
        chapter.results.append(Result("Population", "not tested", f"It takes {ENOUGH} unseen rows."))
    x = study.tests.get("herfindahl") if study.model.figures.get("grades") and not study.is_weighted else None
    if x and x.p_value is not None and not why_untested(study):
        evidence = f"the Herfindahl index is {x.statistic:.3f}, against {x.baseline:.3f} in development"
        holds, breaks = "No significant rise", "The loans crowd into fewer grades"
        chapter.results.append(by_p_values("Concentration in grades", [x.p_value], holds, breaks, evidence))
    if study.time is None:
        chapter.results.append(Result("By period", "not tested", "No date column was named."))
        return chapter
    periods = study.periods()
    levels_count = not why_uncalibrated(study)
    chapter.results += _period_results(study, periods, levels_count)
    plots = _period_plots([x for x in periods if x.period and x.n >= ENOUGH], study.unit)
    chapter.cards[:0] = [*plots, _period_table(periods, study.unit, privacy, levels_count)]
    return chapter


def _drift_results(drift: Sequence[Drift], sample: Sample) -> Iterator[Result]:
    def judged(x: Drift) -> Status:
        is_notable = x.psi > NOTABLE_PSI and adjusted([x.p_value] * len(drift)) < FAIL_P
        return "fail" if x.flag else "attention" if is_notable else "pass"

    inputs = [x for x in drift if x.feature != "dq_score"]
    (score,) = (x for x in drift if x.feature == "dq_score")
    verb = "shows no large and significant shift" if judged(score) == "pass" else "has shifted"
    text = f"The score {verb}: PSI is {score.psi:.3f} on {score.n:,} {sample} rows."
    yield Result("Score distribution", judged(score), text)
    if moved := [x for x in inputs if judged(x) != "pass"]:
        shifts = listed(f"{x.feature} (PSI {x.psi:.2f})" for x in moved)
        yield Result("Inputs", judged(moved[0]), f"{len(moved)} of {len(inputs)} shifted: {shifts}.")
    elif inputs:
        text = f"No input has shifted. The largest PSI is {inputs[0].psi:.3f}, of {inputs[0].feature}."
        yield Result("Inputs", "pass", text)


def _period_results(study: Study, periods: Sequence[Row], levels_count: bool) -> Iterator[Result]:
    unit, unseen = study.unit, [x for x in periods if x.sample == study.judged and x.sample and x.period]
    if sized := [x for x in periods if x.sample == study.unseen and x.period and x.rows >= ENOUGH]:
        shifted = [f"{_label(x, unit)} (PSI {x.psi:.2f})" for x in sized if x.shifted]
        text = f"The score has a large shift in {len(shifted) or 'none'} of {counted(len(sized), unit)}"
        text += f": {listed(shifted, 6)}." if shifted else "."
        yield Result(f"Scores by {unit}", "fail" if shifted else "pass", text)
    name = f"Ranking by {unit}"
    if tested := [x for x in unseen if _ranking_p(x) is not None]:
        worst = min(tested, key=lambda x: x.auc_p)
        result = by_p_values(
            name,
            [x.auc_p for x in tested],
            f"No {unit} ranks significantly worse than development",
            f"At least one {unit} ranks worse than development",
            f"the weakest of {counted(len(tested), f'{study.judged} {unit}')} is {_label(worst, unit)}, "
            f"with a Gini of {figure(worst.gini, '.3f')}",
        )
        found = {fall_status(adjusted([x.auc_p] * len(tested)), x.fall) for x in tested}
        if result.status == "fail" and "fail" not in found:
            text = f"{result.text} No such fall in AUC reaches {MATERIAL_FALL}."
            result = Result(name, "attention", text)
        yield result
    else:
        yield Result(name, "not tested", f"No {unit} has {ENOUGH} unseen goods and as many bads.")
    if levels_count and (tested := [x for x in unseen if x.n >= ENOUGH]):
        worst = min(tested, key=lambda x: x.jeffreys_p)
        result = by_p_values(
            f"Level by {unit}",
            [x.jeffreys_p for x in tested],
            f"No {unit}'s risk is significantly underestimated",
            f"Risk is underestimated in at least one {unit}",
            f"the weakest of {len(tested)} is {_label(worst, unit)}, where {rate(worst.bads, worst.n)} went "
            f"bad against a mean score of {percent(worst.mean_score)}",
        )
        yield from doubted([result], level_doubt(study))


def _can_rank(x: Row) -> bool:
    return bool(min(x.bads, x.n - x.bads) >= ENOUGH)


def _ranking_p(x: Row) -> float | None:
    return x.auc_p if _can_rank(x) else None


def _label(x: Row, unit: str) -> str:
    if x.period is None:
        return "(no date)"
    within = {"year": "", "quarter": f"\xa0Q{(x.period.month + 2) // 3}", "month": f"-{x.period.month:02}"}
    return f"{x.period.year}{within[unit]}"


def _period_table(periods: Sequence[Row], unit: str, privacy: Privacy, levels_count: bool) -> Card:
    def cells(x: Row) -> Iterator[Cell]:
        yield from (_label(x, unit), str(Sample(x.sample)), f"{x.rows:,}", f"{x.no_outcome:,}")
        psi = figure(x.psi if x.rows >= ENOUGH else None, ".3f")
        yield Marked(psi, "bad") if x.sample and x.shifted and x.rows >= ENOUGH else psi
        shown = privacy.may_sum(x.n)
        yield from (percent(x.mean_score if shown else None), rate(x.bads, x.n if shown else 0))
        yield lit(x.jeffreys_p if levels_count and x.n >= ENOUGH else None)
        yield from (figure(x.gini if _can_rank(x) else None, ".3f"), lit(_ranking_p(x), x.fall))

    headings = (
        *(unit.capitalize(), "Sample", "Rows", "No outcome", "Score PSI"),
        *("Mean score", "Bad rate", "Jeffreys p", "Gini", "AUC p"),
    )
    note = f"Development rows are not tested. Gini needs {ENOUGH} goods and as many bads."
    return Card(f"Each {unit}", note, Sheet(headings, [list(cells(x)) for x in periods], texts=2), wide=True)


def _period_plots(periods: Sequence[Row], unit: str) -> Iterator[Card]:
    if len({x.start for x in periods}) < 2:
        return
    starts = {x.start: _label(x, unit) for x in periods}
    ticks = dict(list(starts.items())[:: (len(starts) + 4) // 5])
    time = Axis("", min(starts), max(starts), ticks)
    shares = [0, *(each for x in periods for each in (x.mean_score, x.bads / x.n))]
    levels = Plot(time, Axis.covering("Share of rows", shares, percent=True))
    ranked = list(filter(_can_rank, periods))
    ginis = Plot(
        time, Axis.covering("Gini", [0, *(each for x in ranked for each in (x.gini_low, x.gini_high))])
    )
    for sample, style in STYLES.items():
        own = [x for x in periods if x.sample == sample]
        levels.line([(x.start, x.mean_score) for x in own], "ink thin", "mean score")
        levels.dots([(x.start, x.bads / x.n) for x in own], style, str(sample))
        own = [x for x in ranked if x.sample == sample]
        ginis.band([(x.start, x.gini_low, x.gini_high) for x in own], f"{style} faint")
        ginis.dots([(x.start, x.gini) for x in own], style, str(sample))
    yield Card(f"Bad rate by {unit}", "The dots are observed, and the line is predicted.", levels)
    if ranked:
        yield Card(f"Gini by {unit}", "With its 95% interval.", ginis)
