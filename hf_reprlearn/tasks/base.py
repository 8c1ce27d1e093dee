"""The base class of tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from datasets import Dataset
from transformers import PreTrainedConfig, PreTrainedModel, TrainingArguments

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.options import field_types
from hf_reprlearn.tasks.calibration import NO_PROBABILITIES, Fit
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.tasks.training_setup import TrainingSetup
from hf_reprlearn.text.cuts import NO_CUTS, WordCuts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.words import WORD_PATTERN, count_words

SplitsT = TypeVar("SplitsT", bound=Splits)

TEXT_KEYS = ("tokenizer_name", "max_seq_length", "max_vocab_size", "word_vectors", "contextual_model", "streaming")
"""The general recipe keys that a task refuses if it reads no text."""


class Vocabulary(NamedTuple):
    """How the tokenizer of a new model is learnt.

    Args:
        word_pattern: The regular expression that finds the words of raw text.
        subwords: To learn subwords instead of words, the `style` of `train_subword_tokenizer`.
        fills_positions: Whether a tokenizer of subwords gets a window of all the model's positions.
    """

    word_pattern: str = WORD_PATTERN
    subwords: str | None = None
    fills_positions: bool = True


class Suite(NamedTuple):
    """A set of benchmarks that `--task_name` chooses from, and whose scores a sweep averages.

    Args:
        name: Such as "GLUE".
        scores: The official scores of each benchmark.
        benchmark_named: Returns a benchmark's key in `scores` for any of its spellings, or None.
    """

    name: str
    scores: Mapping[str, Sequence[str]]
    benchmark_named: Callable[[str], str | None]


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[SplitsT]):
    """A kind of prediction: how its data is read, how a model is trained on it, and how the model is scored.

    A new task sets `name`, `auto_class`, `reader_class` and `pipeline_class`, defines `training_setup` and `score`,
    and is decorated with `register_task`. Everything else has a default.

    A run calls `load_splits`, learns a tokenizer from `texts`, builds a model with `new_model`, and trains it as
    `training_setup` says. It then calls `score` on the validation and test splits. `evaluate` calls `load_split`
    and `score`.

    Args:
        arguments: An instance of `arguments_class`.

    Attributes:
        name: The value of `--task`, and of `task` in the model classes and their configs.
        auto_class: The Auto class that builds and loads the task's models.
        arguments_class: A dataclass whose fields are the task's recipe keys and flags. By default the reader's.
        reader_class: The `Reader` subclass that loads the task's data. It is built from `arguments`.
        pipeline_class: The `TaskPipeline` subclass that predicts with the task's models.
        card_class: The `TaskCard` subclass that writes the task's parts of a model card.
        training_class: The dataclass whose fields are the recipe keys of the `Trainer`.
        class_name_endings: Suffixes such as "ForTokenClassification", which identify stock models for this task.
        refused_keys: General recipe keys that this task refuses, each with the reason that follows it in the message.
        unused_keys: Config fields of the head that this task has no use for.
        list_key: For a task made of other tasks, the key that lists them. A recipe that has it need not name the task.
        suite: The benchmarks whose scores a sweep averages.
        reads_text: Whether the inputs are texts. Otherwise the tokenizer is None.
        input_kind: What the inputs are if not texts: "numbers" or "images", as in the models' configs.
        needs_words: Whether a stock tokenizer has to be wrapped in a `WordTokenizer`, which marks the words.
        grows_labels: Whether a saved head may gain the labels that are new in the data.
        min_validation_examples: The default of the recipe key of this name. It can be lower for a task that validates
            on a loss, which is less noisy than an accuracy on few examples.
    """

    name: ClassVar[str]
    auto_class: ClassVar[Any]
    arguments_class: ClassVar[type] = SourceArguments
    reader_class: ClassVar[Any] = None
    pipeline_class: ClassVar[Any] = None
    card_class: ClassVar[Any] = TaskCard
    training_class: ClassVar[type] = TrainingArguments
    class_name_endings: ClassVar[tuple[str, ...]] = ()
    refused_keys: ClassVar[Mapping[str, str]] = {}
    unused_keys: ClassVar[set[str]] = set()
    list_key: ClassVar[str | None] = None
    suite: ClassVar[Suite | None] = None
    reads_text: ClassVar[bool] = True
    input_kind: ClassVar[str] = "numbers"
    needs_words: ClassVar[bool] = True
    grows_labels: ClassVar[bool] = True
    min_validation_examples: ClassVar[int] = 50

    arguments: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.arguments_class is SourceArguments and cls.reader_class is not None:
            cls.arguments_class = cls.reader_class.arguments_class

    # The recipe

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Give this task's defaults for general recipe keys, such as `greater_is_better`.

        Args:
            values: The keys that the recipe and the flags set. They win over the defaults.

        Returns:
            The default of each key.
        """
        return {}

    def keys_from_config(self, config: PreTrainedConfig) -> dict[str, Any]:
        """Return the final values of recipe keys that the model's config records, for the saved `recipe.yaml`."""
        field = getattr(getattr(config, "model_class", None), "settings_field", None)
        keys = field_types(self.arguments_class)
        return {key: value for key, value in getattr(config, field or "", {}).items() if key in keys}

    # The data

    def for_model(self, saved: PreTrainedConfig) -> Self:
        """Return the task that reads the data of a run which starts from this saved model."""
        return self

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> SplitsT:
        """Read and check the data of a training run.

        Args:
            seed: Chooses the examples that are held out, if there is no validation split.
            datasets: The splits that the caller passed in memory, by name.
            seen: The examples that the starting model was trained on. None of them is held out.

        Returns:
            The training, validation and test splits.
        """
        return self.reader_class(self.arguments).load_splits(seed, datasets, seen)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        """Read and check the split on which `evaluate` scores a trained model.

        Args:
            split: The split's name, such as "test".
            model: The model. Its config has whatever `config_settings` saved about how to read the data.
            dataset: The data, if the caller passed it in memory.

        Returns:
            The examples, for `score`.
        """
        return self.reader_class(self.arguments).load_split(split, dataset)

    @property
    def default_split(self) -> str:
        """The split that `evaluate` scores when the user names none: "test", unless a benchmark withholds it."""
        benchmark = self.reader_class and self.reader_class(self.arguments).named_benchmark()
        return "validation" if benchmark and benchmark.reports_dev else "test"

    def adapt_splits(self, splits: SplitsT, saved: PreTrainedConfig, grow: bool) -> SplitsT:
        """Check or convert the data for the saved model that a run starts from."""
        return splits

    # The tokenizer

    @property
    def vocabulary(self) -> Vocabulary:
        """How a new tokenizer is learnt."""
        return Vocabulary()

    def texts(self, dataset: Dataset) -> Iterable[Any]:
        """Give the texts from which a new tokenizer's vocabulary is learnt.

        Args:
            dataset: A split.

        Returns:
            The texts, each a string or a list of words. By default, the column `tokens`, or else `text`.
        """
        return iter_column(dataset, "tokens" if "tokens" in dataset.column_names else "text")

    def word_counts(self, dataset: Dataset) -> Mapping[str, int]:
        """Count the words that a vocabulary is learnt from."""
        return count_words(self.texts(dataset), self.vocabulary.word_pattern)

    def word_cuts(self, dataset: Dataset, splitting: Splitting) -> WordCuts:
        """Return where the words of `word_counts` are cut further, for a tokenizer that has this `splitting` so far.

        The vocabulary is learnt from the parts, and the tokenizer saves the cuts.
        """
        return NO_CUTS

    # The model

    @classmethod
    def model_class(cls, models: Mapping[type, Any]) -> Any:
        """Pick the class that this task trains from an architecture's classes, or return None."""
        found = models.get(cls.auto_class)
        return found if found and found.task == cls.name else None

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        """Return whether a stock model is trained under transformers' own head, unless the recipe names one of ours."""
        return False

    @classmethod
    def check_runnable(cls, config: PreTrainedConfig, source: str) -> None:
        """Raise a `UserError` if this task cannot predict with a model, although its head is of the right kind."""

    def labels(self, splits: SplitsT) -> list[str]:
        """Name the outputs of a new head, for the config's `id2label`.

        Args:
            splits: The run's data.

        Returns:
            By default the sorted `splits.tags`, or transformers' placeholder labels if there are none.
        """
        return sorted(splits.tags) or ["LABEL_0", "LABEL_1"]

    def config_settings(self, splits: SplitsT) -> dict[str, Any]:
        """Give the config fields that follow from the task's recipe keys and data. They are saved with the model.

        Args:
            splits: The run's data.

        Returns:
            The value of each field.
        """
        return {}

    def new_model(self, model_class: Any, tokenizer: Any, splits: SplitsT, settings: dict[str, Any]) -> PreTrainedModel:
        """Build an untrained model.

        Args:
            model_class: The `<Encoder>For<Task>` class.
            tokenizer: The run's tokenizer, which gives the vocabulary size and the special ids.
            splits: The run's data, which gives the labels.
            settings: The other fields of the config.

        Returns:
            The model.
        """
        config_class = model_class.config_class
        settings = config_class.tokenizer_settings(tokenizer) | settings
        return model_class(config_class.with_settings(id2label=dict(enumerate(self.labels(splits))), **settings))

    def sized_for(self, model: Any, tokenizer: Any, splits: SplitsT) -> Any:
        """Return the model, new or saved, with any weights that exist only for features of the training data."""
        return model

    # Training and scoring

    def metric_names(self, splits: SplitsT) -> list[str]:
        """Name the validation scores that `metric_for_best_model` may choose. The first is the default.

        Unless a score has a well-known name such as "f1", `defaults` or the recipe must set `greater_is_better`.

        Args:
            splits: The run's data.

        Returns:
            The names. With `FromScorer` validation, they are keys of the dictionary that its `score` returns.
        """
        return ["loss"]

    @abstractmethod
    def training_setup(self, splits: SplitsT, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        """Prepare the training examples, their collator and the validation of a run.

        If the run has no validation data, `splits.validation` holds training examples, and the trainer discards the
        setup's `validation` and `calibrate`. So base no other decision on `splits.validation`.

        Args:
            splits: The data from `load_splits`.
            tokenizer: The run's tokenizer. Settings that are recorded in it here are saved with it.
            model: The model to train. Settings that are recorded in its config here are saved too.
            seed: The run's seed, for any random choices.

        Returns:
            What the trainer needs to know about the task.
        """

    def calibrate(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset | None) -> Fit:
        """Fit a calibration, so that the model's probabilities match how often it is right. The model is not changed.

        Args:
            model: The trained model.
            tokenizer: Its tokenizer.
            dataset: The examples to fit on, or None if there are none.

        Returns:
            The fit. By default it says that the task has no probabilities to calibrate.
        """
        return NO_PROBABILITIES

    @abstractmethod
    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset) -> dict[str, Any]:
        """Score a model on a split. Predict with the same code as the pipeline, so that the scores are what users get.

        Args:
            model: The trained model.
            tokenizer: Its tokenizer.
            dataset: The examples, with the columns of the reader's `features`.

        Returns:
            The scores by name, as values that can be written as JSON. `evaluate` returns them, and a run records
                them in `results.json`.
        """
