"""Lists of candidate translations: in the format of Moses, or as lines of JSON."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name, read_aligned_lines

_FORMATS = 'Write "number ||| translation ||| features ||| score", or a JSON list of candidates for each source line.'


class Candidate(NamedTuple):
    """A translation, and the score that its own system gave it. Higher is better."""

    text: str
    score: float | None = None


def candidates_of(items: Any, place: str) -> list[Candidate]:
    """Take a list of texts, of (text, score), or of dicts as the pipeline gives them."""
    found = []
    for item in items if isinstance(items, list | tuple) else [items]:
        if isinstance(item, Mapping):
            item = (item.get("translation_text", item.get("text")), item.get("score"))
        text, score = item if isinstance(item, list | tuple) and len(item) == 2 else (item, None)
        if not isinstance(text, str):
            raise UserError(f"{place}: a candidate is a text, or has a `translation_text`. This is {item!r:.60}.")
        found.append(Candidate(text, None if score is None else _number(score, place)))
    if len({each.score is None for each in found}) > 1:
        raise UserError(f"{place}: only some candidates have a score. Give one to all of them, or to none.")
    return found


def read_nbest(
    path: str | os.PathLike[str], sources: Sequence[str], encoding: str | None = None
) -> list[list[Candidate]]:
    """Return the candidates of each source. Moses numbers sources from 0, and may add fields after the score."""
    name, is_json = display_name(path), None
    lists: dict[int, list[Candidate]] = {}
    for number, line in read_aligned_lines(path, encoding):
        if not line.strip():
            continue
        place = f"{name}, line {number}"
        is_json = line.lstrip().startswith(("[", "{")) if is_json is None else is_json
        if is_json:
            try:
                lists[len(lists)] = candidates_of(json.loads(line), place)
            except (json.JSONDecodeError, RecursionError) as error:
                raise UserError(f"{place} is not JSON. {_FORMATS}") from error
            continue
        index, candidate = _moses_line(line, place)
        lists.setdefault(index, []).append(candidate)
    if (count := max(lists, default=-1) + 1) > len(sources) or any(text.strip() for text in sources[count:]):
        counted = "" if is_json else ", counted from 0"
        raise UserError(
            f"{name} has candidates for {count:,} sentences{counted}, but there are {len(sources):,} sources."
        )
    for index, text in enumerate(sources):
        if text.strip() and not lists.get(index):
            raise UserError(
                f"{name} has no candidate for source line {index + 1}, whose number in it would be {index}."
            )
    return [candidates_of(lists.get(index, []), f"{name}, sentence {index}") for index in range(len(sources))]


def _moses_line(line: str, place: str) -> tuple[int, Candidate]:
    fields = [field.strip() for field in line.split("|||")]
    if not 2 <= len(fields) <= 6 or not fields[0].isdecimal() or len(fields[0]) > 12:
        raise UserError(f"{place} is not a candidate. {_FORMATS}")
    index, text, *rest = fields[:4]  # the score comes after any features
    return int(index), Candidate(text, _number(rest[-1], place) if rest else None)


def _number(score: Any, place: str) -> float:
    try:
        if math.isfinite(value := float(score)):
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise UserError(f"{place}: the score {score!r:.40} is not a finite number.")
