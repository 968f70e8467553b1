"""Read and validate a checks file."""

import math
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dq_plugin.auditing.alerts import Alerts
from dq_plugin.auditing.alerts_delivery import Destination
from dq_plugin.auditing.results import Result
from dq_plugin.db.errors import SettingError
from dq_plugin.db.quoting import identifier
from dq_plugin.db.wording import did_you_mean, without_secrets
from dq_plugin.loading.sources import read_text
from dq_plugin.monitoring.watching.registry import SETTINGS as WATCH_SETTINGS
from dq_plugin.training.settings import BOOLEAN, TEXT, Allowed, check, list_of, number, one_of, whole

_DRIFT, _CHANCE = 2, 0.001
"""New rows may fail twice as often as the old, and beyond that by a chance of one in a thousand."""


@dataclass(frozen=True)
class Check:
    """A query that returns the offending rows, and how to judge them."""

    name: str
    query: str
    description: str | None = None
    severity: str = "error"
    key: tuple[str, ...] = ()
    max_failures: int | None = None
    out_of: int | None = None
    max_share: float | None = None
    source: str | None = None
    allow_empty: bool | tuple[str, ...] = False

    def result(self, status: str, **found: Any) -> Result:
        query = without_secrets(self.query)
        return Result(self.name, status, self.severity, description=self.description, query=query, **found)

    def tolerates(self, failures: int, total: int | None) -> bool:
        """Whether so many failing rows, out of `total`, are within every limit that the check sets."""
        if self.max_failures is not None and failures > self.max_failures:
            added = (total or 0) - (self.out_of or 0)
            if not self.is_usual(failures - self.max_failures, added):
                return False
        if self.max_share is not None:
            return failures / total <= self.max_share if total else not failures
        return self.max_failures is not None or not failures

    def is_usual(self, failures: int, rows: int) -> bool:
        """Whether so many of some new rows may fail, given that `max_failures` of `out_of` old ones did.

        At one rate, each of all those failures falls among the new rows by their share. Chernoff's bound
        gives the chance of so many.
        """
        if not (self.max_failures and self.out_of and rows > 0):
            return False
        share, both = _DRIFT * rows / (_DRIFT * rows + self.out_of), failures + self.max_failures
        if failures <= both * share:
            return True
        sides = (failures, share), (self.max_failures, 1 - share)
        return sum(n * math.log(n / (both * each)) for n, each in sides) <= -math.log(_CHANCE)


@dataclass(frozen=True)
class WatchSection:
    """A watch, with its `settings` as `watch` takes them. Its flagged changes are the rows of a check."""

    name: str
    table: str
    severity: str
    settings: dict[str, Any]

    @property
    def check(self) -> Check:
        key = ("batch", "column_name", "metric")
        query = f"SELECT {', '.join(key)}, note FROM {identifier(f'{self.name}_changes')} WHERE is_main"
        return Check(f"changes in {self.name}", query, "Batches unlike the earlier ones.", self.severity, key)


@dataclass(frozen=True)
class ChecksFile:
    """The sections of a checks file, any of which may be empty. `vars` has the variables' defaults."""

    where: str  # what a message calls it
    checks: list[Check]
    vars: dict[str, Any]
    alerts: Alerts
    watches: list[WatchSection]


_SECTIONS = {
    "checks": '[checks.NAME], then query = "..."',
    "vars": '[vars], then NAME = "VALUE"',
    "alerts": '[alerts.NAME], then url = "..."',
    "watch": '[watch.TABLE], then by = "..."',
}
_NAMES = Allowed("a name", TEXT.holds) | list_of(TEXT, "a list of names")
_SETTINGS = {
    "query": Allowed("a SELECT in quotes", TEXT.holds),
    "description": Allowed("text", lambda x: isinstance(x, str)),
    "severity": Allowed('"error" or "warn"', one_of("error", "warn").holds),
    "key": _NAMES,
    "max_failures": whole(0),
    "out_of": whole(1),
    "max_share": Allowed("a share below 1, such as 0.01 for 1%", number(0, 1, below=True).holds),
    "source": Allowed("a table name or a SELECT", TEXT.holds),
    "allow_empty": Allowed("true, false", lambda x: isinstance(x, bool)) | _NAMES,
}


