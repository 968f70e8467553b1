"""The chapters on how well the score ranks, and on whether its probabilities come true."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from dq_plugin.db.wording import counted, listed
from dq_plugin.reporting import cards
from dq_plugin.reporting.charts import Axis, Card, Plot, Sheet, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.validation.results import (
    ATTENTION_P,
    ENOUGH,
    MATERIAL_FALL,
    Cell,
    Chapter,
    Result,
    by_p_values,
    doubted,
    fall_status,
    lit,
    p_is,
    percent,
    rate,
    status,
)
from dq_plugin.reporting.validation.study import EXPECTED, Row, Sample, Study

STYLES = {Sample.DEVELOPMENT: "second", Sample.HELD_OUT: "third", Sample.OUT_OF_TIME: "first"}
SUSPECT_GINI = 0.8
"""Application scores seldom pass 0.7, and only the best behavioural ones pass this. A leak does with ease."""


def why_untested(study: Study, *, ranking: bool = False) -> str | None:
    """What keeps the outcomes from testing the model, if anything does."""
    x = study.samples[study.judged]
    if not study.judged:
        lack = "No unseen row has an outcome yet" if study.unseen else "There are no unseen rows"
        return f"{lack}. The figures shown are those of development, so they are too optimistic."
    if (min(x.bads, x.n - x.bads) if ranking else x.n) < ENOUGH:
        return f"The {study.judged} rows are too few: it takes {ENOUGH}{' goods and as many bads' * ranking}."
    return None


def why_uncalibrated(study: Study) -> str | None:
    if study.judged and study.samples[study.judged].is_weighted:
        return "The rows have unequal weights, so their plain bad rate is not what the model predicts."
    return why_untested(study)


def level_doubt(study: Study) -> str | None:
    """Why a test of the scores' level is not independent of the calibration, if it is not."""
    if (n := study.calibrated_on(study.model)) == 0:
        return None
    rows = "another set of rows, which may hold these" if n is None else f"{n:,} of the tested rows"
    return f"The test is in-sample, as the scores were moved to a given rate on {rows}."


def discrimination(study: Study, privacy: Privacy) -> Chapter:
    metrics = {Sample(x.segment): x for x in study.metrics() if privacy.may_sum(x.n)}
    chapter = Chapter(
        "Discrimination",
        "Gini is 0 for a score that ranks at random, and 1 for one that puts every bad above every good. Its "
        "interval is DeLong's. The test against development is one-sided, and takes the development AUC as "
        f"exact. So it fails only if AUC has also fallen by {MATERIAL_FALL} or more. A fall that is only "
        "significant, or only that large, needs attention.",
    )
    if obstacle := why_untested(study, ranking=True):
        chapter.results.append(Result("Ranking", "not tested", obstacle))
    else:
        chapter.results += _ranking_results(study, metrics[study.judged])
    rows = [
        (
            str(sample).capitalize(),
            f"{x.n:,}",
            f"{x.bads:,}",
            *(figure(each, ".3f") for each in (x.auc, x.gini)),
            interval(x),
            *(figure(each, ".3f") for each in (x.ks, x.brier, x.log_loss)),
        )
        for sample, x in metrics.items()
    ]
    headings = "Sample", "Rows", "Bads", "AUC", "Gini", "95% interval", "KS", "Brier", "Log loss"
    plot = cards.roc_plot(
        (study.roc(sample), STYLES[sample], f"{sample}, Gini {figure(x.gini, '.3f')}")
        for sample, x in metrics.items()
        if x.gini is not None
    )
    chapter.cards += [
        Card("Ranking by sample", "", Sheet(headings, rows), wide=True),
        Card("ROC curve", "A better score bends further to the upper left.", plot),
    ]
    bands = study.gains()
    if all(privacy.may_sum(x.n) for x in bands):
        gains = [
            (f"{x.population:.0%}", figure(x.captured, ".0%"), percent(x.bad_rate), figure(x.lift, ".2f"))
            for x in bands
        ]
        table = Sheet(("Riskiest", "Share of all bads", "Band's bad rate", "Band's lift"), gains)
        chapter.cards.append(Card(f"Gains on the {study.judged} rows", "", table))
    return chapter


