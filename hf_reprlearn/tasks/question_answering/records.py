"""From SQuAD's nested JSON, or any table of questions, to a `Dataset` with the columns of `rajpurkar/squad`."""

import logging
import os
from collections.abc import Iterator, Mapping
from typing import Any

from datasets import Features, List, Value

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import folded
from hf_reprlearn.formats.delimited import warn_if_joined
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Table, decoded
from hf_reprlearn.tasks.question_answering.answers import locate, read_answers
from hf_reprlearn.text.messages import abridged

logger = logging.getLogger(__name__)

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


def question_hints(encoding: str | None) -> Hints:
    """Return the hints with which a file of questions is opened."""
    return Hints(encoding=encoding, columns=list(_ROLES))


def read_questions(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[dict[str, str]]:
    """Stream each `question` and `context` of a file, which needs no answers."""
    return (_texts(place, record) for place, record in _records(open_table(path, question_hints(encoding))))


def questions_of(place: str, record: Mapping[str, Any]) -> list[dict[str, str]]:
    """Return the `question` and `context` of one object, or of each question in it."""
    return [_texts(*found) for found in _flattened(place, record, {})]


def answered_questions(table: Table) -> Iterator[dict[str, Any]]:
    """Stream examples, checking each answer against its passage. One with a wrong or missing offset is looked for."""
    seen: set[str] = set()
    faults: dict[str, list[str]] = {}
    for number, (place, record) in enumerate(_records(table)):
        name, texts = str(number if record.get("id") in (None, "") else record["id"]), _texts(place, record)
        if name in seen:
            raise UserError(f"{place} repeats the id {name!r:.60}. Give each question its own, or leave ids out.")
        seen.add(name)
        answers = [locate(texts["context"], *answer) for answer in read_answers(place, record)]
        for fault in dict.fromkeys(answer.fault for answer in answers if answer.fault):
            faults.setdefault(fault, []).append(name)
        columns = {"text": [each.text for each in answers], "answer_start": [each.start for each in answers]}
        yield {"id": name, "title": str(record.get("title") or ""), **texts, "answers": columns}
    for fault, names in faults.items():
        shown = abridged([name[:40] for name in names], _IDS_SHOWN)
        logger.warning(
            "%s: in %d of %d questions an answer %s. Ids: %s", table.source, len(names), len(seen), fault, shown
        )


def _records(table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in table:
        warn_if_joined(table, row)
        yield from _flattened(table.place(row.number), row.cells, {})


def _flattened(place: str, given: Any, outer: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each question of an article, a paragraph or a flat record, with the standard names for its keys."""
    if not isinstance(given, Mapping):
        raise UserError(f"{place} is {given!r:.60}. Make it an object, as in SQuAD's files.")
    keys: dict[str, str] = {}
    for key in given:
        if (role := _ROLES.get(folded(key))) and keys.setdefault(role, key) != key:
            raise UserError(f"{place} has both {keys[role]!r} and {key!r}. Keep one.")
    record = outer | {role: given[key] for role, key in keys.items()}
    for role, unit in (("paragraphs", "paragraph"), ("qas", "question")):
        if role in keys:
            if not isinstance(parts := decoded(record[role]), list):
                raise UserError(f"{place} has {parts!r:.60} as its {keys[role]!r}. Make that a list.")
            shared: dict[str, Any] = {name: record[name] for name in ("title", "context") if name in record}
            for number, part in enumerate(parts):
                yield from _flattened(f"{place}, {unit} {number}", part, shared)
            return
    for role in ("question", "context"):
        if role not in record:
            raise UserError(
                f"{place} has no {role!r}, only {', '.join(map(repr, given))!s:.200}. Each row or object needs one."
            )
    yield place, record


def _texts(place: str, record: dict[str, Any]) -> dict[str, str]:
    texts = {role: record[role] for role in ("context", "question")}
    for role, text in texts.items():
        if not isinstance(text, str) or not text.strip() or SURROGATE.search(text):
            raise UserError(f"{place} has the {role} {text!r:.60}. Make it text that is valid Unicode and not empty.")
        if len(text) > MAX_EXAMPLE_CHARACTERS:
            raise UserError(f"{place} has a {role} past the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it.")
    return texts