def read_checks(checks: str | Path | Mapping[str, Any]) -> ChecksFile:
    """Read a TOML file, or a dict of the same shape."""
    document, path = (checks, None) if isinstance(checks, Mapping) else (_toml(Path(checks)), Path(checks))
    where = str(path or "The dict")
    refuse_unknown(document, _SECTIONS, f"{where} has an unknown section")
    sections = {name: document.get(name, {}) for name in _SECTIONS}
    for name, section in sections.items():
        if not isinstance(section, Mapping):
            raise SettingError(f"{where} must give its {name} as {_SECTIONS[name]}.")
    return ChecksFile(
        where,
        checks=[_check(*each) for each in sections["checks"].items()],
        vars=dict(sections["vars"]),
        alerts=Alerts([_destination(*each) for each in sections["alerts"].items()], path),
        watches=[_watch(*each) for each in sections["watch"].items()],
    )


def refuse_unknown(names: Iterable[str], known: Collection[str], complaint: str) -> None:
    """Raise for the first name that is not known, and suggest the one that was meant."""
    for name in names:
        if name not in known:
            raise SettingError(f'{complaint} "{name}". {did_you_mean(name, known)}')


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = "\nPut a query that holds a backslash between ''' and '''." if "\\" in str(error) else ""
        raise SettingError(f"{path} is not valid TOML: {error}.{hint}") from None


def _check(name: str, settings: Any) -> Check:
    if not name or name != name.strip():
        raise SettingError(f'Check "{name}" needs a name with no space at either end.')
    if not isinstance(settings, Mapping):
        raise SettingError(f'"{name}" is not a check. Write each as [checks.NAME], then query = "...".')
    refuse_unknown(settings, _SETTINGS, f'Check "{name}" has an unknown setting')
    if "query" not in settings:
        raise SettingError(f'Check "{name}" has no query. Give it one that returns the offending rows.')
    check(settings, _SETTINGS, f'Check "{name}": ')
    if "out_of" in settings and not settings.keys() >= {"max_failures", "source"}:
        raise SettingError(f'Check "{name}" has out_of, so it needs max_failures, and a source to count.')
    lists = {
        setting: (value,) if isinstance(value, str) else tuple(value)
        for setting, value in settings.items()
        if setting in ("key", "allow_empty") and not isinstance(value, bool)
    }
    return Check(name, **{**settings, **lists})


def _watch(name: str, settings: Any) -> WatchSection:
    if not (isinstance(settings, Mapping) and "by" in settings):
        raise SettingError(f"Write each watch as {_SECTIONS['watch']}, with its date or batch column.")
    allowed = WATCH_SETTINGS | {"table": Allowed("a name", TEXT.holds), "severity": _SETTINGS["severity"]}
    refuse_unknown(settings, allowed, f'Watch "{name}" has an unknown setting')
    check(settings, allowed, f'Watch "{name}": ')
    own = {key: each for key, each in settings.items() if key in WATCH_SETTINGS}
    return WatchSection(name, settings.get("table", name), settings.get("severity", "error"), own)


def _destination(name: str, settings: Any) -> Destination:
    """No complaint quotes what may be a URL."""
    if not (re.fullmatch(r"[\w -]+", name) and isinstance(settings, Mapping)):
        raise SettingError(f"Write each alert as {_SECTIONS['alerts']}, with a NAME of letters and digits.")
    if not TEXT.holds(settings.get("url")):
        raise SettingError(f'Alert "{name}" needs one url in quotes, such as url = "${{SLACK_URL}}".')
    refuse_unknown(settings, ("url", "warnings", "per"), f'Alert "{name}" has an unknown setting')
    check(settings, {"warnings": BOOLEAN, "per": _NAMES}, f'Alert "{name}": ')
    per = settings.get("per", ())
    per = tuple(each.lower() for each in ([per] if isinstance(per, str) else per))
    return Destination(name, **{**settings, "per": per})
