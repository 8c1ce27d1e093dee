"""Printing results that hold a user's text."""

import json
import sys
from typing import Any


def json_line(result: Any) -> str:
    """A terminal shows printable characters as they are. A pipe or a file gets ASCII, which any program can read."""
    is_terminal = sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8"
    line = json.dumps(result, ensure_ascii=not is_terminal)
    return line if line.isprintable() else json.dumps(result)
