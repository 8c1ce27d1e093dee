"""Pieces of Markdown that read the same on the site and in a plain viewer."""

import html
import inspect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
FOLDER = ROOT / "docs/reference"

Pages = dict[str, list[str]]
"""The blocks of each page, by the page's name."""

_CODE_OR_SIGN = re.compile(r"(`[^`]+`)|(?<![\w-])(--[a-z][\w-]*)|([<*|\[]|(?<![^\W_])_|_(?![^\W_]))")


def prose(text: str) -> str:
    """Put a help text on one line, with its flags as code, and with no other sign read as markup."""

    def escape(found: re.Match[str]) -> str:
        return found[1] or (f"`{found[2]}`" if found[2] else "&lt;" if found[3] == "<" else f"\\{found[3]}")

    return _CODE_OR_SIGN.sub(escape, " ".join(text.split()))


def codes(names: Iterable[object]) -> str:
    """List names as code, with commas between."""
    return ", ".join(f"`{name}`" for name in names)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table without the columns that are empty, or "" if it has no rows."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in zip(*columns, strict=True)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]]) if lines else ""


def _cell(text: str) -> str:
    """A bar in backticks ends the cell in some viewers, and others show the backslash that would escape it."""

    def as_html(found: re.Match[str]) -> str:
        return f"<code>{html.escape(found[1]).replace('|', '&#124;')}</code>" if "|" in found[1] else found[0]

    return re.sub(r"`([^`]+)`", as_html, text)


def summary(documented: Any) -> str:
    """Return the first paragraph of an object's own docstring."""
    return prose(inspect.cleandoc(documented.__doc__ or "").partition("\n\n")[0])


def link_to(path: str | Path) -> str:
    """Return the link from a page of the reference to a file of the repository."""
    return f"../../{Path(path).resolve().relative_to(ROOT).as_posix()}"
