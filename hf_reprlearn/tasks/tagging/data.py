"""The data keys of tagging, and its reader."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, starmap
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.annotated_texts import SpanArguments, with_splitting
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin, SplitFinder
from hf_reprlearn.data.reader import LoadedSplit, Reader
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.data.tagged_files import is_file_list, split_folder, tagged_files
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.reading import AnnotatedTable
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import read_spans
from hf_reprlearn.formats.conll_columns import column_names
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.formats.table import Records
from hf_reprlearn.options import option
from hf_reprlearn.tasks.tagging.benchmarks import BENCHMARKS
from hf_reprlearn.tasks.tagging.corpus import FEATURES, build_corpus, check_tag_scheme
from hf_reprlearn.tasks.tagging.folders import read_files
from hf_reprlearn.tasks.tagging.known_documents import with_known_documents
from hf_reprlearn.tasks.tagging.raw_text import has_raw_text, tagged_sentences, whole_spans_in
from hf_reprlearn.tasks.tagging.records import Columns, read_sentences
from hf_reprlearn.tasks.tagging.segmented import read_segmented, segmented_lists, split_into_characters
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of
from hf_reprlearn.text.splitting import Splitting

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class DataArguments(SpanArguments):
    """Where the data comes from and how to read it. Each field is a recipe key and a flag."""

    dataset_name: str | None = option(f"A benchmark ({', '.join(BENCHMARKS)}) or the id of a Hub data set.")
    tag_scheme: str = option("Rewrite span tags as bio or bioes, as the nearer of the two (auto), or keep.", "auto")
    feature_column_names: list[str] | None = option("More columns of each word, for the templates of a feature-crf.")
    segmentation: bool = option("Learn where words end, from segmented text. It implies --split_characters.", False)
    restore_documents: bool = option("Give a Hub copy of CoNLL-2003 the documents of the original files.", True)

    def __post_init__(self) -> None:
        check_tag_scheme(self.tag_scheme)
        if self.segmentation:
            if self.label_column_name or self.tag_scheme not in ("auto", "bioes") or self.split_characters is False:
                raise UserError(
                    "--segmentation gives characters its own tags. Leave out --label_column_name, --tag_scheme and "
                    "--split_characters."
                )
            self.split_characters = True
        if self.split_characters and self.feature_column_names:
            raise UserError("--feature_column_names describe words, and characters are tagged. Leave one out.")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class TaggedSplit(LoadedSplit):
    """`tags` are those that occur. For segmented text, `word_marks` says how the file shows where words end."""

    tags: set[str]
    word_marks: str | None


class TaggingReader(Reader[DataArguments]):
    """Reads `tokens`, `tags` and `document_id`. Every split of a run gets the training split's tag scheme."""

    arguments_class = DataArguments
    benchmarks = BENCHMARKS
    features = FEATURES
    columns = ExampleColumns(inputs=["tokens"], labels=["tags"])
    digest_columns = ("tokens", "tags")
    hub_source = "{id}"

    @classmethod
    def load_file(cls, path: str | os.PathLike[str], **options: Any) -> Dataset:
        """Read one file, even if none of its words has a tag."""
        reader = cls.for_file(options)
        return reader.checked(reader._read_in_scheme, Origin.of_file("test", path), reader.arguments.tag_scheme).data

    def read(self, origin: Origin) -> TaggedSplit:
        if not (split := self._read_in_scheme(origin, self.arguments.tag_scheme)).tags:
            raise UserError(f"{origin.name} has no labelled word. Check --label_column_name.")
        return split

    def read_scored(self, origin: Origin, training: Any) -> TaggedSplit | None:
        scheme, keep = scheme_of(training.tags), self.arguments.tag_scheme == "keep"
        split = self._read_in_scheme(origin, scheme if scheme and not keep else self.arguments.tag_scheme)
        if not split.tags:
            logger.warning("%s has no labelled word, so it is not used as the %s split.", origin.name, origin.split)
            return None
        if scheme_of(split.tags) == scheme or split.tags == {OUTSIDE}:
            return split
        if keep and scheme:
            return self._read_in_scheme(origin, scheme)
        raise UserError(
            f"{origin.name} has span tags such as {min(split.tags)!r}, but the training data in {training.name} has "
            "none. Check that the tags are in the same column of both."
        )

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """A split may also be a sub-folder with its name, as brat's collections are."""
        if (origin := super().find_in_folder(folder, split, benchmark)) or benchmark:
            return origin
        return split_folder(folder, split)

    def describe(self, finder: SplitFinder, whole: LoadedSplit) -> dict[str, Any]:
        """A benchmark's language and Hub id are not recorded: model cards look them up by its name."""
        about = super().describe(finder, whole)
        return {key: about[key] for key in ("name", "credit", "licence")} if finder.benchmark else about

    def finish(self, splits: Splits, whole: Any) -> Splits:
        if whole.word_marks:
            splits.description["segmentation"] = whole.word_marks
        return replace(splits, tags=whole.tags)

    def _read_in_scheme(self, origin: Origin, tag_scheme: str) -> TaggedSplit:
        arguments, repairs, word_marks = self.arguments, Repairs(self.arguments.list_repairs), None
        if arguments.segmentation:
            word_marks, corpus = self._read_segmented(origin)
        else:
            read = partial(self._layers, origin.benchmark) if self._has_layers(origin) else self._sentences
            if files := tagged_files(origin.path):
                unit, of_file = "line", partial(Origin.of_file, origin.split)
                sentences = read_files(files, lambda file: read(of_file(file), repairs)[0])
            else:
                sentences, unit = read(origin, repairs)
            sentences = _reported(sentences, repairs)
            if tag_scheme == "bioes":
                sentences = map(_with_closed_spans, sentences)
            corpus = build_corpus(sentences, origin.source, tag_scheme, unit)
            if origin.is_from_hub and arguments.restore_documents:
                corpus = with_known_documents(corpus)
            if arguments.split_characters and not has_raw_text(corpus):
                corpus = split_into_characters(corpus, origin.source)
        tags = set(chain.from_iterable(iter_column(corpus, "tags"))) - {UNKNOWN_TAG}
        return TaggedSplit(corpus, origin.name, repairs.record(), tags=tags, word_marks=word_marks)

    def _sentences(self, origin: Origin, repairs: Repairs) -> tuple[Iterator[Sentence], str]:
        """Stream the sentences of one file or data set. Also return what their numbers count, such as "line"."""
        arguments, columns = self.arguments, self._columns(origin)
        table = self.open(origin, columns.hints(arguments.encoding))

        def of_spans(records: Records) -> Iterator[Sentence]:
            options = arguments.span_options()._replace(label_column=columns.tags)
            texts = with_splitting(read_spans(records, table, options, repairs), arguments, table, repairs)
            return chain.from_iterable(starmap(tagged_sentences, texts))

        has_words = origin.path is None and "tokens" in table.columns and "entities" not in table.columns
        return read_sentences(table, columns, None if has_words else of_spans, repairs), table.unit

    def _has_layers(self, origin: Origin) -> bool:
        """Whether several columns of tags are read: those that the user names, or all of a nested benchmark's."""
        if (named := self.arguments.label_column_name) is not None:
            return len(column_names(named)) > 1
        return is_file_list(origin.path) or bool(origin.benchmark and origin.benchmark.has_layers)

    def _layers(self, benchmark: Benchmark | None, origin: Origin, repairs: Repairs) -> tuple[Iterator[Sentence], str]:
        """Do as `_sentences` does. The tags mark the outermost entities, and the column `raw` keeps them all."""
        arguments = self.arguments
        if arguments.feature_column_names:
            raise UserError("--feature_column_names cannot be read with layers of tags. Name one --label_column_name.")
        hints = replace(self._columns(origin).hints(arguments.encoding), keep_layers=True, is_benchmark=bool(benchmark))
        texts = AnnotatedTable(table := self.open(origin, hints), arguments.span_options(), repairs)
        splitting = arguments.fit(Splitting(), ())
        sentences = (  # a document's text is that of its rows, joined
            replace(sentence, document=texts.documents.get(annotated.number))
            for annotated in texts
            for sentence in tagged_sentences(annotated._replace(text=f"{annotated.text}\n"), splitting)
        )
        return sentences, table.unit

    def _read_segmented(self, origin: Origin) -> tuple[str, Dataset]:
        column = self.arguments.text_column_name
        if origin.path is None:
            word_marks, sentences = "lists of words", segmented_lists(self.open(origin), column)
        else:
            word_marks, sentences = read_segmented(origin.path, self.arguments.encoding, column)
        logger.info("%s: words are read from %s.", origin.source, word_marks)
        return word_marks, build_corpus(sentences, origin.source, "bioes", "row" if origin.path is None else "line")

    def _columns(self, origin: Origin) -> Columns:
        """A benchmark's copy on the Hub has its own names for the columns, and may have integer tags."""
        features = list(map(str, self.arguments.feature_column_names or ()))
        columns = Columns(self.arguments.text_column_name, self.arguments.label_column_name, features)
        if not (origin.is_from_hub and (benchmark := origin.benchmark)):
            return columns
        if columns.tags in (None, benchmark.label_column):
            columns = replace(columns, tags=benchmark.label_column, tag_names=benchmark.labels)
        return replace(columns, features=[benchmark.hub_columns.get(name, name) for name in features])


def _reported(sentences: Iterable[Sentence], repairs: Repairs) -> Iterator[Sentence]:
    yield from sentences
    repairs.report()


def _with_closed_spans(sentence: Sentence) -> Sentence:
    """Write a raw text's tags in BIOES. Its spans say where they end, which partly labelled BIO does not."""
    return sentence if sentence.raw is None else replace(sentence, tags=whole_spans_in("bioes", sentence.tags))
