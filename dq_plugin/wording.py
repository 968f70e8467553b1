"""Phrases that messages share."""


def counted(n: int, noun: str) -> str:
    """A number and its noun: `1 row`, `1,200 rows`."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
