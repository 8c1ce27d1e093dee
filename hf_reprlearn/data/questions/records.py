"""From SQuAD's nested JSON, or any table of questions, to a `Dataset` with the columns of `rajpurkar/squad`."""

import ast
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arrow import write_dataset
from hf_reprlearn.data.files import MAX_EXAMPLE_CHARACTERS
from hf_reprlearn.data.labelled.columns import folded
from hf_reprlearn.data.labelled.examples import warn_if_joined
from hf_reprlearn.data.labelled.formats import open_table
from hf_reprlearn.data.labelled.table import Table, empty
from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

NOT_FOUND = -1
"""The `answer_start` of an answer that is not in its passage. It counts in scoring, but cannot be trained on."""

FEATURES = Features(
    **dict.fromkeys(["id", "title", "context", "question"], Value("string")),
    answers={"text": List(Value("string")), "answer_start": List(Value("int32"))},
)
_NAMES = {
    "id": ("id", "qid", "question_id"),
    "title": ("title",),
    "context": ("context", "passage", "paragraph"),
    "question": ("question",),
    "answers": ("answers", "answer", "answer_text"),
    "answer_start": ("answer_start",),
    "is_impossible": ("is_impossible",),
    "paragraphs": ("paragraphs",),
    "qas": ("qas",),
}
_ROLES = {folded(name): role for role, names in _NAMES.items() for name in names}
_IDS_SHOWN = 10


def load_question_file(path: str | os.PathLike[str], *, encoding: str | None = None) -> Dataset:
    """Read one file of questions with their answers."""
    return read_answered(open_table(path, encoding, list(_ROLES)))


def read_questions(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[dict[str, str]]:
    """Stream each `question` and `context` of a file, which needs no answers."""
    return (_texts(place, record) for place, record in _records(open_table(path, encoding, list(_ROLES))))


def read_answered(table: Table) -> Dataset:
    """Check every answer against its passage. One whose offset is wrong or missing is looked for there."""
    seen: set[str] = set()
    faults: dict[str, list[str]] = {}

    def rows() -> Iterator[dict[str, Any]]:
        for number, (place, record) in enumerate(_records(table)):
            name, texts = str(number if record.get("id") in (None, "") else record["id"]), _texts(place, record)
            if name in seen:
                raise UserError(f"{place} repeats the id {name!r:.60}. Give each question its own, or leave ids out.")
            seen.add(name)
            answers = _answers(place, record)
            located = [_locate(texts["context"], *answer) for answer in answers]
            for fault in dict.fromkeys(fault for _, fault in located if fault):
                faults.setdefault(fault, []).append(name)
            columns = {"text": [text for text, _ in answers], "answer_start": [start for start, _ in located]}
            yield {"id": name, "title": str(record.get("title") or ""), **texts, "answers": columns}

    dataset = write_dataset(rows(), FEATURES)
    if not len(dataset):
        raise empty(table.source)
    for fault, names in faults.items():
        shown = ", ".join(f"{name:.40}" for name in names[:_IDS_SHOWN]) + ", ..." * (len(names) > _IDS_SHOWN)
        logger.warning(
            "%s: in %d of %d questions an answer %s. Ids: %s", table.source, len(names), len(dataset), fault, shown
        )
    return dataset


def _records(table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in table.read(table.columns):
        warn_if_joined(table, row)
        yield from _flattened(table.place(row.number), row.cells, {})


def _flattened(place: str, given: Any, outer: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a question with its keys under our names, or each one of an article or a paragraph."""
    if not isinstance(given, Mapping):
        raise UserError(f"{place} is {given!r:.60}. Make it an object, as in SQuAD's files.")
    keys = {}
    for key in given:
        if (role := _ROLES.get(folded(key))) and keys.setdefault(role, key) != key:
            raise UserError(f"{place} has both {keys[role]!r} and {key!r}. Keep one.")
    record = outer | {role: given[key] for role, key in keys.items()}
    for role, unit in (("paragraphs", "paragraph"), ("qas", "question")):
        if role in keys:
            if not isinstance(parts := record[role], list):
                raise UserError(f"{place} has {parts!r:.60} as its {keys[role]!r}. Make that a list.")
            shared = {name: record[name] for name in ("title", "context") if name in record}
            for number, part in enumerate(parts):
                yield from _flattened(f"{place}, {unit} {number}", part, shared)
            return
    for role in ("question", "context"):
        if role not in record:
            raise UserError(f"{place} has no {role!r}, only {', '.join(map(repr, given))!s:.200}.")
    yield place, record


def _texts(place: str, record: dict[str, Any]) -> dict[str, str]:
    texts = {role: record[role] for role in ("context", "question")}
    for role, text in texts.items():
        if not isinstance(text, str) or not text.strip() or text.encode(errors="replace").decode() != text:
            raise UserError(f"{place} has the {role} {text!r:.60}. Make it text that is valid Unicode and not empty.")
        if len(text) > MAX_EXAMPLE_CHARACTERS:
            raise UserError(f"{place} has a {role} past the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it.")
    return texts


def _answers(place: str, record: dict[str, Any]) -> list[tuple[str, int | None]]:
    """Bring every usual form to texts with their offsets. None, or only empty ones, means that there is no answer."""
    if str(record.get("is_impossible")).lower() in ("true", "1", "yes"):
        return []
    if "answers" not in record:
        raise UserError(f"{place} has no 'answers' or 'answer'. If its question has none, give an empty one.")
    given, starts = _parsed(record["answers"]), _parsed(record.get("answer_start"))
    try:
        if isinstance(given, Mapping):
            given, starts = given["text"], given.get("answer_start")
        items = given if isinstance(given, list) else [given]
        starts = starts if isinstance(starts, list) and starts else [starts or None if starts != 0 else 0] * len(items)
        pairs = [
            (item["text"], item.get("answer_start")) if isinstance(item, Mapping) else (item, start)
            for item, start in zip(items, starts[: len(items)] if not items else starts, strict=True)
        ]
        if any(isinstance(text, list | Mapping | bool) for text, _ in pairs):
            raise TypeError
        answers = [(str(text), start) for text, start in pairs if text is not None and text == text]
        return [
            (text, None if start is None else int(float(start))) for text, start in answers if text.encode().strip()
        ]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(
            f"{place} has the answers {record['answers']!r:.80}. Give a text, or "
            '{"text": ["..."], "answer_start": [0]} with a whole number for each text.'
        ) from None


def _parsed(cell: Any) -> Any:
    """A table's cell may hold a list or an object, as JSON or as Python prints it."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return cell


def _locate(context: str, text: str, start: int | None) -> tuple[int, str | None]:
    """Return an answer's offset, and what was wrong with the one given."""
    if start is not None and start >= 0 and context.startswith(text, start):
        return start, None
    near = min(max(start or 0, 0), len(context))
    places = [place for place in (context.rfind(text, 0, near + len(text)), context.find(text, near)) if place >= 0]
    if not places:
        return NOT_FOUND, "is not in its passage, and cannot be trained on"
    if start is not None:
        return min(places, key=lambda place: abs(place - near)), "is not at its offset, so the nearest match is taken"
    pattern = rf"(?<!\w){re.escape(text)}(?!\w)"
    places = [match.start() for match in islice(re.finditer(pattern, context), 2)] or places[:1]
    return places[0], "has no offset and occurs more than once, so the first is taken" if len(places) > 1 else None
