"""From SQuAD's nested JSON, or any table of questions, to a `Dataset` with the columns of `rajpurkar/squad`."""

import logging
import os
from collections.abc import Iterator, Mapping
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.columns import folded
from hf_reprlearn.formats.delimited import warn_if_joined
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Table, decoded
from hf_reprlearn.tasks.question_answering.answers import NOT_FOUND, LocatedAnswer, locate, read_answers
from hf_reprlearn.tasks.question_answering.mrqa import is_header, mrqa_answers
from hf_reprlearn.text.messages import abridged, listed

logger = logging.getLogger(__name__)

_NAMES = {
    "id": ("id", "qid", "question_id"),
    "title": ("title",),
    "context": ("context", "passage", "paragraph"),
    "question": ("question",),
    "answers": ("answers", "answer", "answer_text"),
    "answer_start": ("answer_start",),
    "detected_answers": ("detected_answers",),
    "is_impossible": ("is_impossible",),
    "paragraphs": ("paragraphs",),
    "qas": ("qas",),
}
_ROLES = {folded(name): role for role, names in _NAMES.items() for name in names}
_OTHER_ANSWERS = ("detected_answers", "is_impossible")
_IDS_SHOWN = 10


def question_hints(encoding: str | None) -> Hints:
    """Return the hints with which a file of questions is opened."""
    return Hints(encoding=encoding, columns=list(_ROLES))


def read_questions(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[dict[str, str]]:
    """Stream each `question` and `context` of a file, which needs no answers."""
    return (_texts(place, record) for place, record in _records(open_table(path, question_hints(encoding))))


def questions_of(place: str, record: Mapping[str, Any]) -> list[dict[str, str]]:
    """Return the `question` and `context` of one object, or of each question in it."""
    return [_texts(*found) for found in _flattened(place, record, {})] if not is_header(record) else []


def answered_questions(table: Table, may_guess: bool = True) -> Iterator[dict[str, Any]]:
    """Stream examples, checking each answer against its passage. One with a wrong or missing offset is looked for.

    Without `may_guess`, the answer that training learns has to have one possible place.
    """
    seen: set[str] = set()
    faults: dict[str, list[str]] = {}
    for number, (place, record) in enumerate(_records(table, needs_answers=True)):
        with one_row:
            name, texts = str(number if record.get("id") in (None, "") else record["id"]), _texts(place, record)
            title = str(record.get("title") or "")
            if SURROGATE.search(name + title):
                raise UserError(f"{place} has an id or a title that is not valid Unicode. Correct it.")
            if name in seen:
                raise UserError(f"{place} repeats the id {name!r:.60}. Give each question its own, or leave ids out.")
            answers = _answers(place, record, may_guess)
            seen.add(name)
            for fault in dict.fromkeys(answer.fault for answer in answers if answer.fault):
                faults.setdefault(fault, []).append(name)
            columns = {"text": [each.text for each in answers], "answer_start": [each.start for each in answers]}
            yield {"id": name, "title": title, **texts, "answers": columns}
    for fault, names in faults.items():
        shown = abridged([name[:40] for name in names], _IDS_SHOWN)
        logger.warning(
            "%s: in %d of %d questions an answer %s. Ids: %s", table.source, len(names), len(seen), fault, shown
        )


def _answers(place: str, record: dict[str, Any], may_guess: bool) -> list[LocatedAnswer]:
    if record.get("detected_answers"):
        answers = mrqa_answers(place, record)
    else:
        answers = [locate(record["context"], *answer) for answer in read_answers(place, record)]
    learnt = next((answer for answer in answers if answer.start != NOT_FOUND), None)
    if learnt and learnt.is_guess and not may_guess:
        raise UserError(
            f"{place}: the answer {learnt.text!r:.60} to {record['question']!r:.60} occurs several times in its "
            "passage, and has no offset that fits one. Give its answer_start, in characters from 0, or pass "
            "--guess_answer_offsets to learn the nearest or else the first."
        )
    return answers


def _records(table: Table, needs_answers: bool = False) -> Iterator[tuple[str, dict[str, Any]]]:
    roles = {_ROLES.get(folded(column)) for column in table.columns}
    if roles.isdisjoint({"paragraphs", "qas"}):
        needed = ["question", "context", *["answers"] * (needs_answers and roles.isdisjoint(_OTHER_ANSWERS))]
        if missing := [role for role in needed if role not in roles]:
            raise UserError(
                f"{table.source} has no {missing[0]!r}, only {listed(table.columns)}. Give its column that name."
            )
    for row in table:
        warn_if_joined(table, row)
        if not is_header(row.cells):
            with one_row:
                yield from _flattened(table.place(row.number), row.cells, {})


def _flattened(place: str, given: Any, outer: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each question of an article, a paragraph or a flat record, with the standard names for its keys."""
    if not isinstance(given, Mapping):
        raise UserError(f"{place} is {given!r:.60}. Make it an object, as in SQuAD's files.")
    keys: dict[str, str] = {}
    for key in given:
        if key == "id" and "qid" in given:  # MRQA keeps SQuAD's id beside its own, by which it is scored
            continue
        if (role := _ROLES.get(folded(key))) and keys.setdefault(role, key) != key:
            raise UserError(f"{place} has both {keys[role]!r} and {key!r}. Keep one.")
    record = outer | {role: given[key] for role, key in keys.items()}
    for role, unit in (("paragraphs", "paragraph"), ("qas", "question")):
        if role in keys:
            if not isinstance(parts := decoded(record[role]), list):
                raise UserError(f"{place} has {parts!r:.60} as its {keys[role]!r}. Make that a list.")
            shared: dict[str, Any] = {name: record[name] for name in ("title", "context") if name in record}
            for number, part in enumerate(parts):
                with one_row:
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
