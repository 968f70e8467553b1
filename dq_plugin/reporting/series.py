"""A monitor's plots: each series with its forecast, band and flags."""

from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import counted
from dq_plugin.reporting.charts import Axis, Card, Plot
from dq_plugin.reporting.sections import Section

MOST_SERIES = 4
MOST_POINTS = 1000


def add_series(section: Section) -> None:
    """The latest points of the series that were flagged last."""
    con, settings, scored = section.con, section.model.settings, section.named("scored")
    series = identifier(settings["series"]) if settings.get("series") else "NULL"
    points, flags, count = row(
        con, f"SELECT count(*), count(*) FILTER (dq_flag), count(DISTINCT [{series}]) FROM {scored}"
    )
    incidents = value(con, f"SELECT count(*) FROM {section.named('incidents')}")
    section.facts |= {"Series": f"{count:,}", "Points": f"{points:,}", "Flagged": f"{flags:,}"}
    section.facts["Incidents"] = f"{incidents:,}"
    select = query(
        "reporting/series",
        scored=scored,
        series=series,
        time=identifier(settings["time"]),
        value=identifier(settings["value"]),
        most_series=MOST_SERIES,
        most_points=MOST_POINTS,
    )
    for rank, (name, n, latest) in enumerate(con.execute(select).fetchall(), 1):
        title = settings["value"]
        note = f"The latest {len(latest):,} of " * (n > len(latest)) + f"{counted(n, 'point')}."
        if settings.get("series") and section.privacy.rows:
            title += f", {settings['series']} {name}"
        elif settings.get("series"):
            title += f", series {rank} of {count:,}"
            note += " A series may be one person's, so only a report with --rows names it."
        section.cards.append(Card(title, note, _plot(latest), wide=True))
    section.add_records("Latest incidents", f"FROM {section.named('incidents')} ORDER BY started DESC")


def _plot(points: list[list[float]]) -> Plot:
    times, values, expected, lower, upper, flags = zip(*points, strict=True)
    y = Axis.covering("", values + expected)
    plot = Plot(Axis.of_time(times[0], times[-1]), y, width=1100, height=190)
    plot.band(zip(times, lower, upper, strict=True), "first faint", "95% band")
    plot.line(zip(times, expected, strict=True), "first thin", "forecast")
    plot.line(zip(times, values, strict=True), "ink thin", "value")
    flagged = [(time, x) for time, x, flag in zip(times, values, flags, strict=True) if flag]
    plot.dots(flagged, "bad", "flagged")
    plot.dots([(time, y.low) for time, x in flagged if x is None], "warn", "missing")
    return plot
