"""What the layout of the MRQA 2019 shared task adds to SQuAD's: a header line, and answers with inclusive spans."""

from collections.abc import Iterator, Mapping
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import SURROGATE
from hf_reprlearn.formats.table import decoded
from hf_reprlearn.tasks.question_answering.answers import NOT_FOUND, LocatedAnswer, locate, read_answers


def is_header(record: Mapping[str, Any]) -> bool:
    """Say whether a record is the line that names the data set. Files that were joined have several."""
    return [key for key, value in record.items() if value is not None] == ["header"]


def mrqa_answers(place: str, record: Mapping[str, Any]) -> list[LocatedAnswer]:
    """Return each of `detected_answers` at its first span, and then the other `answers`, which are only scored.

    The shared task suggests training on the first span of the first answer.
    """
    context = record["context"]
    accepted = [text for text, _ in read_answers(place, record)] if "answers" in record else []
    try:
        found = [_placed(context, text, span) for text, span in _detected(decoded(record["detected_answers"]))]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(
            f"{place} has the detected_answers {record['detected_answers']!r:.80}. Write each as "
            '{"text": "Graz", "char_spans": [[14, 17]]}, with its first and its last character.'
        ) from None
    if not found:
        return [locate(context, text, None) for text in accepted]
    known = {answer.text.lower() for answer in found}
    return found + [LocatedAnswer(text, NOT_FOUND) for text in dict.fromkeys(accepted) if text.lower() not in known]


def _detected(given: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each answer's text and first span, from the original files or from the Hub's columns of lists."""
    if isinstance(given, Mapping):
        for text, spans in zip(given["text"], given["char_spans"], strict=True):
            yield text, next(zip(spans["start"], spans["end"], strict=True), None)
    else:
        for answer in given:
            yield answer["text"], next(iter(answer["char_spans"]), None)


def _placed(context: str, text: Any, span: Any) -> LocatedAnswer:
    """Some sets record an answer in lower case, or with other punctuation. The passage's spelling is then taken."""
    if not isinstance(text, str) or not text.strip() or SURROGATE.search(text):
        raise TypeError
    if span is None:
        return locate(context, text, None)
    first, last = (int(float(end)) for end in span)
    marked = context[first : last + 1]
    if first >= 0 and not context.startswith(text, first) and _letters(marked) == _letters(text) != "":
        return LocatedAnswer(marked, first)
    return locate(context, text, first)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
