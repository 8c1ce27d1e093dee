"""Word vectors: learnt from unlabelled text, and scored on tests of similarity and analogy."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.running_text import RunningText
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.formats.vectors.word_tests import Similarities
from hf_reprlearn.metrics.word_vectors import analogy_scores, similarity_scores
from hf_reprlearn.modeling.word_vectors import TASK
from hf_reprlearn.ops.vectors.subsampling import keep_probabilities
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.base import Task, Vocabulary
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import (
    TrainingSetup,
)
from hf_reprlearn.tasks.word_vectors.card import VectorsCard
from hf_reprlearn.tasks.word_vectors.cooccurrences import RandomPairs, count_cooccurrences
from hf_reprlearn.tasks.word_vectors.data import VectorData, VectorReader, WordTests
from hf_reprlearn.tasks.word_vectors.pipeline import WordVectorsPipeline
from hf_reprlearn.tasks.word_vectors.sources import load_vectors
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.tasks.word_vectors.token_rows import TokenRows, VectorsCollator
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

_NO_VALIDATION = "word vectors are scored only when training has ended"
_NOT_USED = {
    **dict.fromkeys(["eval_steps", "early_stopping_patience", "metric_for_best_model"], _NO_VALIDATION),
    **dict.fromkeys(["head_learning_rate", "freeze_encoder"], "word vectors have no head"),
    "embedding_learning_rate": "the vectors are all that is trained. Use --learning_rate",
    "word_vectors": "it starts an encoder. To train a model of vectors further, name it with --model_name_or_path",
    "tokenizer_name": "the vocabulary is learnt from the text",
}
_TORCH_ONLY = ("optim", "weight_decay", "max_grad_norm", "gradient_accumulation_steps", "adam_", "bf16", "fp16")


@dataclass(kw_only=True)
class VectorArguments(VectorData):
    """The data keys, and whether the CPU kernels or torch train the vectors."""

    cpu_kernels: bool | None = option("Use the fast CPU kernels, as one process does by default, instead of torch.")
    num_threads: int | None = option("The kernels' threads. By default torch's. With 1 a run is repeatable.")
    max_test_words: int = option("Tests know only so many of the most frequent words.", 300_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, num_threads=1, max_test_words=1)


@register_task()
class WordVectorsTask(Task[Splits]):
    """The training split is a `RunningText`, and the others are `WordTests`."""

    name = TASK
    auto_class = AutoModel
    arguments_class = VectorArguments
    reader_class = VectorReader
    pipeline_class = WordVectorsPipeline
    card_class = VectorsCard
    refused_keys = {key: f"cannot be used here: {reason}" for key, reason in _NOT_USED.items()}

    arguments: VectorArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The kernels update after every word and torch after every batch, so their rates and batch sizes differ."""
        if values.get("eval_strategy", "no") != "no":
            raise UserError(f"--eval_strategy cannot be used here: {_NO_VALIDATION}.")
        shared = {
            "model_type": "skipgram",
            "min_count": 5,
            "normalize_digits": False,
            "normalize_typography": False,
            "eval_strategy": "no",
        }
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

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.arguments.word_pattern)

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
