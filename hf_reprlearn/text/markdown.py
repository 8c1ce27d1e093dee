"""Writing users' text into Markdown so that it stays text."""

import re


def code(text: object) -> str:
    """Return a code span that is safe in a paragraph. Line breaks and other control characters become spaces."""
    text = "".join(character if character.isprintable() else " " for character in str(text))
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def literal(text: str) -> str:
    """Return prose on one line, with a backslash before whatever would be read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&#|~$]", r"\\\g<0>", " ".join(text.split()))


def table(header: list[str], rows: list[list[str]]) -> str:
    """Return a table. A "|" ends a cell even inside a code span, so it is escaped."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", cell) for cell in line) + " |" for line in lines)


def block(text: str, language: str) -> str:
    """Return a fenced block that nothing in the text can close."""
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
