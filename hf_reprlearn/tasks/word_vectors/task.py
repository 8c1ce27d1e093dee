"""Word vectors: learnt from unlabelled text, and scored on tests of similarity and analogy."""

import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from datasets import Dataset, IterableDataset
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.locations import load_hub_splits
from hf_reprlearn.data.running_text import RunningText, files_in, text_of_files, text_of_rows
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.word_vectors import analogy_scores, similarity_scores
from hf_reprlearn.modeling.word_vectors import TASK
from hf_reprlearn.ops.vectors.subsampling import keep_probabilities
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.base import Task, Vocabulary
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import (
    TrainingSetup,
)
from hf_reprlearn.tasks.word_vectors.cooccurrences import RandomPairs, count_cooccurrences
from hf_reprlearn.tasks.word_vectors.sources import is_vector_file, load_vectors
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.tasks.word_vectors.token_rows import TokenRows, VectorsCollator
from hf_reprlearn.tasks.word_vectors.word_tests import Analogies, Similarities, read_word_test
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN, SPACE_PATTERN
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

_NO_VALIDATION = "word vectors are scored only when training has ended"
_NOT_USED = {
    **dict.fromkeys(["eval_steps", "early_stopping_patience", "metric_for_best_model"], _NO_VALIDATION),
    **dict.fromkeys(["head_learning_rate", "freeze_encoder"], "word vectors have no head"),
    "word_vectors": "it starts an encoder. To train a model of vectors further, name it with --model_name_or_path",
    "tokenizer_name": "the vocabulary is learnt from the text",
}
_SPAN_TAG = re.compile(r"[BI]-[A-Z]{2,}")
_TORCH_ONLY = ("optim", "weight_decay", "max_grad_norm", "gradient_accumulation_steps", "adam_", "bf16", "fp16")


@dataclass(kw_only=True)
class VectorArguments:
    """The text, the tests, and which path trains."""

    train_file: str | None = option("Plain or gzipped text, or a folder of such files.")
    data_dir: str | None = option("Another name for such a folder.")
    dataset_name: str | None = option("A Hub data set, or a folder of CSV or JSON lines, whose train split is read.")
    dataset_config_name: str | None = option("The Hub data set's configuration.")
    dataset_revision: str | None = option("The Hub data set's branch, tag or commit.")
    text_column_name: str | None = option("The data set's column of text, if it is not `text`.")
    validation_file: str | None = option("A similarity or analogy file, or a folder of them, for choosing settings.")
    test_file: str | None = option("A similarity or analogy file, or a folder of them.")
    encoding: str | None = option("The files' encoding, if it is not UTF-8.")
    join_lines: bool = option("The text is hard-wrapped: a window stops at an empty line, not at every line.", False)
    is_split_into_words: bool = option("The text is tokenised already, so split it only at spaces.", False)
    max_train_samples: int | None = option("Use only the first so many lines, or paragraphs with join_lines.")
    streaming: bool = option("Read a Hub data set without downloading it first. Files are always streamed.", False)
    cpu_kernels: bool | None = option("Use the fast CPU kernels, as one process does by default, instead of torch.")
    num_threads: int | None = option("The kernels' threads. By default torch's. With 1 a run is repeatable.")
    max_test_words: int = option("Tests know only so many of the most frequent words.", 300_000)

    def __post_init__(self) -> None:
        require_at_least(self, max_train_samples=1, num_threads=1, max_test_words=1)
        given = [key for key in ("train_file", "data_dir", "dataset_name") if getattr(self, key)]
        if len(given) > 1:
            raise UserError(f"--{given[0]} and --{given[1]} are both given. Leave one out.")


class WordTests(NamedTuple):
    """Tests by their file's name. The scores of a folder are kept under those names."""

    source: str
    tests: dict[str, Similarities | Analogies]
    is_folder: bool


