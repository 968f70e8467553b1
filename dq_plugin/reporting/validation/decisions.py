"""The chapters on choosing between two models, on where to cut off, and on whom that declines."""

from collections.abc import Iterator, Mapping, Sequence

from dq_plugin.catalog import Model
from dq_plugin.db.wording import counted, listed
from dq_plugin.reporting import cards
from dq_plugin.reporting.charts import Axis, Card, Marked, Plot, Sheet, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.validation.performance import why_untested
from dq_plugin.reporting.validation.results import (
    ATTENTION_P,
    ENOUGH,
    Cell,
    Chapter,
    Result,
    Status,
    adjusted,
    p_cell,
    p_is,
    percent,
)
from dq_plugin.reporting.validation.study import POOLED, Row, Sample, Study

FOUR_FIFTHS = 0.8
_METRICS = {"gini": "Gini", "brier": "Brier score", "log_loss": "log loss"}


def challenger(study: Study, privacy: Privacy) -> Chapter:
    model, rival = study.model, study.challenger
    if rival is None:
        return Chapter("Challenger", results=[Result("Challenger", "not tested", "No challenger was named.")])
    obstacle = why_untested(study, ranking=True) or _why_unfair(study, rival)
    unseen = not obstacle
    n = study.contest(unseen=unseen).n
    rows = f"{n:,} {study.judged} rows" + " that neither model was trained on" * unseen
    method = rival.settings.get("model", rival.method)
    chapter = Chapter(
        "Challenger",
        f"The challenger is {rival.name}, version {rival.version} ({method}), with "
        f"{counted(len(rival.signature.features), 'input')}. Both models score the same {rows}. The tests "
        "are paired and two-sided: DeLong's for Gini, and Student's for the losses, of which less is "
        "better.",
    )
    if n > study.contest(unseen=True).n:
        chapter.about += " The challenger may have been trained on these rows."
    has_levels = rival.kind == "probability"
    if has_levels and (moved := [x.name for x in (model, rival) if study.calibrated_on(x) != 0]):
        has_levels = False
        chapter.about += f" Only Gini is compared, as these rows may have calibrated {listed(moved)}."
    found = study.comparison(unseen=unseen) if privacy.may_sum(n) else {}
    metrics = [x for x in _METRICS if x in found and (x == "gini" or has_levels)]
    chapter.results.append(
        Result("Challenger", "not tested", obstacle) if obstacle else _contest(found, metrics, model, rival)
    )
    if not found or found["gini"].champion is None:
        return chapter
    winners = {"champion": "model", "challenger": "challenger", "tie": "neither"}
    table = [
        (
            _METRICS[x.metric].capitalize(),
            *(figure(each, ".4f") for each in (x.champion, x.challenger)),
            figure(x.difference, "+.4f"),
            *((p_cell(x.p_value), winners.get(x.winner, "")) if unseen else ()),
        )
        for x in map(found.__getitem__, metrics)
    ]
    headings = ["Metric", "Model", "Challenger", "Difference"] + ["p", "Better"] * unseen
    curves = zip(
        study.rival_curves(unseen=unseen), ("first", "second"), (model.name, rival.name), strict=True
    )
    chapter.cards += [
        Card("Side by side", "", Sheet(headings, table)),
        Card("ROC curves", f"On {rows}.", cards.roc_plot(curves)),
    ]
    return chapter


def _why_unfair(study: Study, rival: Model) -> str | None:
    for each in study.exposures.values():
        if each.doubt:
            return f"Nothing tells which of these rows neither model has seen, as {each.doubt}."
    x = study.contest(unseen=True)
    if min(x.bads, x.n - x.bads) < ENOUGH:
        lenders = " and of the cards that lent it bins" * bool(study.exposures[rival.name].lenders)
        return f"Too few {study.judged} rows are outside the training filter of {rival.name}{lenders}."
    if rival.target != study.model.target and study.comparison(unseen=True)["gini"].challenger < 0:
        return f"The score of {rival.name} falls as risk rises, so it seems to be that of the good outcome."
    return None


