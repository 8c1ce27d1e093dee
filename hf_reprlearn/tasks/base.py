"""What training and evaluation ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.modeling.base import DECODER_KEYS, TEXT_HEAD_KEYS
from hf_reprlearn.text.words import WORD_PATTERN
from hf_reprlearn.tokenization import WordTokenizer

SplitsT = TypeVar("SplitsT", bound=Splits)


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[SplitsT]):
    """A kind of prediction: how its data is read and batched, and how it is scored.

    `arguments` is an instance of `arguments_class`, a dataclass whose fields are the task's recipe keys and flags.
    """

    name: ClassVar[str]
    auto_class: ClassVar[Any]
    arguments_class: ClassVar[type]
    reader_class: ClassVar[Any] = None
    pipeline_class: ClassVar[Any] = None
    card_class: ClassVar[Any] = None
    class_name_endings: ClassVar[tuple[str, ...]] = ()  # how the names of stock model classes for this task end
    needs_head: ClassVar[bool] = True  # if False, the task runs any encoder, whatever head it was saved with
    has_stock_head: ClassVar[bool] = False  # whether a Hub encoder takes its own head, unless the recipe names one
    needs_words: ClassVar[bool] = True  # whether a Hub tokenizer has to become a `WordTokenizer`
    reads_text: ClassVar[bool] = True  # or numbers, and then the tokenizer is None
    scores_itself: ClassVar[bool] = False  # whether it validates by its `own_scores`, and not from gathered logits
    validates_as_read: ClassVar[bool] = False  # whether those take the split itself, and so give no loss
    grows: ClassVar[bool] = True  # whether a saved model may gain the data's labels
    autoencodes: ClassVar[bool] = False
    generates: ClassVar[bool] = False  # whether a decoder writes its predictions
    subword_style: ClassVar[str] = "translation"  # the special tokens of a vocabulary learnt from `subword_texts`
    unused_keys: ClassVar[set[str]] = TEXT_HEAD_KEYS | DECODER_KEYS  # the config fields of other tasks' heads

    arguments: Any

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return this task's defaults for the general keys, and refuse those of a recipe's `values` that it ignores."""
        return {}

    @classmethod
    def model_class(cls, models: Mapping[type, Any]) -> Any:
        """Pick, from an architecture's class for each Auto class, the one that this task trains, or None."""
        return models.get(cls.auto_class)

    @classmethod
    def embedding_class(cls, config: PreTrainedConfig) -> Any:
        """Return the Auto class that loads as much of a model of this task as makes the vectors of texts."""
        return AutoModel

    @classmethod
    def check_runnable(cls, config: PreTrainedConfig, source: str) -> None:
        """Raise a `UserError` if this task cannot predict with a model, although its head is of the right kind."""

    @property
    def word_pattern(self) -> str:
        """The rule by which a learnt tokenizer splits raw text."""
        return WORD_PATTERN

    @property
    def default_split(self) -> str:
        """What `evaluate` scores when no split and no file is named."""
        return "test"

    def labels(self, splits: SplitsT) -> list[str]:
        """Name the outputs of a new head. A task without classes has those of any config that names none."""
        return ["LABEL_0", "LABEL_1"]

    def config_settings(self, splits: SplitsT) -> dict[str, Any]:
        """Return the config fields that follow from the task's arguments and data."""
        return {}

    def config_defaults(self) -> dict[str, Any]:
        """Return the config fields in which a new model for this task differs from its class, if it has them."""
        return {}

    def head_shape(self, config: Mapping[str, Any]) -> object:
        """Return what else, beside the labels and the keys of a head, must be equal for a saved head to be kept."""
        return None

    def settings_after(self, saved: PreTrainedConfig, splits: SplitsT, yielding: Collection[str]) -> dict[str, Any]:
        """Return `config_settings` for a run that starts from a model. `yielding` keys give way to its head's shape.

        Of a dictionary of settings, the run may name only some.
        """
        return {
            key: (getattr(saved, key, None) or {}) | value if isinstance(value, dict) else value
            for key, value in self.config_settings(splits).items()
        }

    def saved_keys(self, config: PreTrainedConfig) -> dict[str, Any]:
        """Return those of this task's keys whose values a model's config holds."""
        return {}

    def like_saved(self, splits: SplitsT, saved: PreTrainedConfig, grow: bool) -> SplitsT:
        """Return the data in the form in which a saved model's head can go on with it."""
        return splits

    def grown_settings(self, saved: PreTrainedConfig, settings: dict[str, Any]) -> dict[str, Any]:
        """Return `settings_after` for heads that keep their labels beside the data's, if those are in the settings."""
        return settings

    def take_heads(self, model: PreTrainedModel, saved: Mapping[str, Any], load: Callable[[], Any]) -> list[str]:
        """Copy the heads that fit from a saved model that does not fit as a whole, and name them."""
        return []

    def start_new_model(self, model: PreTrainedModel, tokenizer: Any, examples: Any) -> None:
        """Set those first weights of an untrained model that depend on the training examples."""

    def new_model(self, model_class: Any, tokenizer: Any, splits: SplitsT, settings: dict[str, Any]) -> PreTrainedModel:
        """Build an untrained model, with these fields in its config."""
        config_class = model_class.config_class  # not `for_tokenizer`: a task also saves settings that are no fields
        settings = config_class.tokenizer_settings(tokenizer) | settings
        return model_class(config_class(id2label=dict(enumerate(self.labels(splits))), **settings))

    def sized_for(self, model: Any, tokenizer: Any, splits: SplitsT) -> Any:
        """Return the model, new or saved, with any weights that exist only for what occurs in the training data."""
        return model

    def subword_texts(self, dataset: Dataset) -> Iterable[str] | None:
        """Return the texts that a vocabulary of subwords is learnt from, if the task has one in place of words."""
        return None

    def prepare(self, model: PreTrainedModel, tokenizer: WordTokenizer) -> None:
        """Record in a model that is about to be trained how it is to be run."""
        return

    def inspect(self, model: PreTrainedModel, splits: SplitsT) -> None:
        """Check that a model suits the data, and add any baselines to the splits' description."""
        return

    def training_examples(
        self, splits: SplitsT, tokenizer: WordTokenizer, config: PreTrainedConfig, seed: int
    ) -> Dataset:
        """Return the training split's `examples`. A task that drops some counts them in the splits' description."""
        return self.examples(splits.train, tokenizer, config, seed)

    def validation_parts(
        self, tokenizer: WordTokenizer, model: PreTrainedModel, dataset: Dataset, order: NDArray[np.int64]
    ) -> dict[str, Any]:
        """Return the `RecipeTrainer` arguments that need the validation split, whose examples come in this order."""
        return {}

    def calibrate(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset) -> None:
        """Record in a trained model's config what is chosen on the validation split, such as a threshold."""
        return

    def more_results(self, model: PreTrainedModel, tokenizer: WordTokenizer, splits: SplitsT) -> dict[str, Any]:
        """Return what else `results.json` is to say about a trained model."""
        return {}

    @abstractmethod
    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> SplitsT:
        """Read and check the data of a training run.

        Args:
            seed: Chooses the examples that are held out, if there is no validation split.
            datasets: The splits that the caller holds in memory.
            seen: What the model that the run starts from was trained on. None of that is held out.
        """

    @abstractmethod
    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        """Read and check the data on which a trained model is to be scored."""

    @abstractmethod
    def word_counts(self, dataset: Dataset) -> Mapping[str, int]:
        """Count the words that a vocabulary is learnt from."""

    @abstractmethod
    def examples(self, dataset: Dataset, tokenizer: WordTokenizer, config: PreTrainedConfig, seed: int) -> Dataset:
        """Turn a split into the rows that the collator takes, each with its `length` in tokens if that varies."""

    @abstractmethod
    def trainer_parts(self, tokenizer: WordTokenizer, model: PreTrainedModel) -> dict[str, Any]:
        """Return the `RecipeTrainer` arguments that depend on the task, such as `data_collator`."""

    @abstractmethod
    def metric_names(self, splits: SplitsT) -> list[str]:
        """Name what `compute_metrics` returns. The first chooses the best checkpoint. With none, the last is kept."""

    @abstractmethod
    def score(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset) -> dict[str, Any]:
        """Score a model on a split, predicting as the pipeline does."""
