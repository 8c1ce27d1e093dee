"""The data keys of translation, and its reader."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import SourceArguments, limit_of
from hf_reprlearn.data.benchmark import Benchmark, named_or_by_hub_id
from hf_reprlearn.data.finder import Origin, SplitFinder
from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.locations import SPLIT_NAMES, data_folder
from hf_reprlearn.data.reader import LoadedSplit, Reader, sample_note
from hf_reprlearn.data.seen import ExampleColumns, SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.translation.aligned import files_of_prefix, read_two_files, two_files
from hf_reprlearn.runtime.translation.languages import Languages, is_language
from hf_reprlearn.tasks.translation.benchmarks import BENCHMARKS, JOINED, for_languages
from hf_reprlearn.tasks.translation.memories import memory_languages, memory_pairs
from hf_reprlearn.tasks.translation.pairs import FEATURES, open_parallel_table, store_pairs, table_pairs, two_columns

_MOST_HELD_OUT = 3000  # a WMT dev set; each is translated at every validation
_CLEANED_AWAY = 0.02  # copies of a corpus differ in the pairs that they have dropped


@dataclass(kw_only=True)
class ParallelData(SourceArguments):
    """Where the pairs come from. A file may also be the prefix of two, one for each language."""

    dataset_name: str | None = option(f"A benchmark ({', '.join(BENCHMARKS)}) or the id of a Hub data set.")
    source_lang: str | None = option(
        "The language to translate from, as files and columns name it. A benchmark's is en."
    )
    target_lang: str | None = option("The language to translate into. A benchmark's is de.")
    text_column_names: list[str] | None = option("A table's columns of source and target, by name or number: a,b.")
    validation_fraction: float = option("The share of training data held out when there is no validation data.", 0.05)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.text_column_names = two_columns(self.text_column_names)
        if self.source_lang is not None and self.source_lang == self.target_lang:
            raise UserError(f"--source_lang and --target_lang are both {self.source_lang}. Give the sides two names.")

    @property
    def benchmark(self) -> Benchmark | None:
        return named_or_by_hub_id(BENCHMARKS, self.dataset_name)

    @property
    def languages(self) -> Languages:
        if self.benchmark is None:
            return Languages(self.source_lang, self.target_lang)
        source = self.source_lang or ("de" if is_language("en", self.target_lang) else "en")
        return Languages(source, self.target_lang or ("de" if is_language("en", source) else "en"))


class ParallelReader(Reader[ParallelData]):
    """Reads `source` and `target`. Training drops pairs with an empty side. Other splits keep every line."""

    arguments_class = ParallelData
    benchmarks = BENCHMARKS
    features = FEATURES
    columns = ExampleColumns(inputs=["source"], labels=["target"])

    def read(self, origin: Origin) -> LoadedSplit:
        arguments, name, parts = self.arguments, origin.name, origin.parts
        languages, columns = arguments.languages, arguments.text_column_names
        if origin.path is not None and not parts and (files := two_files(origin.path, languages)):
            name, parts = JOINED.join(file.name for file in files), [files]
        pairs: Iterator[tuple[str, str]]
        if parts:
            pairs = chain.from_iterable(read_two_files(source, target, arguments.encoding) for source, target in parts)
        elif origin.path is None:
            pairs = table_pairs(self.open(origin), languages, columns)
        else:
            pairs = self._pairs_of_file(origin.path)
        split = store_pairs(pairs, name, origin.split == "train", limit_of(arguments, origin.split))
        if origin.path is not None:
            deque(pairs, maxlen=0)  # read past any limit, since only the end shows that two files are uneven
        if origin.benchmark and len(split.data) < (1 - _CLEANED_AWAY) * origin.benchmark.sizes.get(origin.split, 0):
            split.notes.update(sample_note(origin.benchmark, origin, len(split.data)))
        return split

    def _pairs_of_file(self, path: str) -> Iterator[tuple[str, str]]:
        """The languages that a translation memory supplies then hold for the other splits, and for the model."""
        languages, columns = self.arguments.languages, self.arguments.text_column_names
        table = open_parallel_table(path, languages, columns, self.arguments.encoding)
        if table.format != "tmx":
            return table_pairs(table, languages, columns)
        if columns:
            return memory_pairs(table, Languages(*columns))
        source, target = memory_languages(table, languages)
        self.arguments = replace(self.arguments, source_lang=source, target_lang=target)
        return memory_pairs(table, languages)

    def finder(self, datasets: Mapping[str, Any]) -> SplitFinder:
        """Pairs are copied to the disk as they arrive, so a data set on the Hub is always streamed."""
        finder = super().finder(datasets)
        finder.streaming = True
        if finder.benchmark:
            finder.benchmark = for_languages(finder.benchmark, self.arguments.languages, from_hub=not finder.folder)
        return finder

    def named_benchmark(self) -> Benchmark | None:
        return self.arguments.benchmark

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        root = data_folder(folder, split)
        if benchmark:
            return self._original_files(root, split, benchmark)
        for prefix in (str(root / name) for name in SPLIT_NAMES[split]):
            if any(files_of_prefix(prefix, self.arguments.languages)):
                return Origin.of_file(split, prefix)
        try:
            return super().find_in_folder(folder, split, None)
        except UserError as error:
            raise UserError(f"{error} For two languages' files, give --source_lang and --target_lang.") from error

    def hold_out(self, whole: LoadedSplit, seed: int, seen: SeenExamples) -> tuple[Dataset, Dataset]:
        fraction = min(self.arguments.validation_fraction, _MOST_HELD_OUT / len(whole.data))
        return hold_out(whole.data, fraction, seed, whole.name, seen, self.columns)

    def describe(self, finder: SplitFinder, whole: LoadedSplit) -> dict[str, Any]:
        languages = self.arguments.languages
        return super().describe(finder, whole) | ({"language": list(languages)} if all(languages) else {})

    def _original_files(self, root: Path, split: str, benchmark: Benchmark) -> Origin:
        """Find a benchmark's files. They may also lie one folder down, as WMT's archives unpack."""
        languages, folders = self.arguments.languages, [root, *sorted(filter(Path.is_dir, root.iterdir()))]
        for prefixes in (choice.split(JOINED) for choice in benchmark.files[split]):
            found = {}
            for prefix, folder in product(prefixes, reversed(folders)):
                if all(files := files_of_prefix(str(folder / prefix), languages)):
                    found[prefix] = files
            if found:
                name = JOINED.join([file.name for file in found[prefixes[0]] if file] if len(prefixes) == 1 else found)
                return Origin(split=split, name=name, source=name, path=root, parts=list(found.values()))
        wanted = " and ".join(f"{prefixes[0]}.{language}" for language in languages.shortened())
        raise UserError(
            f"--data_dir {root} lacks the {split} files of {benchmark.name}, such as {wanted}. If it holds data of "
            "your own, add --dataset_name null."
        )
