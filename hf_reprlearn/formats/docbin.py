"""spaCy's binary training data, a `DocBin` in a .spacy file. It is read by spaCy, and held in memory."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import DataFile, open_binary
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table
from hf_reprlearn.text.schemes import UNKNOWN_TAG

RELATIONS = "reprlearn_relations"
"""The key in a span group's `attrs` for our relations: [head, label, tail, score]. An end is [start, end, label]."""

_ENTITIES = "ents"


def _open(file: DataFile, hints: Hints) -> Table:
    def records() -> Records:
        key = str(hints.tag_column or _ENTITIES)
        for number, doc in enumerate(_docs(file), 1):
            names = [name for name, group in doc.spans.items() if group]
            is_in_doubt = (
                hints.tag_column is None and names and (hints.keep_layers or not doc.has_annotation("ENT_IOB"))
            )
            if is_in_doubt or key not in (_ENTITIES, *doc.spans):
                if names:
                    raise UserError(
                        f"{file.name}, document {number} has spans in {', '.join(names)}. Choose those or "
                        f"{_ENTITIES!r} with --label_column_name."
                    )
                yield number, {"text": doc.text, key: None}
                continue
            spans = [*doc.ents, *_without_annotation(doc)] if key == _ENTITIES else doc.spans[key]
            marks = [[span.start_char, span.end_char, span.label_ or UNKNOWN_TAG, span.text] for span in spans]
            links = () if key == _ENTITIES else doc.spans[key].attrs.get(RELATIONS, ())
            places = {tuple(mark[:3]): at for at, mark in enumerate(marks)}
            relations = [
                {"head": places.get(tuple(head), -1), "tail": places.get(tuple(tail), -1), "type": name}
                for head, name, tail, _ in links
            ]
            yield number, {"text": doc.text, key: marks, "relations": relations}

    return record_table(records(), file.name, "document")


def _docs(file: DataFile) -> Iterator[Any]:
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError as error:
        raise UserError(f"{file.name} is spaCy's own format. To read it, run `pip install spacy`.") from error
    with open_binary(file.path) as stream:
        content = stream.read()
    try:
        yield from DocBin().from_bytes(content).get_docs(Vocab())
    except Exception as error:  # spaCy does not check a file, so a damaged one may raise anything
        raise UserError(f"{file.name} is no DocBin that spaCy can read ({error!s:.80}). Write it again.") from error


def _without_annotation(doc: Any) -> list[Any]:
    """Return the runs of tokens whose entity annotation is missing, which spaCy tells from being outside entities."""
    runs = (list(run) for is_missing, run in groupby(doc, lambda token: token.ent_iob == 0) if is_missing)
    return [doc[run[0].i : run[-1].i + 1] for run in runs]


FORMAT = Format("spacy", _open, suffixes=(".spacy",))
