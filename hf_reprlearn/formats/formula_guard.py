"""The apostrophe that keeps a spreadsheet from running a text as a formula: adding it, and taking it off again."""

import re

_FORMULA = re.compile(r"'*(\s*[-=+@＝＋－＠]|[\t\r])")  # with apostrophes before it, so that the guard can be undone
_OWN_HEADER = re.compile(
    r'("[^"]*",)+"((?:predicted_)*)label",("\2word","\2start","\2end",)?"\2confidence"(,"\2relations")?'
    r'|"example","text","expected","given"'
)
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")


def guarded(text: str) -> str:
    """Put an apostrophe before a text that looks like a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def is_own_header(line: str) -> bool:
    """Say whether a header is that of our predictions or errors, exactly as `csv_lines` writes it."""
    return bool(_OWN_HEADER.fullmatch(line))


def unguarded(cell: str) -> str:
    """Return a cell of our own CSV without the apostrophe that kept it from being run."""
    is_guarded = cell.startswith("'") and _FORMULA.match(cell, 1)
    return cell[1:].strip() if is_guarded else cell
