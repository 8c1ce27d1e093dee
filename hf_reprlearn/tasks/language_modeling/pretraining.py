"""The base of the tasks that learn from unlabelled text by predicting its words."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from datasets import Dataset
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_rows, sorted_by
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.contextual import CONTEXTUAL_KEYS
from hf_reprlearn.nn.vocabulary import VocabularySoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.vocabulary_loss import smoothed_loss
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.base import Task, Vocabulary
from hf_reprlearn.tasks.language_modeling.carried_state import CarriedState
from hf_reprlearn.tasks.language_modeling.data import (
    DocumentData,
    DocumentReader,
)
from hf_reprlearn.tasks.text_runner import TEXT_SETTINGS, evaluating
from hf_reprlearn.tasks.training_setup import (
    Batch,
    Collator,
    FromScorer,
    TrainingSetup,
)
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN, SPACE_PATTERN

_LINE_KEYS = ("split_sentences", "join_lines")
LOGITS_AT_ONCE = 2**25
_MOST_TOKENS_AT_ONCE = 4096
_EXAMPLES_TO_COUNT = 50_000
_REFUSED = {
    "head": "is for labelled data; pretraining predicts words",
    "word_vectors": "starts a task's model; pretraining learns its own",
    "contextual_model": "is for a task's model",
}


@dataclass(kw_only=True)
class PretrainingArguments(DocumentData):
    """The data keys, and how the text is cut into examples."""

    block_size: int | None = option("The tokens in one example. By default as the model was trained, or 128.")
    is_split_into_words: bool = option("For a new vocabulary of words: the text is tokenised already.", False)
    unigram_bias: bool = option("Start a new model's softmax at the frequencies of the training tokens.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, block_size=1)


class Pretraining(Task[Splits]):
    """Data has the columns `text` and `document_id`. A subclass cuts it into `examples`, and has their `collator`."""

    arguments_class: ClassVar[type] = PretrainingArguments
    reader_class = DocumentReader
    needs_words = False
    refused_keys = _REFUSED
    unused_keys = CONTEXTUAL_KEYS
    min_validation_examples = 0
    model_type: ClassVar[str]

    arguments: PretrainingArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        vocabulary = {
            "lowercase": False,
            "normalize_digits": False,
            "normalize_typography": False,
            "min_count": 2,
            "max_vocab_size": 30_000,
        }
        return vocabulary | {"model_type": cls.model_type}

    @abstractmethod
    def examples(
        self, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, seed: int
    ) -> Dataset:
        """Cut a split into the rows that the collator takes, each with its `length` in tokens."""

    @abstractmethod
    def collator(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, scoring: bool) -> Collator:
        """Return what batches the examples. For `scoring` it gives the same batches every time."""

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(SPACE_PATTERN if self.arguments.is_split_into_words else LOCAL_WORD_PATTERN)

    def setting(self, name: str, config: PreTrainedConfig, usual: Any = None) -> Any:
        """Return an argument if it was given, and otherwise its value in the model's training."""
        given = getattr(self.arguments, name)
        return (getattr(config, TEXT_SETTINGS, None) or {}).get(name, usual) if given is None else given

    def block_size(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> int:
        window = tokenizer.model_max_length
        usual = 128 if isinstance(config, ReprlearnConfig) else min(window, 1024)
        if (size := self.arguments.block_size or min(self.setting("block_size", config, usual), window)) > window:
            is_fixed = getattr(config.get_text_config(), "max_position_embeddings", size) < size
            wider = "for a new model raise --num_learned_positions" if is_fixed else "raise --max_seq_length"
            raise UserError(f"--block_size {size} is more than the model's window of {window}. Lower it, or {wider}.")
        return size

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        arguments = replace(self.arguments, **{name: self.setting(name, model.config) for name in _LINE_KEYS})
        return DocumentReader(arguments).load_split(split, dataset)

    def record_settings(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        """Save in the config how the text is cut, so that `evaluate` cuts it likewise."""
        line_settings = {name: bool(getattr(self.arguments, name)) for name in _LINE_KEYS}
        setattr(model.config, TEXT_SETTINGS, self.settings(tokenizer, model.config) | line_settings)

    def settings(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> dict[str, Any]:
        """Return the settings by which text is cut into examples."""
        return {"block_size": self.block_size(tokenizer, config)}

    def training_setup(
        self, splits: Splits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        self.record_settings(model, tokenizer)
        config = model.config
        validation = sorted_by(self.examples(splits.validation, tokenizer, config, seed), "length")
        examples = self.examples(splits.train, tokenizer, config, seed)
        self._record_unigram_loss(splits, examples, tokenizer, config)

        def scores(rows: Dataset) -> dict[str, float]:
            found = self.score_examples(model, tokenizer, rows)
            return {name: value for name, value in found.items() if isinstance(value, float)}

        return TrainingSetup(
            examples=examples,
            collator=self.collator(tokenizer, config, False),
            validation=FromScorer(validation, scores),
            loss=None if isinstance(config, ReprlearnConfig) else stock_loss,
            initialize=partial(self.set_unigram_bias, model, tokenizer, examples),
        )

    def _record_unigram_loss(
        self, splits: Splits, examples: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig
    ) -> None:
        """Add a baseline to the splits' description: the loss of predicting each token by its training frequency."""
        counts = self._label_counts(examples, tokenizer, config) + 1  # Laplace's smoothing
        for split in ("validation", "test"):
            if (dataset := getattr(splits, split)) is not None:
                asked = self._label_counts(self.examples(dataset, tokenizer, config, 0), tokenizer, config)
                loss = -(asked * np.log(counts / counts.sum())).sum() / max(asked.sum(), 1)
                splits.description[split]["unigram_loss"] = float(loss)

    def set_unigram_bias(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, examples: Dataset) -> None:
        """With `unigram_bias`, start the softmax's bias at the tokens' log frequencies (Meister et al. 2023)."""
        if not self.arguments.unigram_bias:
            return
        biases = [
            each.bias for each in model.modules() if isinstance(each, VocabularySoftmax) and each.bias is not None
        ]
        if not biases:
            raise UserError("This model's softmax has no bias. Pass --unigram_bias false.")
        some = examples.select(range(0, len(examples), math.ceil(len(examples) / _EXAMPLES_TO_COUNT)))
        counts = self._label_counts(some, tokenizer, model.config) + 1
        for bias in biases:
            bias.data.copy_(torch.from_numpy(np.log(counts / counts.sum())))

    def _label_counts(
        self, examples: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig
    ) -> NDArray[np.int64]:
        counts = np.zeros(len(tokenizer), np.int64)
        for batch in map(self.collator(tokenizer, config, True), in_groups(iter_rows(examples), 200)):
            counts += np.bincount(batch["labels"][batch["labels"] != IGNORE_INDEX], minlength=len(counts))
        return counts

    def metric_names(self, splits: Splits) -> list[str]:
        return ["perplexity", "loss"]

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        return self.score_examples(model, tokenizer, self.examples(dataset, tokenizer, model.config, 0))

    def scoring_groups(self, examples: Dataset, model: PreTrainedModel, most: int) -> Iterable[list[Any]]:
        """Return the rows of each batch for scoring. A batch has at most `most` rows."""
        return in_groups(iter_rows(sorted_by(examples, "length")), most)

    def score_examples(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, examples: Dataset
    ) -> dict[str, Any]:
        """The `loss` is the cross-entropy for each predicted token in nats, and the `perplexity` its exponential."""
        config, carried, totals = model.config, CarriedState(), torch.zeros(5, dtype=torch.float64)
        size = self.block_size(tokenizer, config)
        most = max(min(LOGITS_AT_ONCE // len(tokenizer), _MOST_TOKENS_AT_ONCE) // size, 1)
        with evaluating(model):
            for batch in map(self.collator(tokenizer, config, True), self.scoring_groups(examples, model, most)):
                totals += _batch_totals(model, batch, carried, tokenizer.unk_token_id)
        loss, tokens, unknown, right, pairs = totals.tolist()
        if not tokens:
            raise UserError("The text is too short to score: it has no token to predict. Give more of it.")
        scores = {"perplexity": perplexity(loss / tokens), "loss": loss / tokens, "tokens": int(tokens)}
        scores |= {"unknown_share": unknown / tokens} if getattr(tokenizer, "is_word_level", False) else {}
        return scores | ({"next_sentence_accuracy": right / pairs} if pairs else {}) | {"block_size": size}


def perplexity(loss: float) -> float:
    """Return the exponential of a loss in nats per token. It stays finite even if training has diverged."""
    return math.exp(min(loss, 700))


def _batch_totals(model: PreTrainedModel, batch: Batch, carried: CarriedState, unknown_id: int | None) -> Tensor:
    """Return a batch's loss, labels, unknown-word labels, correct next-sentence guesses and sentence pairs, summed."""
    places = batch.pop("places", None)
    batch = {name: values.to(model.device) for name, values in batch.items()}
    is_random, labels = batch.pop("is_random_next", None), batch["labels"]
    if isinstance(model.config, ReprlearnConfig):
        state = {} if places is None else {"cache": carried.before(places), "use_cache": True}
        outputs = model(**batch, **state, output_logits=False, num_items_in_batch=1)
        loss = outputs.loss
        if places is not None:
            carried.after(places, outputs.cache)
    else:
        outputs = model(**{name: values for name, values in batch.items() if "labels" not in name})
        loss = stock_loss(outputs, labels, 1)
    totals = [loss, (labels != IGNORE_INDEX).sum(), (labels == (-1 if unknown_id is None else unknown_id)).sum(), 0, 0]
    if is_random is not None:
        totals[3:] = (outputs.seq_relationship_logits.argmax(1) == is_random).sum(), (is_random != IGNORE_INDEX).sum()
    return torch.tensor([float(total) for total in totals], dtype=torch.float64)


def stock_loss(outputs: Any, labels: Tensor, num_items_in_batch: Tensor | int | None = None) -> Tensor:
    """Divide the loss by the labels of the optimizer step. Many stock models divide by those of the batch."""
    known = labels != IGNORE_INDEX
    count = int(known.sum()) if num_items_in_batch is None else num_items_in_batch
    logits, labels = (
        (outputs.logits.flatten(0, 1), labels.flatten()) if known.all() else (outputs.logits[known], labels[known])
    )
    return smoothed_loss(logits, labels) / (count or 1)
