"""Counts and lists in messages."""

from collections.abc import Collection, Sequence


def counted(number: int, noun: str) -> str:
    """Return "1 cell" or "2 cells"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def abridged(items: Sequence[str], most: int) -> str:
    """Join the first `most` items with commas, and add an ellipsis if there are more."""
    return ", ".join(items if len(items) <= most else [*items[:most], "..."])


def listed(names: Collection[str], most: int = 10) -> str:
    """Like `abridged`, with each name quoted and cut to 40 characters."""
    return abridged([repr(name[:40]) for name in names], most)
