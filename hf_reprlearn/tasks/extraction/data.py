"""The data keys of extraction, and its reader."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar

from hf_reprlearn.data.annotated_texts import SpanArguments, with_splitting
from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.reader import LoadedSplit, Reader
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.data.tagged_files import split_folder, tagged_files
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.formats.annotations.reading import WORD_A_LINE, AnnotatedTable
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.conll_columns import column_names
from hf_reprlearn.formats.table import Hints, empty
from hf_reprlearn.metrics.extraction import inner_spans
from hf_reprlearn.options import option
from hf_reprlearn.tasks.extraction.benchmarks import BENCHMARKS
from hf_reprlearn.tasks.extraction.rows import FEATURES, as_row
from hf_reprlearn.text.schemes import Span
from hf_reprlearn.text.sentences import SPLIT_RULES, sentence_offsets

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class ExtractionData(SpanArguments):
    """Where the data comes from and how to read it. Each field is a recipe key and a flag."""

    is_flat: ClassVar[bool] = False

    dataset_name: str | None = option(f"A benchmark ({', '.join(BENCHMARKS)}) or the id of a Hub data set.")
    text_column_name: str | None = option("The column of texts or words: its name, or in a CoNLL file its number.")
    label_column_name: str | None = option("The column of spans or of labels, or the columns of tags, such as 2,3.")
    split_characters: bool | None = option("Take each character for a word, as in Chinese.")
    split_into: str | None = option(
        f"What the model splits raw text into: {', '.join(SPLIT_RULES)}. By default sentences, unless spans or "
        "relations cross them."
    )


class ExtractionReader(Reader[ExtractionData]):
    """Reads the rows that `rows.py` describes. `Splits.tags` are the types of the training data's entities."""

    arguments_class = ExtractionData
    benchmarks = BENCHMARKS
    features = FEATURES
    columns = ExampleColumns(inputs=["text"], labels=["entities", "relations"])
    hub_source = "{id}"

    def hints(self) -> Hints:
        text, label = self.arguments.text_column_name, self.arguments.label_column_name
        named = [*([str(text)] if text else []), *(column_names(label) if label else [])]
        return Hints(
            encoding=self.arguments.encoding,
            default_format="conll",
            columns=["tokens", "tags", "ner_tags", "spans", "entities", "relations", *named],
            keep_spaces=True,
            keep_annotations=True,
            keep_layers=True,
            word_column=text,
            tag_column=label,
        )

    def read(self, origin: Origin) -> LoadedSplit:
        repairs = Repairs(self.arguments.list_repairs)
        documents = enumerate(groupby(self._texts(origin, repairs), itemgetter(1)))
        dataset = write_dataset((as_row(text, at) for at, (_, texts) in documents for text, _ in texts), FEATURES)
        repairs.report()
        if not len(dataset):
            raise empty(origin.source)
        return LoadedSplit(dataset, origin.name, repairs.record())

    def _texts(self, origin: Origin, repairs: Repairs) -> Iterator[tuple[AnnotatedText, object]]:
        """Stream the texts, each with what identifies its document. Of several CoNLL files, each starts one."""
        files = tagged_files(origin.path)
        hints = replace(self.hints(), is_benchmark=bool(origin.benchmark))
        for part in [Origin.of_file(origin.split, file) for file in files] or [origin]:
            table = self.open(part, hints)
            found = AnnotatedTable(table, self.arguments.span_options(), repairs)
            texts: Iterable[AnnotatedText] = found
            if not (has_words := table.format in WORD_A_LINE):
                texts = (text for text, _ in with_splitting(found, self.arguments, table, repairs))
            for text in texts:
                yield text, (part.source, found.documents.pop(text.number, "" if files and has_words else text.number))

    def read_training(self, origin: Origin) -> LoadedSplit:
        if not any(iter_column((split := self.read(origin)).data, "entities")):
            raise UserError(f"{origin.name} has no entity, so there is nothing to learn. Check --label_column_name.")
        return split

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """A split may also be a sub-folder with its name."""
        return super().find_in_folder(folder, split, benchmark) or (None if benchmark else split_folder(folder, split))

    def sizes(self, data: Any) -> dict[str, int]:
        """Where a file gave no words, they are what white space separates."""
        counts = Counter[str]()
        for row in iter_rows(data):
            counts.update(
                texts=1,
                sentences=len(row["sentences"] or sentence_offsets(row["text"])),
                words=sum(map(len, row["sentences"])) or len(row["text"].split()),
                entities=len(row["entities"]),
                inner_entities=len(inner_spans([Span(**span) for span in row["entities"]])),
                relations=len(row["relations"]),
            )
        return dict(counts)

    def finish(self, splits: Splits, whole: LoadedSplit) -> Splits:
        tags, relations = (
            {each["type"] for row in iter_column(whole.data, column) for each in row}
            for column in ("entities", "relations")
        )
        for names in (tags, relations):
            spellings = {name.casefold(): name for name in sorted(names)}
            for name in sorted(names.difference(spellings.values())):
                logger.warning(
                    "%s has both %r and %r, which are learnt as different types. Check the spelling.",
                    whole.name,
                    name,
                    spellings[name.casefold()],
                )
        return replace(splits, tags=tags)
