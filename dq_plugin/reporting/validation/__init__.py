"""One model's validation document. `study` runs the queries, and each chapter words and draws their rows."""

from importlib.metadata import version
from typing import Any

from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.validation import decisions, description, performance, stability
from dq_plugin.reporting.validation.results import ATTENTION_P, FAIL_P, TONES, doubted
from dq_plugin.reporting.validation.study import Study

__all__ = ["Study", "document"]

_CHAPTERS = (
    description.data,
    description.model,
    description.coefficients,
    performance.discrimination,
    performance.calibration,
    stability.stability,
    decisions.challenger,
    decisions.cutoffs,
    decisions.fairness,
    description.scorecard,
)
_FLATTERED = (performance.discrimination, performance.calibration, stability.stability, decisions.cutoffs)
"""The chapters whose tests come out better on rows that the model has seen."""


def document(study: Study, privacy: Privacy) -> dict[str, Any]:
    """What `validation.html` shows."""
    title = f"Validation of {study.model.name}, version {study.model.version}"
    chapters = {write: chapter for write in _CHAPTERS if (chapter := write(study, privacy))}
    if study.exposure.doubt:
        for chapter in map(chapters.__getitem__, _FLATTERED):
            chapter.results = doubted(chapter.results, "The model may have seen these rows (chapter 1).")
    return {
        "title": title,
        # In a style sheet, only escapes keep a name from ending its string.
        "footer": "".join(f"\\{ord(each):06x}" for each in title),
        "chapters": list(chapters.values()),
        "version": version("dq-plugin"),
        "tones": TONES,
        "attention_p": ATTENTION_P,
        "fail_p": FAIL_P,
    }
