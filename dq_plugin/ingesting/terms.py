"""What the user has said about a batch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dq_plugin.auditing import privacy
from dq_plugin.auditing.checks import read_checks
from dq_plugin.auditing.variables import values_for
from dq_plugin.db.wording import without_secrets
from dq_plugin.loading import Options
from dq_plugin.training.settings import BOOLEAN, TEXT, check, list_of, mapping_to, number

MAX_SHARE = 0.05
"""Beyond this share of bad rows, the fault is more likely the file's than that of single records."""

_ALLOWED = {
    "key": list_of(TEXT, "names of columns"),
    "update": BOOLEAN,
    "types": mapping_to(TEXT, 'a type for each column, such as {"amount": "DOUBLE"}'),
    "max_share": number(0, 1),
}


@dataclass
class Terms:
    """The settings of `ingest`, which describes each. They are stored for the batch's release.

    Attributes:
        takes_copies: Rows may enter although the table has equal ones, and no key tells them apart.
        is_literal: The rows come from a database, whose text is not a way to write NULL or a number.
    """

    key: tuple[str, ...] = ()
    update: bool = False
    types: Mapping[str, str] = field(default_factory=dict)
    max_share: float = MAX_SHARE
    checks: str | Path | Mapping[str, Any] | None = None
    vars: Mapping[str, Any] = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    takes_copies: bool = False
    is_literal: bool = False

    def __post_init__(self) -> None:
        check(vars(self), _ALLOWED)
        self.file = read_checks({} if self.checks is None else self.checks)
        self.values = values_for(self.file, self.vars)
        self.alerts = self.file.alerts.given(self.values)

    def stored(self) -> dict[str, Any]:
        """A checks file is read again at the release. No secret is stored, so it must be given again."""
        checks: Any = self.checks
        open_ = {
            x for x, shown in privacy.shown_variables(self.values).items() if shown == str(self.values[x])
        }
        if isinstance(checks, Mapping):
            section = {name: dict(each) for name, each in checks.get("checks", {}).items()}
            for each in section.values():
                each["query"] = without_secrets(each["query"])
            checks = {
                "checks": section,
                "vars": {x: y for x, y in checks.get("vars", {}).items() if x.lower() in open_},
            }
        return {
            "key": self.key,
            "update": bool(self.update),
            "types": dict(self.types),
            "max_share": float(self.max_share),
            "checks": str(Path(checks).absolute()) if isinstance(checks, str | Path) else checks,
            "vars": {x: self.values[x] for x in map(str.lower, self.vars) if x in open_},
            "options": asdict(self.options),
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any], **changes: Any) -> "Terms":
        return cls(**{**stored, "key": tuple(stored["key"]), **changes})
