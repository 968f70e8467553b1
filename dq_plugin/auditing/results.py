"""What an audit found, for people and for programs. No form of it holds a failing row or a query."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import datetime
from xml.etree import ElementTree

from dq_plugin.db.wording import counted

# From best to worst.
_EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "error": 2}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Result:
    """One check's outcome. The fields are the columns of `dq_results`."""

    check_name: str
    status: str
    severity: str = "error"
    failures: int | None = None
    cleared: int | None = None
    total: int | None = None
    message: str | None = None
    seconds: float = 0.0
    description: str | None = None
    query: str | None = None

    @property
    def detail(self) -> str:
        """The outcome in a line."""
        parts = []
        if self.failures:
            share = f" of {self.total:,} ({self.failures / self.total:.2%})" if self.total else ""
            tolerated = ", tolerated" if self.status == "pass" else ""
            parts.append(counted(self.failures, "failing row") + share + tolerated)
        if self.cleared:
            parts.append(f"{self.cleared:,} cleared")
        return "; ".join(filter(None, [*parts, self.message]))


@dataclass(frozen=True)
class Delivery:
    """A message to one of the destinations of alerts. `problem` is None if it was sent."""

    destination: str
    changes: int = 0
    problem: str | None = None

    def __str__(self) -> str:
        changes = counted(self.changes, "change")
        if self.problem is None:
            return f'Sent an alert to "{self.destination}", with {changes}.'
        kept = f" The next run tries again, with {changes} waiting." if self.changes else ""
        return f'Cannot send alerts to "{self.destination}". {self.problem}{kept}'


@dataclass(frozen=True)
class Run:
    """An audit. `run_id` is None if the connection was read-only, so that nothing was stored."""

    run_id: int | None
    started_at: datetime
    seconds: float
    checks_file: str | None
    vars: dict[str, str]
    models: dict[str, int]
    results: list[Result]
    alerts: list[Delivery] = field(default_factory=list)

    @property
    def status(self) -> str:
        """The worst of the results: pass, warn, fail or error."""
        return max((result.status for result in self.results), key=list(_EXIT_CODES).index)

    @property
    def exit_code(self) -> int:
        """0 if every check passed or only warned, 1 if one failed, and 2 if one could not run."""
        return _EXIT_CODES[self.status]

    @property
    def passed(self) -> bool:
        """Whether every check passed or only warned."""
        return self.exit_code == 0

    def __bool__(self) -> bool:
        # Otherwise `assert dq.audit(...)` would hold whatever the checks found.
        return self.passed

    def __str__(self) -> str:
        width = max(len(result.check_name) for result in self.results)
        lines = []
        for result in self.results:
            lines.append(f"{result.status.upper():5}  {result.check_name:{width}}  {result.detail}".rstrip())
            if result.description and result.status != "pass":
                lines.append(f"{'':5}  {'':{width}}  {' '.join(result.description.split())}")
        counts = Counter(result.status for result in self.results)
        verbs = {"pass": "passed", "warn": "warned", "fail": "failed", "error": "could not run"}
        summary = ", ".join(f"{counts[status]} {verb}" for status, verb in verbs.items() if counts[status])
        stored = "Nothing was stored." if self.run_id is None else f"Stored as run {self.run_id}."
        return "\n".join([*lines, "", f"{summary} in {self.seconds:.2f} s. {stored}", *map(str, self.alerts)])

    def to_json(self) -> str:
        """The run and its results as a JSON object."""
        fields = dict(status=self.status, **asdict(self))
        fields["started_at"] = self.started_at.isoformat()
        for result in fields["results"]:
            del result["query"]
        return json.dumps(fields, indent=2)

    def to_junit(self) -> str:
        """The results as JUnit XML, where a warning is a pass with some output."""
        counts = Counter(result.status for result in self.results)
        totals = {
            "name": "dq audit",
            "tests": str(len(self.results)),
            "failures": str(counts["fail"]),
            "errors": str(counts["error"]),
            "time": f"{self.seconds:.3f}",
        }
        root = ElementTree.Element("testsuites", totals)
        suite = ElementTree.SubElement(
            root, "testsuite", totals, timestamp=f"{self.started_at:%Y-%m-%dT%H:%M:%S}"
        )
        for result in self.results:
            case = ElementTree.SubElement(
                suite, "testcase", name=result.check_name, classname="dq", time=f"{result.seconds:.3f}"
            )
            if tag := {"fail": "failure", "error": "error"}.get(result.status):
                problem = ElementTree.SubElement(case, tag, message=result.detail)
                problem.text = result.description
            elif result.detail:
                ElementTree.SubElement(case, "system-out").text = f"{result.status.upper()}: {result.detail}"
        ElementTree.indent(root)
        return _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