def _contest(found: Mapping[str, Row], metrics: Sequence[str], model: Model, rival: Model) -> Result:
    x = found["gini"]
    finding = {
        "challenger": f"{rival.name} ranks better",
        "champion": f"{rival.name} ranks worse",
        "tie": "Neither ranks significantly better",
    }[x.winner]
    ginis = f"{figure(x.champion, '.3f')} for {model.name} and {figure(x.challenger, '.3f')} for {rival.name}"
    text = f"{finding}: Gini is {ginis}, on {x.n:,} rows that neither was trained on ({p_is(x.p_value)})."
    won = [each for each in metrics if found[each].winner == "challenger"]
    if losses := [_METRICS[each] for each in won if each != "gini"]:
        text += f" {rival.name} has the better probabilities, by {' and '.join(losses)}."
    return Result("Challenger", "attention" if won else "pass", text)


def cutoffs(study: Study, privacy: Privacy) -> Chapter:
    threshold = study.model.threshold
    rule = "The model's own rule" if threshold is None else f"The model's cut-off of {percent(threshold)}"
    chapter = Chapter(
        "Cut-offs",
        "A cut-off approves the scores below it, and the model's flag stands for a decline. Only loans "
        "with an outcome count, so these figures say nothing of applicants who were turned down at the "
        "time.",
    )
    decided = study.decided()
    if obstacle := why_untested(study, ranking=True):
        chapter.results.append(Result("Cut-off", "not tested", obstacle))
    elif len(decided) < 2 or min(x.n for x in decided.values()) < ENOUGH:
        verb = "declines" if max(decided.values(), key=lambda x: x.n).grp else "approves"
        text = f"{rule} {verb} all of the {study.judged} rows, or all but a few."
        chapter.results.append(Result("Cut-off", "attention", text))
    else:
        yes, no = decided[False], decided[True]
        works = no.bad_rate > yes.bad_rate and no.p_value < ATTENTION_P
        text = (
            f"{rule} {'separates' if works else 'does not separate'} the risks: it approves "
            f"{yes.n / (yes.n + no.n):.1%} of the {study.judged} rows, of which {percent(yes.bad_rate)} "
            f"went bad, against {percent(no.bad_rate)} of those that it declines ({p_is(no.p_value)})."
        )
        chapter.results.append(Result("Cut-off", "pass" if works else "fail", text))
    # The rows between two cut-offs must not be so few that a subtraction tells of them.
    found: list[Row] = []
    for x in reversed(study.cutoffs()):
        if privacy.may_sum(x.approved) and (not found or privacy.may_sum(found[0].approved - x.approved)):
            found.insert(0, x)
    if found:
        chapter.cards += _strategy(found, decided, study.judged)
    return chapter


def _strategy(found: Sequence[Row], decided: Mapping[bool, Row], sample: Sample) -> Iterator[Card]:
    everyone = found[-1]
    rows = [
        (
            percent(x.cutoff) if x is not everyone else "none",
            f"{x.approved_share:.0%}",
            f"{x.approved:,}",
            percent(x.bad_rate),
            figure(1 - x.bads / everyone.bads if everyone.bads else None, ".0%"),
        )
        for x in reversed(found[:: -2 if len(found) > 10 else -1])
    ]
    headings = "Cut-off", "Approved", "Rows", "Bad rate", "Bads declined"
    yield Card(f"Other cut-offs on the {sample} rows", "", Sheet(headings, rows))
    shares, rates = [0, 1], [0, *(x.bad_rate for x in found)]
    plot = Plot(
        Axis.covering("Approved", shares, percent=True), Axis.covering("Bad rate", rates, percent=True)
    )
    plot.line([(x.approved_share, x.bad_rate) for x in found], "first")
    if (x := decided.get(False)) and x.n >= ENOUGH:
        plot.dots([(x.n / everyone.approved, x.bad_rate)], "ink", "the model's cut-off")
    yield Card("Bad rate of the approved loans", "", plot)


