"""From a recipe's data keys to the splits of a run on parallel text."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import LIMITS, SourceArguments
from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.data.finder import Found, SplitFinder
from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.locations import SPLIT_NAMES, canonical_split, data_folder, find_file
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits, digest_of
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.table import dataset_table
from hf_reprlearn.options import option
from hf_reprlearn.tasks.translation.aligned import files_of_prefix, read_two_files
from hf_reprlearn.tasks.translation.benchmarks import BENCHMARKS, ParallelBenchmark
from hf_reprlearn.tasks.translation.languages import Languages
from hf_reprlearn.tasks.translation.pairs import open_pairs, store_pairs, two_columns
from hf_reprlearn.tasks.translation.tables import table_pairs

logger = logging.getLogger(__name__)

_MOST_HELD_OUT = 3000  # a WMT dev set; each is translated at every validation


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
    def benchmark(self) -> ParallelBenchmark | None:
        named = (each for name, each in BENCHMARKS.items() if self.dataset_name in (name, each.hub_id))
        return next(named, None)

    @property
    def languages(self) -> Languages:
        if self.benchmark is None:
            return Languages(self.source_lang, self.target_lang)
        source = self.source_lang or ("de" if self.target_lang == "en" else "en")
        return Languages(source, self.target_lang or ("de" if source == "en" else "en"))


def load_parallel_splits(
    arguments: ParallelData, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN
) -> Splits:
    """Training drops pairs with an empty side. The scored splits keep every line."""
    loader = _Loader(arguments, datasets)
    found = {"train": loader.require("train")}
    found |= {split: each for split in ("validation", "test") if (each := loader.own(split) or loader.published(split))}
    if held_out := "validation" not in found:
        (whole, about), size = found["train"], len(found["train"].dataset)
        fraction = min(arguments.validation_fraction, _MOST_HELD_OUT / size)
        parts = hold_out(whole, fraction, seed, about["source"], seen)
        train, validation = (_pairs(part) for part in parts)
        rest = store_pairs(train, about["source"])
        found["train"] = Found(rest.dataset, about | rest.about)
        found["validation"] = store_pairs(validation, about["source"], limit=arguments.max_eval_samples)
    found["validation"].about["held_out"] = held_out
    return Splits(
        train=found["train"].dataset,
        validation=found["validation"].dataset,
        test=found["test"].dataset if "test" in found else None,
        tags=set(),
        sources={split: each.about["source"] for split, each in found.items()},
        description=loader.describe(found["train"].about["source"])
        | {split: found[split].about for split in LIMITS if split in found},
        digest=digest_of(found["train"].dataset, ["source", "target"]),
    )


def load_parallel_split(arguments: ParallelData, split: str, dataset: Dataset | None = None) -> Dataset:
    """Load one split, for evaluation. Nothing is held out, and the other splits need not exist."""
    split = canonical_split(split)
    return _Loader(arguments, {split: dataset}).require(split).dataset


def _pairs(dataset: Dataset) -> Iterable[tuple[str, str]]:
    return ((row["source"], row["target"]) for row in iter_rows(dataset))


class _Loader(SplitFinder[ParallelData]):
    def __init__(self, arguments: ParallelData, given: Mapping[str, Dataset | None]) -> None:
        super().__init__(arguments, given)
        self.languages = arguments.languages
        self.benchmark = None if self.replaced else arguments.benchmark
        source, target = self.languages
        self.other = str(target if source == "en" else source)  # the language that is not English
        if benchmark := self.benchmark:
            self.hub_id = benchmark.hub_id
            if "en" not in self.languages or self.other not in benchmark.sizes:
                raise UserError(
                    f"{benchmark.name} has no {'-'.join(map(str, self.languages))}. It pairs en with "
                    f"{', '.join(benchmark.sizes)}, in either direction. Set --source_lang and --target_lang."
                )

    def require(self, split: str, folder_advice: str = "") -> Found:
        return super().require(split, f"For a benchmark's own files, add --dataset_name {' or '.join(BENCHMARKS)}.")

    def published(self, split: str) -> Found | None:
        found = super().published(split)
        size = self.benchmark.sizes[self.other] if self.benchmark and split == "train" else 0
        if found and len(found.dataset) < 0.98 * size:  # copies differ in what they have cleaned away
            logger.warning("Training has only %d pairs, where the published set has %d.", len(found.dataset), size)
            found.about["sample_of"] = size
        return found

    def describe(self, training_source: str) -> dict[str, Any]:
        languages = {"language": list(self.languages)} if all(self.languages) else {}
        if not (benchmark := self.benchmark):
            return super().describe(training_source) | languages
        name = f"{benchmark.name} {'-'.join(map(str, self.languages))}"
        return {
            "name": name,
            "credit": benchmark.credit,
            "licence": benchmark.licence,
            "hub_id": self.hub_id,
        } | languages

    def hub_options(self) -> tuple[str | None, str | None, bool]:
        """Pairs are copied to the disk as they arrive, so the data set is always streamed."""
        config, revision, _ = super().hub_options()
        if benchmark := self.benchmark:
            if self.other not in benchmark.hub_languages:
                raise UserError(f"{benchmark.hub_id} has no {self.other}. Pass --data_dir with the original files.")
            config = config or (benchmark.hub_config and benchmark.hub_config.format(x=self.other))
        return config, revision, True

    def of_dataset(self, dataset: Dataset, source: str, split: str) -> Found:
        pairs = table_pairs(dataset_table(dataset, source), self.languages, self.arguments.text_column_names)
        return self._store(pairs, source, split)

    def of_file(self, path: str | Path, split: str) -> Found:
        source, pairs = open_pairs(path, self.languages, self.arguments.text_column_names, self.arguments.encoding)
        return self._store(pairs, source, split, of_files=True)

    def in_folder(self, folder: str, split: str) -> Found | None:
        root = data_folder(folder, split)
        if self.benchmark:
            return self._original(root, split, self.benchmark)
        for prefix in (str(root / name) for name in SPLIT_NAMES[split]):
            if any(files_of_prefix(prefix, self.languages)):
                return self.of_file(prefix, split)
        try:
            path = find_file(folder, split, None)
        except UserError as error:
            raise UserError(f"{error} For two languages' files, give --source_lang and --target_lang.") from error
        return self.of_file(path, split) if path else None

    def _original(self, root: Path, split: str, benchmark: ParallelBenchmark) -> Found:
        """The files may also lie one folder down, as WMT's archives unpack."""
        folders = [root, *sorted(path for path in root.iterdir() if path.is_dir())]
        choices = [[prefix.format(x=self.other) for prefix in choice] for choice in benchmark.prefixes[split]]
        for choice in choices:
            corpora = {}
            for prefix in choice:
                for folder in reversed(folders):
                    source, target = files_of_prefix(str(folder / prefix), self.languages)
                    if source and target:
                        corpora[prefix] = source, target
            if corpora:
                pairs = chain.from_iterable(read_two_files(*two, self.arguments.encoding) for two in corpora.values())
                names = [file.name for file in corpora[choice[0]]] if len(choice) == 1 else corpora
                return self._store(pairs, " + ".join(names), split, of_files=True)
        wanted = " and ".join(f"{choices[-1][0]}.{language}" for language in self.languages)
        raise UserError(
            f"--data_dir {root} lacks the {split} files of {benchmark.name}, such as {wanted}. If it holds data of "
            "your own, add --dataset_name null."
        )

    def _store(self, pairs: Iterable[tuple[str, str]], source: str, split: str, of_files: bool = False) -> Found:
        """Files are read to their end even under a limit, since only there does it show that two are uneven."""
        pairs = iter(pairs)
        found = store_pairs(pairs, source, split == "train", getattr(self.arguments, LIMITS[split]))
        if of_files:
            for _ in pairs:
                pass
        return found
