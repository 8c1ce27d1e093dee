"""A tagged corpus as a `Dataset` of `tokens`, `tags` and `document_id`, whatever its format and tag scheme."""

import json
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, tee
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arrow import storing, write_dataset
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import HEAD_RECORDS, SpanReading, has_spans, read_spans
from hf_reprlearn.formats.conll import read_conll
from hf_reprlearn.formats.conllu import is_conllu_row, read_conllu
from hf_reprlearn.formats.files import JSON_SUFFIXES, display_name, read_lines, suffix_of
from hf_reprlearn.formats.json import read_json_array, read_jsonl
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.tasks.tagging.records import read_records
from hf_reprlearn.tasks.tagging.tagset import TagSet
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, Scheme, convert_tags, scheme_of
from hf_reprlearn.text.templates import with_columns

logger = logging.getLogger(__name__)

FEATURES = Features(tokens=List(Value("string")), tags=List(Value("string")), document_id=Value("int64"))
TAG_SCHEMES = ("auto", "bio", "bioes", "keep")

_JSON_START = re.compile(r"""\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*[\[{]\s*$""")


def load_tagged_file(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    text_column_name: str | int | None = None,
    label_column_name: str | int | None = None,
    tag_scheme: str = "auto",
    feature_column_names: Sequence[str | int] = (),
    split_at_spaces: bool | None = None,
    skip_empty: bool = False,
    list_repairs: bool = False,
) -> Dataset:
    """Read CoNLL columns, CoNLL-U, JSON or an annotation tool's export into `tokens`, `tags` and `document_id`.

    Columns go by name, or in CoNLL files by number (from 1, or from -1 at the end). `tag_scheme` is "auto" (IOB1 and
    BIO become well-formed BIO, BIOES and its aliases become BIOES, word classes stay), "bio", "bioes" or "keep".
    """
    check_tag_scheme(tag_scheme)
    columns = list(map(str, feature_column_names))
    spans = SpanReading(split_at_spaces, skip_empty, Repairs(list_repairs))
    sentences, unit = read_file(path, encoding, text_column_name, label_column_name, columns, spans)
    return build_corpus(sentences, display_name(path), tag_scheme, unit)


def check_tag_scheme(tag_scheme: str) -> None:
    if tag_scheme not in TAG_SCHEMES:
        hint = suggestion(str(tag_scheme), TAG_SCHEMES)
        raise UserError(f"--tag_scheme {tag_scheme} is not one of {', '.join(TAG_SCHEMES)}.{hint}")


def format_of(path: str | os.PathLike[str], head: Iterable[tuple[int, str]]) -> str:
    """Return "json", "conllu" or "conll". The suffix says which, unless the first row is plainly JSON or CoNLL-U."""
    first = next((line for _, line in head if line.strip() and not line.startswith("#")), "")
    suffix = suffix_of(path)
    if suffix in JSON_SUFFIXES or _JSON_START.match(first):
        return "json"
    return "conllu" if suffix == ".conllu" or is_conllu_row(first) else "conll"


def read_file(
    path: str | os.PathLike[str],
    encoding: str | None,
    text_column: str | int | None,
    label_column: str | int | None,
    feature_columns: Sequence[str] = (),
    spans: SpanReading | None = None,
) -> tuple[Iterator[Sentence], str]:
    """Return a stream of a file's sentences, and what messages call a place in it.

    Each word is followed by its values of the `feature_columns`.
    """
    source = display_name(path)
    kind, unit, rows = open_rows(path, encoding)
    if kind == "json":
        head = list(islice(rows, HEAD_RECORDS))
        rows = chain(head, rows)
        if not feature_columns and has_spans([record for _, record in head], text_column, label_column):
            return read_spans(rows, source, unit, text_column, label_column, spans or SpanReading()), unit
    reader = {"json": partial(read_records, unit=unit), "conllu": read_conllu, "conll": read_conll}[kind]
    copies = iter(tee(rows, 1 + len(feature_columns)))

    def read(column: str | int | None) -> Iterator[Sentence]:
        return reader(next(copies), source, text_column, column)  # type: ignore[operator]

    return join_columns(read, label_column, feature_columns, source), unit