def fairness(study: Study, privacy: Privacy) -> Chapter:
    results = []
    if protected := study.protected_inputs():
        text = f"The model reads {listed(protected)}, which lending law may protect."
        results.append(Result("Protected inputs", "attention", text))
    if study.group is None:
        return Chapter(
            "Fairness", "", [*results, Result("Fairness", "not tested", "No group column was named.")]
        )
    sample = study.unseen or study.judged
    chapter = Chapter(
        "Fairness",
        f"The model's flag stands for a decline, on the {sample} rows with or without an outcome. The "
        "impact ratio is a group's approval rate over that of the reference, which is the most approved "
        "group among those with at least 2% of the rows. "
        f"Below {FOUR_FIFTHS} it breaks the four-fifths rule, and fails if "
        f"Fisher's exact test rules out chance. Groups of under {ENOUGH} rows are pooled, and a pool "
        "that could reveal a person is not listed. The ratio does not allow for differences in risk, "
        "so read it beside the bad rates.",
        results,
    )
    groups = study.fairness(sample)
    total, are_people = sum(x.n for x in groups), not privacy.rows and study.identifies(study.group)
    is_shown = not are_people and (privacy.rows or not study.quotes_rare_value(study.group))
    answers = {"true": study.group, "false": f"not ({study.group})"} if is_shown else {}
    names = {
        x.grp: answers.get(x.grp, x.grp)
        if privacy.may_name(x.n, x.n / total) and not are_people
        else f"group {rank}"
        for rank, x in enumerate(groups, 1)
    } | {None: "(missing)", POOLED: POOLED}
    name = "Adverse impact"
    compared = [x for x in groups if x.n >= ENOUGH and not x.is_reference and x.impact_ratio is not None]
    if not study.unseen:
        chapter.results.append(Result(name, "not tested", "There are no unseen rows."))
    elif not compared or sum(x.n >= ENOUGH and x.grp not in (None, POOLED) for x in groups) < 2:
        text = f"It takes two groups of {ENOUGH} rows, and some approvals."
        chapter.results.append(Result(name, "not tested", text))
    else:
        reference = next(f"“{names[x.grp]}”" for x in groups if x.is_reference)
        declined = round(sum(x.n * (1 - x.approved_share) for x in groups))
        chapter.results.append(Result(name, *_impact(compared, names, reference, declined)))
    inputs = {x.name for x in study.model.signature.inputs}
    if used := [each for each in study.reads(study.group) if each in inputs]:
        text = f"The model itself reads {listed(used)}, by which the groups are defined."
        chapter.results.append(Result("Group as an input", "attention", text))
    headings = (
        *("Group", "Rows", "Approved", "Impact ratio", "p"),
        *("Mean score", "Bad rate", "Goods declined", "Bads approved"),
    )
    rows = [(names[x.grp], *_group_cells(x, privacy)) for x in groups if privacy.may_sum(x.n)]
    title = f"By {study.group}" if is_shown else "By group"
    chapter.cards.append(Card(title, "", Sheet(headings, rows), wide=True))
    return chapter


def _impact(
    groups: Sequence[Row], names: Mapping[str | None, str], reference: str, declined: int
) -> tuple[Status, str]:
    def told(x: Row) -> str:
        return f"“{names[x.grp]}” ({x.impact_ratio:.3f})"

    groups = sorted(groups, key=lambda x: x.impact_ratio)
    below = [x for x in groups if x.impact_ratio < FOUR_FIFTHS]
    if sure := [x for x in below if adjusted([x.p_value] * len(groups)) < ATTENTION_P]:
        return (
            "fail",
            f"Approved less than four fifths as often as {reference}: {listed(map(told, sure), 6)}.",
        )
    if below:
        return "attention", (
            f"Approved less than four fifths as often as {reference}, though possibly by chance: "
            f"{listed(map(told, below), 6)}."
        )
    if declined < ENOUGH:
        return "not tested", f"The model declines {declined or 'none'} of the rows, and it takes {ENOUGH}."
    return "pass", (
        f"Every tested group is approved at least four fifths as often as {reference}. The lowest "
        f"ratio is that of {told(groups[0])}."
    )


def _group_cells(x: Row, privacy: Privacy) -> Iterator[Cell]:
    yield from (f"{x.n:,}", percent(x.approved_share))
    ratio = figure(x.impact_ratio, ".3f")
    yield Marked(ratio, "bad") if x.impact_ratio is not None and x.impact_ratio < FOUR_FIFTHS else ratio
    yield "reference" if x.is_reference else p_cell(x.p_value)
    judged = x.goods + x.bads
    shares = [
        (x.mean_score, judged),
        (x.bads / judged if judged else None, judged),
        (x.false_positive_rate, x.goods),
        (x.false_negative_rate, x.bads),
    ]
    yield from (percent(share if privacy.may_sum(n) else None) for share, n in shares)
