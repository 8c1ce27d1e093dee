"""MkDocs hook: put whole docstrings below the tables of public names.

A plain viewer shows such a table alone, with links to the source. A link's title is the path for mkdocstrings.
"""

import re
from typing import Any

_NAME = re.compile(r'\[`([\w.]+)`\]\(\S+ "(hf_reprlearn\.[\w.]+)"\)')
_TABLE = re.compile(r"(?:^\|.*\n?)+", re.MULTILINE)
_DIRECTIVE = "\n::: {path}\n    options:\n      heading: {name}\n      toc_label: {label}\n"


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _TABLE.sub(_with_docstrings, markdown)


def _with_docstrings(table: re.Match[str]) -> str:
    names = _NAME.findall(table[0])
    directives = (_DIRECTIVE.format(path=path, name=name, label=name.split(".")[-1]) for name, path in names)
    return _NAME.sub(r"[`\1`][\2]", table[0]) + "".join(directives)
