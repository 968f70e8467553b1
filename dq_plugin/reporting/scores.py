"""Plots of a record model on its table as it is today."""

from collections import defaultdict
from dataclasses import replace

from dq_plugin.db.columns import Columns
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import counted
from dq_plugin.reporting.charts import Axis, Bar, Bars, Card, Plot, exact_axis, figure, round_step
from dq_plugin.reporting.sections import Section

MOST_BARS = 12
PSI_SHIFTED, PSI_DRIFTED = 0.1, 0.25
_SCORE_BINS = 50
_SHARES = Axis.covering("", (0, 1), percent=True).ticks


def add_scores(section: Section) -> None:
    """The table is scored once, into `_dq_scores`, for all plots but drift's."""
    model, con = section.model, section.con
    with section.attempt(f"the scores of {model.source}"):
        columns = Columns(con, model.source, section.named("scored"))
        bad, trained = "NULL", "true"
        with section.attempt("results against the outcome"):
            if model.figures.get("where"):
                trained, _ = columns.expression("where", model.figures["where"])
            if "bads" in model.figures:
                bad, _ = columns.expression("target", model.figures["target"])
        diagnosis = "dq_diagnosis" if model.method == "bayes" else "NULL"
        scored = section.named("scored")
        con.execute(query("reporting/scores", scored=scored, bad=bad, trained=trained, diagnosis=diagnosis))
        n, flagged, labelled, held_out = row(con, query("reporting/score_counts"))
        section.facts["Rows"] = f"{n:,}"
        if not n:
            return
        section.facts["Flagged"] = f"{flagged:,} ({flagged / n:.1%})"
        if labelled:
            _add_roc(section)
            if model.method in ("scorecard", "forest-net") or model.figures.get("kind") == "classifier":
                _add_calibration(section)
        _add_distribution(section)
        if model.method == "bayes":
            _add_diagnoses(section, n)
        _add_drift(section, f"({trained}) IS NOT true" if held_out else "true")
        section.add_records("Highest scores", f"FROM {scored} ORDER BY dq_score DESC")


def _add_roc(section: Section) -> None:
    plot = Plot(Axis("Good rows flagged", 0, 1, _SHARES), Axis("Bad rows flagged", 0, 1, _SHARES))
    plot.line([(0, 0), (1, 1)], "guide")
    note = ""
    for trained, n, auc, gini, low, high, ks in section.con.execute(query("reporting/metrics")).fetchall():
        rows = _rows_called(section, trained)
        curve = "dq_roc('_dq_part', bad, score)"
        points = section.con.execute(query("reporting/roc", curve=curve, trained=trained)).fetchall()
        plot.line([(0, 0), *points], "second" if trained else "first", f"{rows}, AUC {auc:.3f}")
        section.facts[f"Gini, {rows}"] = figure(gini, ".3f")
        note = (
            f"Gini {figure(gini, '.3f')} (95%: {figure(low, '.3f')} to {figure(high, '.3f')}) and KS "
            f"{figure(ks, '.3f')} on {n:,} " + ("rows, training rows included." if trained else f"{rows}.")
        )
    if "roc" in section.model.views:
        points = section.con.execute(
            query("reporting/roc", curve=section.named("roc"), trained=True)
        ).fetchall()
        auc, gini = row(section.con, f"SELECT auc, 2 * auc - 1 FROM {section.named('quality')}")
        plot.line([(0, 0), *points], "third", f"held out while training, AUC {figure(auc, '.3f')}")
        section.facts["Gini, held out while training"] = figure(gini, ".3f")
    if note:
        section.cards.append(Card("ROC curve", note, plot))


def _add_calibration(section: Section) -> None:
    trained = value(section.con, "SELECT bool_and(trained) FROM _dq_scores WHERE bad IS NOT NULL")
    bands = section.con.execute(query("reporting/calibration", trained=trained)).fetchall()
    shares = [0, *(x for expected, observed, _ in bands for x in (expected, observed))]
    predicted = Axis.covering("Predicted", shares, percent=True)
    plot = Plot(predicted, replace(predicted, title="Observed bad rate"))
    plot.line([(0, 0), (plot.x.high, plot.x.high)], "guide")
    plot.line([band[:2] for band in bands], "first")
    plot.dots([(x, y) for x, y, off in bands if not off], "first", "score band")
    plot.dots([(x, y) for x, y, off in bands if off], "bad", "off by more than chance")
    note = (
        f"Bands of equal size, on {_rows_called(section, trained)}. True probabilities follow the diagonal."
    )
    section.cards.append(Card("Calibration", note, plot))


