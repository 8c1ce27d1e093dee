"""Showing examples to a reader."""

from collections.abc import Mapping
from typing import Any


def example_text(row: Mapping[str, Any]) -> str:
    """A text, or a pair as one line."""
    return " | ".join(row[key] for key in ("text", "text_pair") if key in row)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
