"""The answers of one question, in whatever form they were saved, and their places in its passage."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError

NOT_FOUND = -1
"""The `answer_start` of an answer that is not in its passage. It counts in scoring, but cannot be trained on."""

_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s+dtype=\w+)?\)", re.DOTALL)  # as `Dataset.to_csv` prints a list
_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u9fff]"  # of a script that puts spaces between words


class LocatedAnswer(NamedTuple):
    """An answer and its offset in the passage. `fault` says what was wrong with the given offset, if anything.

    `is_guess` says that it occurs several times, and that no offset tells which is meant.
    """

    text: str
    start: int
    fault: str | None = None
    is_guess: bool = False


def read_answers(place: str, record: Mapping[str, Any]) -> list[tuple[str, int | None]]:
    """Return each answer's text, and its offset if it has one. The list is empty for an unanswerable question."""
    if str(record.get("is_impossible")).lower() in ("true", "1", "1.0", "yes"):
        return []
    if "answers" not in record:
        raise UserError(f"{place} has no 'answers' or 'answer'. If its question has none, give an empty one.")
    try:
        given, starts = record["answers"], _parsed(record.get("answer_start"))
        if not (isinstance(given, str) and given in record["context"]):
            given = _parsed(given)
        if isinstance(given, Mapping):
            given, starts = given["text"], given.get("answer_start")
        items = given if isinstance(given, list) else [given]
        if not (items and isinstance(starts, list) and starts):
            starts = [starts] * len(items)
        pairs: list[tuple[Any, Any]] = [
            (item["text"], item.get("answer_start")) if isinstance(item, Mapping) else (item, start)
            for item, start in zip(items, starts, strict=True)
        ]
        if any(isinstance(text, list | Mapping | bool) for text, _ in pairs):
            raise TypeError
        return [
            (str(text), None if _is_blank(start) else int(float(start))) for text, start in pairs if not _is_blank(text)
        ]
    except (KeyError, TypeError, ValueError, OverflowError):
        offset = f" at {record['answer_start']!r:.40}" if "answer_start" in record else ""
        raise UserError(
            f"{place} has the answers {record['answers']!r:.80}{offset}. Give a text, or "
            '{"text": ["..."], "answer_start": [0]} with a whole number for each text.'
        ) from None


def _is_blank(value: Any) -> bool:
    return value in (None, []) or value != value or not str(value).encode().strip()  # a data frame's blank is NaN


def _parsed(cell: Any) -> Any:
    """Decode a cell that holds a list or an object, as JSON or as Python or `Dataset.to_csv` prints it."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        for parse in (json.loads, lambda text: ast.literal_eval(_ARRAY.sub(r"\1", text))):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(parsed := parse(cell), list | dict):
                    return parsed
        if "answer_start" in cell:
            raise ValueError
    return cell


def locate(context: str, text: str, start: int | None) -> LocatedAnswer:
    """Check an answer's offset. If it is wrong or missing, find the nearest match, preferring whole words."""
    if start is not None and start >= 0:
        if context.startswith(text, start):
            return LocatedAnswer(text, start)
        if (as_saved := context.replace("\n", "\r\n")).startswith(text, start):  # reading a table drops each CR
            return LocatedAnswer(text, start - as_saved.count("\r\n", 0, start))
    text = text.strip()
    if text not in context and re.fullmatch(r"-?\d+\.0", text):  # a column of whole numbers with a blank in it
        return locate(context, text.removesuffix(".0"), start)
    literal = re.escape(text)
    whole = rf"(?<!{_LETTER})(?<!\d[.,]){literal}(?!{_LETTER}|[.,]\d)"
    places = [match.start() for match in re.finditer(whole, context)]
    found = places or [match.start() for match in re.finditer(literal, context)]
    if not found:
        return LocatedAnswer(text, NOT_FOUND, "is not in its passage, so no model can give it or learn it")
    if start is not None and start not in found:
        nearest = min(found, key=lambda place: abs(place - start))
        return LocatedAnswer(text, nearest, "is not at its offset, so the nearest match is taken", len(found) > 1)
    if start is not None:
        return LocatedAnswer(text, start)
    if len(found) > 1:
        return LocatedAnswer(text, found[0], "has no offset and occurs more than once, so the first is taken", True)
    return LocatedAnswer(text, found[0], None if places else "has no offset, and is found only inside a longer word")