@register_task()
class WordVectorsTask(Task[Splits]):
    """The training split is a `RunningText`, and the others are `WordTests`."""

    name = TASK
    auto_class = AutoModel
    arguments_class = VectorArguments
    refused_keys = {key: f"cannot be used here: {reason}" for key, reason in _NOT_USED.items()}

    arguments: VectorArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The kernels take a step for every word and torch one for a batch, so each path has its own rate and batch."""
        if values.get("eval_strategy", "no") != "no":
            raise UserError(f"--eval_strategy cannot be used here: {_NO_VALIDATION}.")
        shared = {"model_type": "skipgram", "min_count": 5, "normalize_digits": False, "eval_strategy": "no"}
        shared |= {"train_sampling_strategy": "random", "max_grad_norm": 0}
        if not _uses_kernels(values.get("cpu_kernels")):
            return shared | {"learning_rate": 0.02, "adam_epsilon": 1e-6, "per_device_train_batch_size": 32}
        for key in values:
            if key.startswith(_TORCH_ONLY):
                raise UserError(f"--{key} has no effect on the CPU kernels. Leave it out, or add --cpu_kernels false.")
        kind = values.get("model_type", shared["model_type"]).removeprefix("reprlearn-")
        rate, optimizer = (0.2, "adagrad") if kind == "glove" else (0.05, "sgd")
        return shared | {
            "learning_rate": rate,
            "optim": optimizer,
            "per_device_train_batch_size": 1024,
            "use_cpu": True,
        }

    @staticmethod
    def read_vectors(source: str, max_words: int | None, **hub_options: Any) -> WordVectors:
        """Load the vectors that a recipe of any task names with `word_vectors`: a file, or a model's."""
        if not is_vector_file(source):
            return load_vectors(source, **hub_options)
        try:
            return load_vectors(source, max_words=max_words)
        except UserError as error:
            if "--encoding" not in str(error):
                raise
            advice = "These are flags of `reprlearn convert`, whose output can be used here."
            raise UserError(f"{error} {advice}") from error

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        tests = {
            split: self.load_split(split, None, datasets.get(split))
            for split in ("validation", "test")
            if getattr(self.arguments, f"{split}_file") or datasets.get(split) is not None
        }
        source, blocks, origin = self._text(datasets.get("train"))
        pattern, limit = self.vocabulary.word_pattern, self.arguments.max_train_samples
        text = RunningText(blocks, pattern, self.arguments.join_lines, limit)
        if not text.num_words:
            raise UserError(f"{source} has no words. Name a file or a folder of text.")
        if sum(count for word, count in text.counts.items() if _SPAN_TAG.fullmatch(word)) > 0.02 * text.num_words:
            raise UserError(f"{source} is full of tags such as B-PER, which would be learnt as words. Give plain text.")
        description: dict[str, Any] = {"name": source, **origin}
        description["train"] = {"source": source, "sentences": text.num_sentences, "words": text.num_words}
        description |= {split: {"source": found.source} for split, found in tests.items()}
        sources = {split: description[split]["source"] for split in ("train", *tests)}
        validation, test = tests.get("validation"), tests.get("test")
        return Splits(
            train=text,
            validation=validation,
            test=test,
            tags=set(),
            sources=sources,
            description=description,
            digest=text.digest,
        )

    def _text(self, dataset: Dataset | None) -> tuple[str, Any, dict[str, str]]:
        """Return the text's name, its blocks, and its Hub id if it has one."""
        arguments, source, origin = self.arguments, "the train Dataset", dict[str, str]()
        if path := arguments.train_file or arguments.data_dir:
            return Path(path).resolve().name, text_of_files(files_in(path), arguments.encoding), origin
        if dataset is None and (name := arguments.dataset_name):
            found = load_hub_splits(
                name, arguments.dataset_config_name, arguments.dataset_revision, arguments.streaming
            )
            source, origin = (Path(name).resolve().name, {}) if Path(name).exists() else (name, {"hub_id": name})
            dataset = found.get("train")
        if not isinstance(dataset, Dataset | IterableDataset):
            raise UserError("There is no training text. Pass --train_file, a file or a folder, or a datasets.Dataset.")
        return source, text_of_rows(dataset, arguments.text_column_name, source), origin

    def load_split(self, split: str, model: PreTrainedModel | None, dataset: Dataset | None = None) -> WordTests:
        path = getattr(self.arguments, f"{split}_file")
        if dataset is not None or not path:
            raise UserError(f"Word vectors are scored on similarity or analogy files. Name one with --{split}_file.")
        folder = Path(path).expanduser()
        names = {file: file.relative_to(folder if folder.is_dir() else file.parent) for file in files_in(path)}
        tests = {name.as_posix(): read_word_test(file, self.arguments.encoding) for file, name in names.items()}
        return WordTests(folder.resolve().name, tests, folder.is_dir())

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(SPACE_PATTERN if self.arguments.is_split_into_words else LOCAL_WORD_PATTERN)

    def word_counts(self, dataset: RunningText) -> Mapping[str, int]:
        return dataset.counts

    def labels(self, splits: Splits) -> list[str]:
        return []

    def new_model(
        self, model_class: Any, tokenizer: WordTokenizer, splits: Splits, settings: dict[str, Any]
    ) -> PreTrainedModel:
        counts = splits.train.id_counts(_id_finder(tokenizer), len(tokenizer))
        if (counts > 0).sum() < 2:
            raise UserError(
                f"{splits.sources['train']} has fewer than two words that are frequent enough to learn. Give more "
                "text, or lower --min_count."
            )
        return model_class.for_tokenizer(tokenizer, counts, **settings)

    def _examples(
        self, dataset: RunningText, tokenizer: WordTokenizer, config: PreTrainedConfig, seed: int
    ) -> TokenRows:
        id_of, boundary = _id_finder(tokenizer), tokenizer.sep_token_id
        records = dataset.encode(id_of, boundary)
        if not any(_has_neighbours(block["input_ids"], boundary) for block in records.blocks(1 << 16, 1)):
            raise UserError(
                "No line of the text has two known words, so no word has a context. If it has a word on each line, "
                "pass --join_lines."
            )
        counts = dataset.id_counts(id_of, len(tokenizer))
        keep = keep_probabilities(torch.from_numpy(counts), config.subsample).numpy()
        if (kept := counts @ keep / counts.sum()) < 0.2:
            logger.warning(
                "The text has so few distinct words that subsampling drops %.0f%% of it. Consider --subsample 0.",
                100 * (1 - kept),
            )
        if hasattr(config, "random_pairs"):  # GloVe learns from counts of pairs
            if config.subsample:
                records = dataset.encode(id_of, boundary, keep, seed)
            extra = RandomPairs(round(config.random_pairs * counts.sum()), np.sqrt(counts * keep))
            records = count_cooccurrences(records, len(tokenizer), boundary, config.window, seed, extra)
            if not len(records):
                raise UserError("Subsampling left no two words together. Give more text, or pass --subsample 0.")
        return TokenRows(records, tokenizer.model_max_length)

    def training_setup(
        self, splits: Splits, tokenizer: WordTokenizer, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        update = None
        if _uses_kernels(self.arguments.cpu_kernels):
            from hf_reprlearn.tasks.word_vectors.kernels import KernelStep  # numba is slow to import

            update = KernelStep(model.float(), self.arguments.num_threads or torch.get_num_threads())
        return TrainingSetup(
            examples=self._examples(splits.train, tokenizer, model.config, seed),
            collator=VectorsCollator(tokenizer.pad_token_id),
            validation=None,
            update=update,
            data_size=splits.description["train"]["sentences"],
        )

    def metric_names(self, splits: Splits) -> list[str]:
        return []

    def score(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: WordTests) -> dict[str, Any]:
        vectors, limit = WordVectors(model, tokenizer), self.arguments.max_test_words
        words, units, scores = vectors.words[:limit], vectors.units(limit), {}
        for name, test in dataset.tests.items():
            if isinstance(test, Similarities):
                scores[name] = similarity_scores(words, units, test.pairs, test.scores)
            else:
                scores[name] = analogy_scores(words, units, test.questions, test.sections)
            if scores[name]["coverage"] < 0.5:
                logger.warning("The vocabulary covers only %.1f%% of %s.", 100 * scores[name]["coverage"], name)
        return scores if dataset.is_folder else next(iter(scores.values()))


def _uses_kernels(wanted: bool | None) -> bool:
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    if wanted and not alone:
        raise UserError("The CPU kernels run in one process, on threads. Leave --cpu_kernels out, or launch only one.")
    return alone if wanted is None else wanted


def _id_finder(tokenizer: WordTokenizer) -> Callable[[str], int]:
    """Return the function that gives a word's id, or -1."""
    backend, special = tokenizer.backend_tokenizer, {None, *tokenizer.all_special_ids}
    return lambda word: -1 if (index := backend.token_to_id(tokenizer.listed_as(word))) in special else index


def _has_neighbours(ids: Any, boundary: int) -> bool:
    return bool(((ids[1:] != boundary) & (ids[:-1] != boundary)).any())