def _add_distribution(section: Section) -> None:
    ends = row(section.con, "SELECT min(score), max(score) FROM _dq_scores WHERE isfinite(score)")
    x = Axis.covering("dq_score", ends)
    width = round_step((x.high - x.low) / _SCORE_BINS)
    last = round((x.high - x.low) / width) - 1
    bins = section.con.execute(
        query("reporting/histogram", low=literal(x.low), width=literal(width), last=last)
    ).fetchall()
    groups = defaultdict(list)
    for bad, start, share in bins:
        groups[bad].append((start, start + width, share))
    plot = Plot(x, Axis.covering("Share of rows", [0, *(share for *_, share in bins)], percent=True))
    unlabelled = ("second", "no outcome") if len(groups) > 1 else ("first", "all rows")
    for bad, (style, label) in {None: unlabelled, False: ("first", "good"), True: ("bad", "bad")}.items():
        plot.columns(groups[bad], style, label)
    if (threshold := section.model.figures.get("threshold")) is not None and x.low <= threshold <= x.high:
        plot.line(
            [(threshold, 0), (threshold, plot.y.high)], "limit", f"flag from {figure(threshold, '.3g')}"
        )
    note = "Each group's rows add up to 100%." if groups[True] else "Every row of the table."
    section.cards.append(Card("Score distribution", note, plot))


def _add_diagnoses(section: Section, total: int) -> None:
    counts: dict[str, int] = defaultdict(int)
    found = section.con.execute("SELECT diagnosis, count(*) FROM _dq_scores GROUP BY 1 ORDER BY 2 DESC, 1")
    for rank, (diagnosis, n) in enumerate(found.fetchall()):
        named = rank < MOST_BARS and section.privacy.may_name(n, n / total)
        counts["(undecided)" if diagnosis is None else diagnosis if named else "(others)"] += n
    bars = [
        Bar(label, n, "warn" if label == "(undecided)" else "first", (f"{n:,}", f"{n / total:.1%}"))
        for label, n in counts.items()
    ]
    chart = Bars(exact_axis(counts.values()), ("Diagnosis", "Rows", "Share"), bars)
    section.cards.append(Card("Diagnoses", "An undecided row is flagged.", chart))


def _add_drift(section: Section, condition: str) -> None:
    select = query(
        "reporting/drift", source=section.model.source, condition=condition, drift=section.named("drift")
    )
    found = section.con.execute(select).fetchall()
    bars = [
        Bar(
            feature,
            psi,
            "bad" if psi >= PSI_DRIFTED else "warn" if psi >= PSI_SHIFTED else "good",
            (f"{psi:.3f}", f"{before:.0%} \N{RIGHTWARDS ARROW} {now:.0%}", f"{unseen:.1%}"),
        )
        for feature, _, psi, before, now, unseen in found
    ]
    section.facts["Largest PSI"] = f"{bars[0].value:.3f}"
    section.drifted = bars[0].value >= PSI_DRIFTED
    note = (
        f"{counted(found[0][1], 'row')} {'of the table' if condition == 'true' else 'outside training'} "
        f"against the training sample. PSI from {PSI_SHIFTED} is a shift, and from {PSI_DRIFTED} drift."
    )
    if len(bars) > MOST_BARS:
        note += f" The largest {MOST_BARS} of {len(bars)}."
    chart = Bars(
        exact_axis([PSI_DRIFTED, bars[0].value]), ("Column", "PSI", "NULL", "Unseen"), bars[:MOST_BARS]
    )
    section.cards.append(Card("Drift", note, chart))


def _rows_called(section: Section, trained: bool) -> str:
    """Without `where`, nothing tells the rows that were there at training from those added since."""
    if not section.model.figures.get("where"):
        return "all rows"
    return "training rows" if trained else "held-out rows"
