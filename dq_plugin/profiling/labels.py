"""Which of a column's values may be named in a note or on a page."""

LABEL_ROWS = 20
LABEL_SHARE = 0.01


def is_frequent(n: float, share: float) -> bool:
    """Whether a category has enough rows, and enough of all rows: a rarer one may be a person."""
    return n >= LABEL_ROWS and share >= LABEL_SHARE