def interval(x: Row) -> str:
    if x.gini_low is None:
        return figure(None, "")
    return f"{figure(x.gini_low, '.3f')} to {figure(x.gini_high, '.3f')}"


def _ranking_results(study: Study, x: Row) -> Iterator[Result]:
    ranks = x.gini_low > 0
    yield Result(
        "Ranking",
        "pass" if ranks else "fail",
        f"The score ranks {'better' if ranks else 'no better'} than chance: Gini is {figure(x.gini, '.3f')} "
        f"(95% interval {interval(x)}) on {x.n:,} {study.judged} rows.",
    )
    if x.gini > SUSPECT_GINI:
        terms = sorted((x for x in study.view("coefficients") if x.iv), key=lambda x: -x.iv)
        first = f", starting with {listed(x.feature for x in terms[:3])}" if terms else ""
        text = (
            f"A Gini above {SUSPECT_GINI} often comes from a column that was filled in after the decision, "
            f"which unseen rows do not reveal. Check when each input is known{first}."
        )
        yield Result("Leaks", "attention", text)
    tests = {"auc": "Score"} | ({"grade_auc": "Grade"} if study.model.figures.get("grades") else {})
    for test, ranked in tests.items():
        name, x = f"{ranked} AUC", study.tests[test]
        if x.p_value is None:
            yield Result(name, "not tested", "The table no longer has development rows of both outcomes.")
        else:
            yield _fall(name, x)


def _fall(name: str, x: Row) -> Result:
    fall = x.baseline - x.statistic
    found, is_large = fall_status(x.p_value, fall), fall >= MATERIAL_FALL
    finding = (
        f"Ranking is weaker on unseen rows, by {'at least' if is_large else 'less than'} {MATERIAL_FALL}"
    )
    evidence = f"AUC is {x.statistic:.3f}, against {x.baseline:.3f} in development ({p_is(x.p_value)})"
    if found == "pass" and is_large:
        return Result(name, "attention", f"{finding}, though possibly by chance: {evidence}.")
    return Result(name, found, f"{'No significant fall' if found == 'pass' else finding}: {evidence}.")


def calibration(study: Study, privacy: Privacy) -> Chapter:
    scale = study.model.figures.get("grades")
    noun = "grade" if scale else "band"
    bounds = list(scale.values()) if scale else [*study.band_edges, 1]
    names = list(scale or map(str, range(1, len(bounds) + 1)))
    ranges = [f"{percent(low)} to {percent(high)}" for low, high in pairwise([0, *bounds])]
    chapter = Chapter(
        f"Calibration by {noun}",
        ("" if scale else "The model has no grades, so tenths of the development rows stand in for them. ")
        + "Jeffreys' test is one-sided: a small p-value says that the score is too low. The Hosmer-Lemeshow "
        f"test is two-sided, and covers the {noun}s that expect {EXPECTED} bads and {EXPECTED} goods. Both "
        "assume that loans default independently.",
    )
    if done := study.model.figures.get("calibration"):
        chapter.about += (
            f" The scores are set to a long-run rate of {percent(done['rate'])}, which one period's bad rate "
            "need not equal. Chapter 2 says on which rows. That rate was given, and was not estimated here."
        )
    found, before = study.backtest(study.judged), study.backtest(Sample.DEVELOPMENT)
    if obstacle := why_uncalibrated(study):
        chapter.results.append(Result("Calibration", "not tested", obstacle))
    else:
        results = _calibration_results(study, {names[i]: x for i, x in found.items()}, noun)
        doubt = level_doubt(study)
        chapter.results += doubted(results, doubt)
        chapter.about += f" {doubt}" * bool(doubt)
    shown, shown_before = _summable(found, privacy), _summable(before, privacy)

    def outcomes(x: Row | None, shown: Sequence[Row]) -> tuple[Cell, ...]:
        if not (x and x in shown):
            return f"{x.n if x else 0:,}", *[figure(None, "")] * 4
        p_value = lit(None if obstacle else x.jeffreys_p)
        return f"{x.n:,}", f"{x.bads:,}", percent(x.mean_score), percent(x.bad_rate), p_value

    headings = [noun.capitalize(), "Scores", "Rows", "Bads", "Mean score", "Bad rate", "Jeffreys p"]
    rows = [[name, ranges[i], *outcomes(found.get(i), shown)] for i, name in enumerate(names)]
    if study.judged:
        headings += ["Development rows", "Their bad rate"]
        rows = [[*row, *outcomes(before.get(i), shown_before)[::3]] for i, row in enumerate(rows)]
    points = [(x.mean_score, x.bad_rate, not obstacle and x.jeffreys_p < ATTENTION_P) for x in shown]
    plot = cards.calibration_plot(points, noun, "score too low")
    chapter.cards += [
        Card(f"Backtest on the {study.judged} rows", "", Sheet(headings, rows, texts=2), wide=True),
        Card(
            "Predicted and observed",
            f"On the {study.judged} rows. Accurate scores lie on the diagonal.",
            plot,
        ),
        _spread(names, {study.judged: found, Sample.DEVELOPMENT: before}, noun),
    ]
    return chapter


