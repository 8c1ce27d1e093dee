"""What the tasks share that learn from unlabelled text by predicting its words."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from datasets import Dataset
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_column, iter_rows, sorted_by
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HEAD_KEYS, ReprlearnConfig
from hf_reprlearn.modeling.contextual import CONTEXTUAL_KEYS
from hf_reprlearn.nn.vocabulary import VocabularySoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.vocabulary_loss import smoothed_loss
from hf_reprlearn.options import option, refuse_keys, require_at_least
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.language_modeling.carried_state import CarriedState
from hf_reprlearn.tasks.language_modeling.data import DocumentData, load_document_split, load_document_splits
from hf_reprlearn.tasks.numeric.inputs import in_groups
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN, SPACE_PATTERN, count_words

SAVED_AS = "text_settings"
"""The config field in which a recipe leaves how it cut and masked its text."""

Batch = dict[str, Any]
Collator = Callable[[Sequence[Mapping[str, Any]]], Batch]

_OF_LINES = ("split_sentences", "join_lines")
_LOGITS_AT_ONCE = 2**25
_MOST_TOKENS_AT_ONCE = 4096
_EXAMPLES_TO_COUNT = 50_000
_REFUSED = {
    "head": "is for labelled data; pretraining predicts words",
    "word_vectors": "starts a task's model; pretraining learns its own",
    "contextual_model": "is for a task's model",
}


@dataclass(kw_only=True)
class PretrainingArguments(DocumentData):
    """Beside the data: how it is cut."""

    block_size: int | None = option("The tokens in one example. By default as the model was trained, or 128.")
    is_split_into_words: bool = option("For a new vocabulary of words: the text is tokenised already.", False)
    unigram_bias: bool = option("Start a new model's softmax at the frequencies of the training tokens.", False)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, block_size=1)


class Pretraining(Task[Splits]):
    """Data has the columns `text` and `document_id`. A subclass cuts it into `examples`, and has their `collator`."""

    arguments_class: ClassVar[type] = PretrainingArguments
    needs_words = False
    scores_itself = True
    unused_keys = HEAD_KEYS | CONTEXTUAL_KEYS
    model_type: ClassVar[str]

    arguments: PretrainingArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        refuse_keys(values, _REFUSED)
        vocabulary = {"lowercase": False, "normalize_digits": False, "min_count": 2, "max_vocab_size": 30_000}
        return vocabulary | {"model_type": cls.model_type, "label_names": ["labels"]}

    @classmethod
    def model_class(cls, models: Mapping[type, Any]) -> Any:
        found = models.get(cls.auto_class)
        return found if getattr(found, "task", None) == cls.name else None

    @abstractmethod
    def collator(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, scoring: bool) -> Collator:
        """Return what batches the examples. For `scoring` it gives the same batches every time."""

    @property
    def word_pattern(self) -> str:
        return SPACE_PATTERN if self.arguments.is_split_into_words else LOCAL_WORD_PATTERN

    def setting(self, name: str, config: PreTrainedConfig, usual: Any = None) -> Any:
        """Return an argument if it was given, and otherwise its value in the model's training."""
        given = getattr(self.arguments, name)
        return (getattr(config, SAVED_AS, None) or {}).get(name, usual) if given is None else given

    def block_size(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> int:
        window = tokenizer.model_max_length
        usual = 128 if isinstance(config, ReprlearnConfig) else min(window, 1024)
        if (size := self.arguments.block_size or min(self.setting("block_size", config, usual), window)) > window:
            is_fixed = getattr(config.get_text_config(), "max_position_embeddings", size) < size
            wider = "for a new model raise --num_learned_positions" if is_fixed else "raise --max_seq_length"
            raise UserError(f"--block_size {size} is more than the model's window of {window}. Lower it, or {wider}.")
        return size

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        return load_document_splits(self.arguments, seed, datasets, seen)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        arguments = replace(self.arguments, **{name: self.setting(name, model.config) for name in _OF_LINES})
        return load_document_split(arguments, split, dataset)

    def word_counts(self, dataset: Dataset) -> Mapping[str, int]:
        return count_words(iter_column(dataset, "text"), self.word_pattern)

    def prepare(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        of_lines = {name: bool(getattr(self.arguments, name)) for name in _OF_LINES}
        setattr(model.config, SAVED_AS, self.settings(tokenizer, model.config) | of_lines)

    def settings(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> dict[str, Any]:
        """Return what shapes the examples."""
        return {"block_size": self.block_size(tokenizer, config)}

    def training_examples(
        self, splits: Splits, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, seed: int
    ) -> Dataset:
        """Also record the loss of the model that knows only how often each token is predicted in training."""
        examples = self.examples(splits.train, tokenizer, config, seed)
        counts = self._label_counts(examples, tokenizer, config) + 1  # Laplace's smoothing
        for split in ("validation", "test"):
            if (dataset := getattr(splits, split)) is not None:
                asked = self._label_counts(self.examples(dataset, tokenizer, config, 0), tokenizer, config)
                loss = -(asked * np.log(counts / counts.sum())).sum() / max(asked.sum(), 1)
                splits.description[split]["unigram_loss"] = float(loss)
        return examples

    def start_new_model(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, examples: Dataset) -> None:
        """With the frequencies in the bias, the layers are spared learning them first (Meister et al. 2023)."""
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

    def trainer_parts(self, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> dict[str, Any]:
        def own_scores(examples: Dataset) -> dict[str, float]:
            scores = self.score_examples(model, tokenizer, examples)
            return {name: value for name, value in scores.items() if isinstance(value, float)}

        parts = {"data_collator": self.collator(tokenizer, model.config, False), "own_scores": own_scores}
        return parts if isinstance(model.config, ReprlearnConfig) else parts | {"compute_loss_func": stock_loss}

    def metric_names(self, splits: Splits) -> list[str]:
        return ["perplexity"]

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        return self.score_examples(model, tokenizer, self.examples(dataset, tokenizer, model.config, 0))

    def scoring_groups(self, examples: Dataset, config: PreTrainedConfig, most: int) -> Iterable[list[Any]]:
        """Return the rows of each batch, at `most` so many."""
        return in_groups(iter_rows(sorted_by(examples, "length")), most)

    def score_examples(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, examples: Dataset
    ) -> dict[str, Any]:
        """The `loss` is the cross-entropy for each predicted token in nats, and the `perplexity` its exponential."""
        config, carried, totals = model.config, CarriedState(), torch.zeros(5, dtype=torch.float64)
        size = self.block_size(tokenizer, config)
        most = max(min(_LOGITS_AT_ONCE // len(tokenizer), _MOST_TOKENS_AT_ONCE) // size, 1)
        with evaluating(model):
            for batch in map(self.collator(tokenizer, config, True), self.scoring_groups(examples, config, most)):
                totals += _batch_totals(model, batch, carried, tokenizer.unk_token_id)
        loss, tokens, unknown, right, pairs = totals.tolist()
        if not tokens:
            raise UserError("The text is too short to score: it has no token to predict. Give more of it.")
        scores = {"perplexity": math.exp(min(loss / tokens, 700)), "loss": loss / tokens, "tokens": int(tokens)}
        scores |= {"unknown_share": unknown / tokens} if getattr(tokenizer, "is_word_level", False) else {}
        return scores | ({"next_sentence_accuracy": right / pairs} if pairs else {}) | {"block_size": size}


def _batch_totals(model: PreTrainedModel, batch: Batch, carried: CarriedState, unknown_id: int | None) -> Tensor:
    """Sum the loss, the labels, those that are unknown words, and the right and all guesses of a next sentence."""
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
    """Many stock models take the mean of each batch, which is wrong when gradients are accumulated."""
    known = labels != IGNORE_INDEX
    count = int(known.sum()) if num_items_in_batch is None else num_items_in_batch
    logits, labels = (
        (outputs.logits.flatten(0, 1), labels.flatten()) if known.all() else (outputs.logits[known], labels[known])
    )
    return smoothed_loss(logits, labels) / (count or 1)
