"""Gather the page's parts, and write it."""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import separate_connection
from dq_plugin.db.connections import current_file
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import SettingError
from dq_plugin.db.files import new_file, require_folder
from dq_plugin.db.wording import counted
from dq_plugin.monitoring.watching.registry import stored_watches
from dq_plugin.reporting import validation
from dq_plugin.reporting.checks import HISTORY, read_checks
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.reviews import Review
from dq_plugin.reporting.scan_cards import share
from dq_plugin.reporting.scans import ScanSection
from dq_plugin.reporting.sections import Section
from dq_plugin.reporting.watches import WatchSection
from dq_plugin.scanning.registry import stored_scans
from dq_plugin.training.settings import check, whole

MAX_ROWS = 10_000

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dq_plugin.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@with_default_settings
def report(
    con: DuckDBPyConnection,
    path: str | os.PathLike[str],
    *,
    rows: int = 0,
    model: str | None = None,
    challenger: str | None = None,
    time: str | None = None,
    group: str | None = None,
) -> Path:
    """Write one self-contained HTML page with what scans and watches found, the checks, and models' plots.

    With `model`, the page is that model's validation document instead.

    Args:
        con: Its current database's committed data is shown. It may be read-only.
        path: The file to write. An existing file is replaced only if it is HTML.
        rows: How many records to show for each problem, check and model. With 0, the page also leaves out the
            names of rare categories, series and entities, and anything else that could reveal a single
            record.
        model: A model of the probability of a bad outcome. It is tested on the rows of its table that are
            outside its training filter.
        challenger: Another model, to compare it with.
        time: A date column or expression, for an out-of-time test and for stability by period.
        group: A column or expression whose groups are compared for fairness.
    """
    check_rows(rows)
    if model is None and (challenger, time, group) != (None, None, None):
        raise SettingError(
            "--challenger, --time and --group are for a validation document. Give --model too."
        )
    path = Path(path).expanduser()
    _check_replaceable(path)
    privacy = Privacy(int(rows))
    with separate_connection(con) as cursor:
        name, file = current_file(cursor)
        if model is None:
            template, parts = "page.html", _overview(cursor, privacy)
        else:
            study = validation.Study(cursor, model, challenger, time, group)
            template, parts = "validation.html", validation.document(study, privacy)
    page = _TEMPLATES.get_template(template).render(
        database=Path(file).name if file else name, written_at=datetime.now(UTC), rows=rows, **parts
    )
    with new_file(con, path, private=rows > 0) as new:
        new.write_text(page, encoding="utf-8")
    return path


def _overview(con: DuckDBPyConnection, privacy: Privacy) -> dict[str, Any]:
    """What `page.html` shows."""
    scans = [ScanSection(con, privacy, each) for each in stored_scans(con)]
    checks = read_checks(con, privacy)
    review = Review(con, privacy, [each.name for each in checks])
    trained = dict(con.execute("SELECT name, trained_at FROM dq_models WHERE active").fetchall())
    sections = [Section(con, privacy, model, trained[model.name]) for model in catalog.active_models(con)]
    sections.sort(key=lambda each: (not (each.drifted or each.problems), each.model.kind == "series"))
    return {
        "scans": scans,
        "watches": [WatchSection(con, privacy, each) for each in stored_watches(con)],
        "checks": checks,
        "review": review,
        "share": share,
        "statuses": Counter(each.latest.status for each in checks),
        "history": HISTORY,
        "sections": sections,
        "counted": counted,
    }


def check_rows(rows: int) -> None:
    check({"rows": rows}, {"rows": whole(0, MAX_ROWS)}, "--")


def _check_replaceable(path: Path) -> None:
    require_folder(path)
    if path.exists() and not (path.is_file() and _is_page(path)):
        raise SettingError(f'"{path}" exists and is not an HTML page, so it stays. Give another path.')


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100).lstrip().lower()
    return start.startswith((b"<!doctype html", b"<html")) or not path.stat().st_size
