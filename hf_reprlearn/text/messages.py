"""Counts and lists in messages."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def abridged(items: Sequence[str], most: int) -> str:
    """The first items, and an ellipsis if there are more."""
    return ", ".join(items if len(items) <= most else [*items[:most], "..."])
