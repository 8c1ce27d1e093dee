"""Documents with their coreference, as a `Dataset` of `sentences` and `clusters`.

A mention is `[first, last]`: the numbers of its first and last word in the document, from 0.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.annotated import checked_words
from hf_reprlearn.data.arrow import write_dataset
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.blocks import BEGIN_DOCUMENT
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS
from hf_reprlearn.formats.table import Row, Table
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)

FEATURES = Features(sentences=List(List(Value("string"))), clusters=List(List(List(Value("int32")))))

_WORD = 3
_MARK = re.compile(r"\(([^()|\s]+)(\))?|([^()|\s]+)\)")
_LAYOUT = "A row has the document, its part, the word's number, the word, any other columns, and last the mentions."


@dataclass
class _Document:
    place: str
    sentences: list[list[str]] = field(default_factory=list)
    clusters: dict[object, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    opened: dict[str, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))
    words: int = 0
    characters: int = 0

    def add(self, sentence: list[str]) -> None:
        if sentence:
            self.sentences.append(sentence)
        self.words += len(sentence)
        self.characters += sum(map(len, sentence)) + len(sentence)
        if self.characters > MAX_EXAMPLE_CHARACTERS + 1:
            raise UserError(
                f"{self.place}: this document is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split "
                "it into parts."
            )


def read_clusters(tables: Iterable[Table], source: str) -> Dataset:
    """Read the layout of CoNLL-2012, or records of `sentences` and `clusters`."""
    documents = (document for table in tables for document in _of_table(table))
    total = repeated = 0

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal total, repeated
        for document in documents:
            if not document.words:
                continue
            owners = {span: key for key, spans in reversed(document.clusters.items()) for span in spans}
            total += len(owners)
            repeated += sum(map(len, document.clusters.values())) - len(owners)
            clusters = defaultdict(list)
            for span in sorted(owners):
                clusters[owners[span]].append(span)
            yield {"sentences": document.sentences, "clusters": list(clusters.values())}

    dataset = write_dataset(rows(), FEATURES)
    if not total:
        raise UserError(
            f"{source} has no mention. Check that it is the data you meant, with mentions such as (3) last."
        )
    if repeated:
        logger.warning("%s lists %d mentions again. Each is kept in the first of its clusters.", source, repeated)
    return dataset


def _of_table(table: Table) -> Iterator[_Document]:
    if table.format != "blocks":
        return _of_records(table)
    if table.layout == "conllu":
        raise UserError(f"{table.source} is CoNLL-U. Coreference is read in the layout of CoNLL-2012. {_LAYOUT}")
    return _of_blocks(table, table.source)


def _of_records(table: Table) -> Iterator[_Document]:
    if not {*FEATURES} <= {*table.columns}:
        raise UserError(f"{table.source} needs `sentences` and `clusters`, but has {listed(table.columns)}.")
    for number, record in table.records():
        with one_row:
            yield _of_record(table.place(number), record)


def _of_blocks(table: Table, source: str) -> Iterator[_Document]:
    """A document begins at its comment, or where the first two columns change. A bad row spoils all of its document."""
    document: _Document | None = _Document(source)
    name = None
    for block in table:
        own_name = next((row[:2] for row in block.cells["rows"] if _is_row(row)), name)
        if own_name != name or any(map(BEGIN_DOCUMENT.match, block.cells["comments"])):
            yield from _if_closed(document, source)
            document, name = _Document(f"{source}, line {block.number}"), own_name
        if document is not None:
            growing, document = document, None
            with one_row:
                _add_sentence(growing, block, source)
                document = growing
    yield from _if_closed(document, source)


def _is_row(row: list[str]) -> bool:
    return len(row) > _WORD and row[2].isdigit() and bool(row[_WORD])


def _add_sentence(document: _Document, block: Row, source: str) -> None:
    for at, (line, row) in enumerate(zip(block.word_lines, block.cells["rows"], strict=True), document.words):
        if not _is_row(row):
            raise UserError(f"{source}, line {line} is not a row of CoNLL-2012. {_LAYOUT} Start a title with '# '.")
        for key, opens, closes in _marks(row[-1] if len(row) > _WORD + 1 else "", f"{source}, line {line}"):
            starts = document.opened[key]
            if opens:
                starts.append((at, line))
            if closes and not starts:
                raise UserError(f"{source}, line {line} closes a mention of {key!r:.60}, but none is open.")
            if closes:
                document.clusters[key].append((starts.pop()[0], at))
    document.add([row[_WORD] for row in block.cells["rows"]])


def _marks(cell: str, place: str) -> Iterator[tuple[str, bool, bool]]:
    """Yield each cluster that a cell names, and whether a mention of it opens and closes there.

    A cell without brackets has no mention. Where LitBank leaves the last column empty, the cell is the one before it.
    """
    if "*" in cell or not {"(", ")"}.intersection(cell):
        if cell.isdigit():
            raise UserError(f"{place} has {cell!r:.60} last. Write a mention of one word as ({cell:.60}).")
        return
    if _MARK.sub("", cell).strip("|"):
        raise UserError(f"{place} has {cell!r:.60} last. Write mentions as (3, 3) or (3), with | between them.")
    for match in _MARK.finditer(cell):
        yield match[1] or match[3], bool(match[1]), bool(match[2] or match[3])


def _if_closed(document: _Document | None, source: str) -> Iterator[_Document]:
    """Yield a finished document, unless it has been skipped or is now."""
    if document is None:
        return
    with one_row:
        for key, starts in document.opened.items():
            if starts:
                raise UserError(f"{source}, line {starts[0][1]} opens a mention of {key!r:.60} that is never closed.")
        yield document


def _of_record(place: str, record: Any) -> _Document:
    document, sentences, clusters = _Document(place), record.get("sentences"), record.get("clusters")
    if not isinstance(sentences, list) or not isinstance(clusters, list):
        raise UserError(f"{place} needs `sentences`, which are lists of words, and `clusters`, lists of [first, last].")
    for sentence in sentences:
        document.add(checked_words(sentence, place, "sentences"))
    for key, cluster in enumerate(clusters):
        for span in cluster if isinstance(cluster, list) else [cluster]:
            is_pair = isinstance(span, list) and [type(end) for end in span] == [int, int]
            if not is_pair or not 0 <= span[0] <= span[1] < document.words:
                raise UserError(
                    f"{place} has the mention {span!r:.60}. Write its first and last word as [first, last], counted "
                    f"through the document from 0 to {document.words - 1}."
                )
            document.clusters[key].append((span[0], span[1]))
    return document
