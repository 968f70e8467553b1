"""All that a workbook says, checked against the database. Nothing is stored here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from dq_plugin.auditing.verdicts import Verdict
from dq_plugin.db.errors import DataError
from dq_plugin.reviewing import answers, failures
from dq_plugin.reviewing.answers import Said
from dq_plugin.reviewing.cells import plain
from dq_plugin.reviewing.deliveries import Deliveries
from dq_plugin.reviewing.findings import Scanned
from dq_plugin.reviewing.reading import Returned, Skipped
from dq_plugin.reviewing.xlsx import VERDICT
from dq_plugin.scanning.registry import Subject, load_scan


@dataclass
class Review:
    """`counts` has the rows of each verdict, and `answers` what is new to each scan."""

    counts: Counter[str] = field(default_factory=Counter)
    verdicts: list[Verdict] = field(default_factory=list)
    answers: list[tuple[Subject, list[Said]]] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)
    answered: bool = False


def read_review(con: DuckDBPyConnection, rows: Sequence[Returned], deliveries: Deliveries) -> Review:
    review = Review()
    by_origin: dict[int, list[Returned]] = defaultdict(list)
    by_scan: dict[str, list[Said]] = defaultdict(list)
    for each in rows:
        by_origin[each.origin.id].append(each)
    for own in by_origin.values():
        origin = own[0].origin
        if origin.kind == "failures":
            given = failures.read_failures(con, own, review.skipped)
            review.verdicts += failures.current(con, given, deliveries)
            review.counts.update(each.verdict for each in given)
            continue
        try:
            table = Scanned(con, load_scan(con, origin.name), origin.columns)
        except DataError:
            # A scan that has gone does not stand in the way of the other sheets' verdicts.
            if any(plain(each.read(VERDICT) or "") for each in own):
                raise
            continue
        said, verdicts = answers.read_answers(table, own, review.skipped)
        by_scan[origin.name] += said
        review.counts.update(verdicts)
    for name, said in by_scan.items():
        subject = load_scan(con, name)
        if new := answers.news(con, subject, said, deliveries):
            review.answers.append((subject, new))
    review.answered = any(by_scan.values())
    return review
