"""The columns of an extraction corpus. A row is one annotated text, with offsets in characters."""

from collections.abc import Mapping
from typing import Any

from datasets import Features, List, Value

from hf_reprlearn.formats.annotations.placing import AnnotatedText, Relation
from hf_reprlearn.text.schemes import Span

_NUMBER, _TEXT = Value("int64"), Value("string")

FEATURES = Features(
    text=_TEXT,
    entities=List({"start": _NUMBER, "end": _NUMBER, "type": _TEXT}),
    relations=List({"head": _NUMBER, "tail": _NUMBER, "type": _TEXT}),
    unknown=List(List(_NUMBER)),
    sentences=List(List(List(_NUMBER))),
    document_id=_NUMBER,
)


def as_row(annotated: AnnotatedText, document_id: int) -> dict[str, Any]:
    return {
        "text": annotated.text,
        "entities": [span._asdict() for span in annotated.spans],
        "relations": [relation._asdict() for relation in annotated.relations],
        "unknown": annotated.unknown,
        "sentences": annotated.sentences,
        "document_id": document_id,
    }


def as_annotated(row: Mapping[str, Any]) -> AnnotatedText:
    return AnnotatedText(
        row["text"],
        [Span(**span) for span in row["entities"]],
        row["document_id"],
        [(start, end) for start, end in row["unknown"]],
        [[(start, end) for start, end in words] for words in row["sentences"]],
        [Relation(**relation) for relation in row["relations"]],
    )
