"""The data keys of word vectors, and their reader: running text to learn from, and tests of similarity and analogy."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from datasets import Dataset

from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.reader import LoadedSplit, Reader
from hf_reprlearn.data.running_text import RunningText, files_in, text_of_files, text_of_rows
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.word_tests import Analogies, Similarities, read_word_test
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN, SPACE_PATTERN

_SPAN_TAG = re.compile(r"[BI]-[A-Z]{2,}")


@dataclass(kw_only=True)
class VectorData:
    """Where the text and the tests come from. Each field is a recipe key and a flag."""

    train_file: str | None = option("Plain or gzipped text, a table, or a folder of such files.")
    data_dir: str | None = option("Another name for such a folder.")
    dataset_name: str | None = option("A Hub data set, or a folder of CSV or JSON lines, whose train split is read.")
    dataset_config_name: str | None = option("The Hub data set's configuration.")
    dataset_revision: str | None = option("The Hub data set's branch, tag or commit.")
    text_column_name: str | None = option("The column of text in a table or a data set, if it is not `text`.")
    validation_file: str | None = option("A similarity or analogy file, or a folder of them, for choosing settings.")
    test_file: str | None = option("A similarity or analogy file, or a folder of them.")
    encoding: str | None = option("The files' encoding, if it is not UTF-8.")
    skip_bad_rows: bool = option("Leave out the few rows of a table or a test that cannot be read.", False)
    join_lines: bool = option("The text is hard-wrapped: a window stops at an empty line, not at every line.", False)
    is_split_into_words: bool = option("The text is tokenised already, so split it only at spaces.", False)
    max_train_samples: int | None = option("Use only the first so many lines, or paragraphs with join_lines.")
    streaming: bool = option("Read a Hub data set without downloading it first. Files are always streamed.", False)

    def __post_init__(self) -> None:
        require_at_least(self, max_train_samples=1)
        given = [key for key in ("train_file", "data_dir", "dataset_name") if getattr(self, key)]
        if len(given) > 1:
            raise UserError(f"--{given[0]} and --{given[1]} are both given. Leave one out.")

    @property
    def word_pattern(self) -> str:
        """The rule by which the text is split into words."""
        return SPACE_PATTERN if self.is_split_into_words else LOCAL_WORD_PATTERN


class WordTests(NamedTuple):
    """The tests of one split, by their file's name. The scores of a folder are reported under those names."""

    source: str
    tests: dict[str, Similarities | Analogies]
    is_folder: bool


class VectorReader(Reader[Any]):
    """The training split is a `RunningText`, and the others are `WordTests`. Nothing is held out."""

    arguments_class = VectorData
    hub_source = "{id}"

    def load_splits(
        self, seed: int, datasets: Mapping[str, Any] | None = None, seen: SeenExamples = NOTHING_SEEN
    ) -> Splits:
        finder = self.finder(datasets or {})
        scored = [split for split in ("validation", "test") if finder.own(split)]
        tests = {split: self._load_tests(split, finder.given.get(split)) for split in scored}
        if (origin := finder.own("train") or finder.published("train")) is None:
            raise UserError("There is no training text. Pass --train_file, a file or a folder, or a datasets.Dataset.")
        loaded = {"train": self.checked(self._read_text, origin)} | tests
        description = finder.describe(origin.name)
        description |= {split: {"source": found.name, **found.notes} for split, found in loaded.items()}
        data = {split: found.data for split, found in loaded.items()}
        return Splits(
            train=data["train"],
            validation=data.get("validation"),
            test=data.get("test"),
            sources={split: found.name for split, found in loaded.items()},
            description=description,
            digest=data["train"].digest,
        )

    def load_split(self, split: str, dataset: Any = None) -> WordTests:
        return self._load_tests(split, dataset).data

    def _read_text(self, origin: Origin) -> LoadedSplit:
        arguments = self.arguments
        if origin.path is None:
            blocks = text_of_rows(origin.dataset, arguments.text_column_name, origin.name)
        else:
            blocks = text_of_files(files_in(origin.path), arguments.encoding, arguments.text_column_name)
        text = RunningText(blocks, arguments.word_pattern, arguments.join_lines, arguments.max_train_samples)
        if not text.num_words:
            raise UserError(f"{origin.name} has no words. Name a file or a folder of text.")
        if sum(count for word, count in text.counts.items() if _SPAN_TAG.fullmatch(word)) > 0.02 * text.num_words:
            raise UserError(
                f"{origin.name} is full of tags such as B-PER, which would be learnt as words. Give plain text."
            )
        return LoadedSplit(text, origin.name, {"sentences": text.num_sentences, "words": text.num_words})

    def _load_tests(self, split: str, dataset: Any) -> LoadedSplit:
        path = getattr(self.arguments, f"{split}_file")
        if dataset is not None or not path:
            raise UserError(f"Word vectors are scored on similarity or analogy files. Name one with --{split}_file.")
        return self.checked(self._read_tests, Origin.of_file(split, path))

    def _read_tests(self, origin: Origin) -> LoadedSplit:
        folder = Path(origin.path).expanduser()
        names = {file: file.relative_to(folder if folder.is_dir() else file.parent) for file in files_in(origin.path)}
        tests = {name.as_posix(): read_word_test(file, self.arguments.encoding) for file, name in names.items()}
        return LoadedSplit(WordTests(folder.resolve().name, tests, folder.is_dir()), folder.resolve().name)

    @classmethod
    def load_file(cls, path: str | os.PathLike[str], **options: Any) -> Dataset:
        raise UserError(
            "Word vectors learn from running text, which has no rows. To see its lines, use task='text-generation'."
        )

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """All of `--data_dir` is training text."""
        return Origin.of_file(split, folder)