def _summable(grades: Mapping[int, Row], privacy: Privacy) -> list[Row]:
    """The grades whose outcomes may be shown. The totals tell those of the rest, so they must not be few."""
    shown = [x for x in grades.values() if privacy.may_sum(x.n)]
    hidden = sum(x.n for x in grades.values() if x not in shown)
    if shown and hidden and not privacy.may_sum(hidden):
        shown.remove(min(shown, key=lambda x: x.n))
    return shown


def _spread(names: Sequence[str], samples: Mapping[Sample, Mapping[int, Row]], noun: str) -> Card:
    shares = {
        sample: {i: x.n / sum(each.n for each in grades.values()) for i, x in grades.items()}
        for sample, grades in sorted(samples.items())
    }
    across = Axis(noun.capitalize(), -0.5, len(names) - 0.5, dict(enumerate(names)))
    heights = [0, *(share for each in shares.values() for share in each.values())]
    plot, width = Plot(across, Axis.covering("Share of rows", heights, percent=True)), 0.8 / len(shares)
    for place, (sample, each) in enumerate(shares.items()):
        start = place * width - 0.4
        plot.columns(
            ((i + start, i + start + width, x) for i, x in each.items()), STYLES[sample], str(sample)
        )
    return Card(f"Rows in each {noun}", "Of those with an outcome.", plot)


def _calibration_results(study: Study, grades: Mapping[str, Row], noun: str) -> Iterator[Result]:
    x = study.samples[study.judged]
    yield by_p_values(
        "Overall level (Jeffreys)",
        [study.tests["jeffreys"].p_value],
        "Risk is not significantly underestimated",
        "Risk is underestimated",
        f"{rate(x.bads, x.n)} of the {study.judged} rows went bad, "
        f"against a mean score of {percent(x.mean_score)}",
    )
    low = [name for name, x in grades.items() if status(x.jeffreys_p) != "pass"]
    yield by_p_values(
        f"Each {noun} (Jeffreys)",
        [x.jeffreys_p for x in grades.values()],
        f"No {noun}'s score is significantly too low",
        f"The score is too low in at least one {noun}",
        f"{len(low) or 'none'} of {counted(len(grades), noun)} below p\xa0=\xa0{ATTENTION_P}"
        + (f", namely {listed(low)}" if low else ""),
    )
    name = "Fit (Hosmer-Lemeshow)"
    if x := study.hosmer_lemeshow():
        yield by_p_values(
            name,
            [x.p_value],
            "The scores fit the bad rates",
            "The scores are too high or too low",
            f"chi-squared is {x.statistic:,.1f} over {counted(x.grades, noun)}",
        )
    else:
        yield Result(name, "not tested", f"No {noun} expects {EXPECTED} bads and {EXPECTED} goods.")