def open_rows(path: str | os.PathLike[str], encoding: str | None) -> tuple[str, str, Iterator[tuple[int, Any]]]:
    """Return a file's format, what its rows are called, and those with their numbers: JSON objects, or else lines."""
    if (items := read_json_array(path, encoding)) is not None:
        return "json", "item", items
    rest = read_lines(path, encoding)
    head = list(islice(rest, 50))
    kind, lines = format_of(path, head), chain(head, rest)
    return kind, "line", read_jsonl(lines, display_name(path)) if kind == "json" else lines


def join_columns(
    read: Callable[[Any], Iterator[Sentence]], label_column: str | int | None, columns: Sequence[str], source: str
) -> Iterator[Sentence]:
    """Write words as "runs/VBZ". `read` streams the sentences, with any one column as their tags."""
    sentences = read(label_column)
    if not columns:
        return sentences

    def values(column: str) -> Iterator[Sentence]:
        try:
            yield from read(column)
        except UserError as error:
            raise UserError(str(error).replace("--label_column_name", "--feature_column_names")) from error

    def joined(streams: list[Iterator[Sentence]]) -> Iterator[Sentence]:
        are_tags = [True] * len(columns)
        for sentence, *others in zip(sentences, *streams, strict=True):
            rows = zip(sentence.tokens, *(each.tags for each in others), strict=True)
            sentence.tokens = [with_columns(word, rest) for word, *rest in rows]
            are_tags = [so and each.tags == sentence.tags for so, each in zip(are_tags, others, strict=True)]
            yield sentence
        if any(are_tags):
            column = columns[are_tags.index(True)]
            raise UserError(
                f"Column {column} of {source} holds the very tags, but is one of feature_column_names. Add the missing "
                "column, or name another."
            )

    return joined(list(map(values, columns)))


def build_corpus(sentences: Iterable[Sentence], source: str, tag_scheme: str, unit: str = "line") -> Dataset:
    """Check the tags, put them in one scheme, and number the documents from 0.

    The scheme, and whether any documents are marked, are known only at the end, so the sentences wait on disk.
    """
    tag_set = TagSet(source, unit)
    with storing(), tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        document_id, document, marked = -1, object(), False
        for sentence in sentences:
            tag_set.add(sentence)
            document_id += sentence.document != document
            document, marked = sentence.document, marked or sentence.document is not None
            print(json.dumps([sentence.tokens, sentence.tags, document_id]), file=spool)
        if not tag_set.counts:
            raise UserError(f"{source} is empty: it holds no tagged sentence. Check that it is the data you meant.")
        spellings = tag_set.spellings(allow_mixed=tag_scheme == "keep")
        scheme = _target_scheme(set(spellings.values()), tag_scheme, tag_set)
        if scheme:
            tag_set.warn_of_unopened_spans()

        def rows() -> Iterator[dict[str, Any]]:
            rewritten = 0
            for index, (tokens, original, document_id) in enumerate(map(json.loads, spool)):
                tags = [spellings[tag] for tag in original]
                tags = convert_tags(tags, scheme) if scheme else tags
                rewritten += sum(old != new for old, new in zip(original, tags, strict=True))
                yield {"tokens": tokens, "tags": tags, "document_id": document_id if marked else index}
            if scheme and rewritten:
                logger.info(
                    "%s: rewrote %d of %d tags as %s.", source, rewritten, tag_set.counts.total(), scheme.upper()
                )

        spool.seek(0)
        return write_dataset(rows(), FEATURES)


def _target_scheme(tags: set[str], tag_scheme: str, tag_set: TagSet) -> Scheme | None:
    found = scheme_of(tags)
    if tag_scheme in ("auto", "keep"):
        return found if tag_scheme == "auto" else None
    if found is None and (classes := sorted(tags - {OUTSIDE, UNKNOWN_TAG})):
        raise UserError(
            f"{tag_set.source} has word classes such as {classes[0]!r}, not the {tag_scheme.upper()} span tags that "
            "--tag_scheme or the training data calls for. Check --label_column_name and --tag_scheme."
        )
    if (found, tag_scheme) == ("bio", "bioes") and UNKNOWN_TAG in tags:
        raise UserError(
            f"{tag_set.place(UNKNOWN_TAG)}: partly labelled BIO cannot become BIOES, because a span may or may not end "
            "before an unlabelled word. Pass --tag_scheme bio."
        )
    return "bio" if tag_scheme == "bio" else "bioes"
