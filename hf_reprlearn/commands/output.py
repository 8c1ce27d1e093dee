"""Printing results that hold a user's text."""

import json
import sys
from typing import Any


def json_line(result: Any) -> str:
    """A terminal shows printable characters as they are. A pipe or a file gets ASCII, which any program can read."""
    readable = json.dumps(result, ensure_ascii=False)
    is_shown = sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8" and readable.isprintable()
    return readable if is_shown else json.dumps(result)
