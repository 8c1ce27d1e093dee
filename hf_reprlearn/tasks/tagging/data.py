"""The data keys of tagging, and its reader."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin, SplitFinder
from hf_reprlearn.data.locations import SPLIT_NAMES
from hf_reprlearn.data.reader import LoadedSplit, Reader
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.offsets import UNITS
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import SpanOptions, read_spans
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.formats.table import Records
from hf_reprlearn.options import option
from hf_reprlearn.tasks.tagging.benchmarks import BENCHMARKS
from hf_reprlearn.tasks.tagging.corpus import FEATURES, build_corpus, check_tag_scheme
from hf_reprlearn.tasks.tagging.folders import is_tagged_folder, read_folder
from hf_reprlearn.tasks.tagging.known_documents import with_known_documents
from hf_reprlearn.tasks.tagging.raw_text import fitted, has_raw_text, sentences_of_file, whole_spans_in
from hf_reprlearn.tasks.tagging.records import Columns, read_sentences
from hf_reprlearn.tasks.tagging.segmented import read_segmented, segmented_lists, split_into_characters
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of
from hf_reprlearn.text.sentences import SPLIT_RULES, check_split_rule
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.words import CHARACTER_PATTERN, SPACE_PATTERN

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class DataArguments(SourceArguments):
    """Where the data comes from and how to read it. Each field is a recipe key and a flag."""

    dataset_name: str | None = option(f"A benchmark ({', '.join(BENCHMARKS)}) or the id of a Hub data set.")
    text_column_name: str | None = option("The column of words: its name, or in a CoNLL file its number from 1.")
    label_column_name: str | None = option("The column of tags: its name, or in a CoNLL file its number from 1.")
    tag_scheme: str = option("Rewrite span tags as bio or bioes, as the nearer of the two (auto), or keep.", "auto")
    feature_column_names: list[str] | None = option("More columns of each word, for the templates of a feature-crf.")
    split_characters: bool | None = option("Tag each character, as in Chinese. Position digits are dropped.")
    segmentation: bool = option("Learn where words end, from segmented text. It implies --split_characters.", False)
    split_at_spaces: bool | None = option("Texts with spans are tokenised already: split them only at spaces.")
    split_into: str | None = option(
        f"What the model splits raw text into: {', '.join(SPLIT_RULES)}. By default sentences, unless spans cross them."
    )
    offset_unit: str | None = option(
        f"What the offsets of spans count: {', '.join(UNITS)}. By default as the format does."
    )
    inclusive_ends: bool | None = option("A span's end is its last character or word, and not the next one.")
    skip_empty: bool = option("Leave out texts without a span, as not yet annotated.", False)
    list_repairs: bool = option("Name each span or text of an export that is mended or left out.", False)
    restore_documents: bool = option("Give a Hub copy of CoNLL-2003 the documents of the original files.", True)

    def __post_init__(self) -> None:
        check_tag_scheme(self.tag_scheme)
        check_split_rule(self.split_into)
        if self.offset_unit is not None and self.offset_unit not in UNITS:
            hint = suggestion(str(self.offset_unit).lower(), UNITS)
            raise UserError(f"--offset_unit {self.offset_unit} is not one of {', '.join(UNITS)}.{hint}")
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

    @property
    def is_tokenised(self) -> bool:
        """Whether the words of texts with spans are given, by their spaces."""
        return bool(self.split_at_spaces and not self.split_characters)

    def fit(self, splitting: Splitting, texts: Iterable[AnnotatedText]) -> Splitting:
        """Apply these keys to a way of splitting, and adapt it to annotated texts as `fitted` does."""
        if self.split_into is not None:
            splitting = splitting._replace(split_into=self.split_into)
        if self.split_characters:
            splitting = splitting._replace(pattern=CHARACTER_PATTERN)
        if self.is_tokenised:
            return Splitting(SPACE_PATTERN, split_into=self.split_into or "none")
        return fitted(splitting, texts, keeps_rule=self.split_into is not None)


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
        folders = (Path(folder, name).expanduser() for name in SPLIT_NAMES[split])
        return next((Origin.of_file(split, path) for path in folders if path.is_dir()), None)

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
            if is_tagged_folder(origin.path):
                unit, of_file = "line", partial(Origin.of_file, origin.split)
                sentences = read_folder(origin.path, lambda file: self._sentences(of_file(file), repairs)[0])
            else:
                sentences, unit = self._sentences(origin, repairs)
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
            counting = arguments.offset_unit, arguments.inclusive_ends
            options = SpanOptions(columns.words, columns.tags, *counting, arguments.skip_empty)
            texts = read_spans(records, table, options, repairs)
            return sentences_of_file(texts, partial(arguments.fit, Splitting()), table, repairs)

        has_words = origin.path is None and "tokens" in table.columns and "entities" not in table.columns
        return read_sentences(table, columns, None if has_words else of_spans), table.unit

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


def _with_closed_spans(sentence: Sentence) -> Sentence:
    """Write a raw text's tags in BIOES. Its spans say where they end, which partly labelled BIO does not."""
    return sentence if sentence.raw is None else replace(sentence, tags=whole_spans_in("bioes", sentence.tags))
