"""The reader and the benchmarks of dependency parsing."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.annotated import AnnotatedFolderReader
from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.data.benchmark import Benchmark, by_name, split_files
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.locations import SPLIT_NAMES, data_folder
from hf_reprlearn.data.reader import LoadedSplit
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.dependency_trees import UNKNOWN_HEAD, read_trees
from hf_reprlearn.formats.table import Table, empty
from hf_reprlearn.tasks.parsing.records import trees_of_records
from hf_reprlearn.text.parsed import ParsedSentence

logger = logging.getLogger(__name__)

FEATURES = Features(
    tokens=List(Value("string")),
    tags=List(Value("string")),
    heads=List(Value("int32")),
    relations=List(Value("string")),
    text=Value("string"),
    starts=List(Value("int32")),
    ends=List(Value("int32")),
    gap=Value("string"),
    document_id=Value("int64"),
)
"""`tokens` are the syntactic words, and `starts` and `ends` the place of each one's token in `text`.

`gap` follows the sentence in running text: "", " ", or `PARAGRAPH_GAP` where a paragraph or a file ends.
"""

PARAGRAPH_GAP = "\n\n"

_PUNCTUATION = frozenset(".,;:?!।،؟")


def sentence_of(row: Mapping[str, Any]) -> ParsedSentence:
    """Return the sentence in a row with the columns of `FEATURES`."""
    offsets = list(zip(row["starts"], row["ends"], strict=True))
    return ParsedSentence(row["text"], row["tokens"], offsets, row["tags"], row["heads"], row["relations"])


def is_tokenised(rows: Dataset) -> bool:
    """Whether the raw text is unknown, as in CoNLL-X: there is punctuation, and yet no token touches another."""
    has_punctuation = False
    for row in iter_rows(rows):
        if not set(row["starts"]).isdisjoint(row["ends"]):
            return False
        has_punctuation = has_punctuation or not _PUNCTUATION.isdisjoint(row["tokens"])
    return has_punctuation


def _treebank(name: str, prefix: str, dev_size: int | None, test_size: int, **about: Any) -> Benchmark:
    train, dev, test = (f"{prefix}-ud-{split}.conllu" for split in ("train", "dev", "test"))
    sizes = {"validation": dev_size, "test": test_size} if dev_size else {"test": test_size}
    about["published_at"] = "universaldependencies.org, under Download"
    return Benchmark(name=name, files=split_files(train, dev if dev_size else None, test), scored_sizes=sizes, **about)


class TreebankReader(AnnotatedFolderReader):
    """Reads sentences with their trees and their raw text, as `FEATURES`."""

    features = FEATURES
    columns = ExampleColumns(inputs=["tokens"], labels=["heads", "relations"])
    benchmarks = by_name(
        _treebank("ud-ewt", "en_ewt", 2001, 2077, credit="Silveira et al. 2014", licence="CC BY-SA 4.0"),
        _treebank(
            "ud-latin-perseus",
            "la_perseus",
            None,
            939,
            credit="Bamman and Crane 2011, as converted by Celano, Zeman et al.",
            licence="CC BY-NC-SA 2.5",
            language="la",
        ),
        _treebank(
            "ud-thai-tud",
            "th_tud",
            362,
            363,
            credit="the contributors to UD Thai TUD",
            licence="CC BY-SA 4.0",
            language="th",
        ),
        _treebank(
            "ud-chinese-gsd-v1",
            "zh",
            500,
            500,
            credit="Google and the contributors to UD Chinese GSD, release 1.4",
            licence="CC BY-NC-SA 4.0",
            language="zh",
        ),
    )

    def build(self, tables: Iterable[Table], source: str) -> Dataset:
        if not len(dataset := write_dataset(_rows(tables), FEATURES)):
            raise empty(source)
        return dataset

    def load_split(self, split: str, dataset: Any = None) -> Any:
        return _with_heads(super().load_split(split, dataset), f"The {split} data")

    def read_training(self, origin: Origin) -> LoadedSplit:
        _with_heads((split := self.read(origin)).data, origin.source)
        return split

    def read_scored(self, origin: Origin, training: LoadedSplit) -> LoadedSplit | None:
        if not _has_heads((split := self.read(origin)).data):
            logger.warning("%s has no word with a head, so it is not used as the %s split.", origin.name, origin.split)
            return None
        return split

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """A treebank's own names are known too: "fr_gsd-ud-train.conllu", or in parts "...-ud-train-a.conllu"."""
        if (origin := super().find_in_folder(folder, split, benchmark)) or benchmark:
            return origin
        name = re.compile(rf"([^.].*)[-_.](?:{'|'.join(SPLIT_NAMES[split])})(-\w+)?\.conll[ux]?(\.gz)?", re.IGNORECASE)
        paths = sorted(data_folder(folder, split).iterdir(), reverse=True)  # a plain file replaces its gzipped copy
        found = {(match[1], match[2] or ""): path for path in paths if (match := name.fullmatch(path.name))}
        parts = [found[key] for key in sorted(found)]
        if len(parts) < 2:
            return Origin.of_file(split, parts[0]) if parts else None
        if len({treebank for treebank, _ in found}) > 1 or not all(part for _, part in found):
            raise UserError(
                f"--data_dir {folder} has both {parts[0].name} and {parts[-1].name}. Choose with --{split}_file."
            )
        return replace(Origin.of_file(split, folder), parts=parts)


def _has_heads(rows: Dataset) -> bool:
    return any(max(heads) != UNKNOWN_HEAD for heads in iter_column(rows, "heads"))


def _with_heads(rows: Dataset, source: str) -> Dataset:
    if not _has_heads(rows):
        raise UserError(f"{source} has no word with a head. Give trees: in CoNLL-U the seventh column holds the heads.")
    return rows


def _rows(tables: Iterable[Table]) -> Iterator[dict[str, Any]]:
    """Where the source marks no documents, each sentence counts as one for the hold-out."""
    document_id = 0
    for table in tables:
        trees = read_trees(table) if table.format == "blocks" else trees_of_records(table)
        following = next(trees, None)
        while (tree := following) is not None:
            sentence, following = tree.sentence, next(trees, None)
            ends_paragraph = following is None or following.starts_paragraph
            ends_document = following is None or tree.document is None or following.document != tree.document
            yield {
                "tokens": sentence.words,
                "tags": sentence.tags,
                "heads": sentence.heads,
                "relations": sentence.relations,
                "text": sentence.text,
                "starts": [start for start, _ in sentence.offsets],
                "ends": [end for _, end in sentence.offsets],
                "gap": PARAGRAPH_GAP if ends_paragraph else tree.gap,
                "document_id": document_id,
            }
            document_id += ends_document
