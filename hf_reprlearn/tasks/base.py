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

    A new task sets `name`, `auto_class` and `reader_class`, defines `training_setup` and `score`, and is decorated
    with `register_task`. Everything else has a default.

    Args:
        arguments: An instance of `arguments_class`.

    Attributes:
        name: The value of `--task`, and of `task` in the model classes and their configs.
        auto_class: The Auto class that builds and loads the task's models.
        arguments_class: A dataclass whose fields are the task's recipe keys and flags. By default the reader's.
        reader_class: Reads the task's data. It is built from `arguments`.
        pipeline_class: Predicts with the task's models.
        card_class: Writes the task's parts of a model card.
        training_class: The dataclass whose fields are the recipe keys of the `Trainer`.
        class_name_endings: How the class names of stock models for this task end.
        refused_keys: General recipe keys that are an error here. Each reason completes a sentence that the key begins.
        unused_keys: Config fields of the head that this task has no use for.
        list_key: For a task made of other tasks, the key that lists them. A recipe that has it need not name the task.
        suite: The benchmarks whose scores a sweep averages.
        reads_text: Whether the inputs are texts. Otherwise the tokenizer is None.
        input_kind: What they are, if not texts. It is that of the models' configs.
        needs_words: Whether a stock tokenizer has to be wrapped in a `WordTokenizer`, which marks the words.
        grows_labels: Whether a saved head may gain the labels that are new in the data.
        min_validation_examples: The default of that key in a recipe. A loss can choose a checkpoint by fewer examples
            than a share of right answers can.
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
        """Return this task's defaults for general recipe keys. `values` are the keys that the recipe and flags set."""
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
            datasets: The splits that the caller holds in memory.
            seen: What the model that the run starts from was trained on. None of that is held out.
        """
        return self.reader_class(self.arguments).load_splits(seed, datasets, seen)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        """Read and check the split on which a trained model is to be scored."""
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
        """Return the texts of a split, each a string or a list of words. By default, the column `tokens` or `text`."""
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
        """Name the outputs of a new head: the `tags` that the reader found, or without any those of a bare config."""
        return sorted(splits.tags) or ["LABEL_0", "LABEL_1"]

    def config_settings(self, splits: SplitsT) -> dict[str, Any]:
        """Return the config fields that follow from the task's arguments and data."""
        return {}

    def new_model(self, model_class: Any, tokenizer: Any, splits: SplitsT, settings: dict[str, Any]) -> PreTrainedModel:
        """Build an untrained model whose config has these `settings`."""
        config_class = model_class.config_class
        settings = config_class.tokenizer_settings(tokenizer) | settings
        return model_class(config_class.with_settings(id2label=dict(enumerate(self.labels(splits))), **settings))

    def sized_for(self, model: Any, tokenizer: Any, splits: SplitsT) -> Any:
        """Return the model, new or saved, with any weights that exist only for features of the training data."""
        return model

    # Training and scoring

    def metric_names(self, splits: SplitsT) -> list[str]:
        """Name the validation scores that can choose the best checkpoint. The first does so by default.

        With `FromScorer` validation, these are keys of what it returns. For a score that is not well known, `defaults`
        or the recipe must set `greater_is_better`.
        """
        return ["loss"]

    @abstractmethod
    def training_setup(self, splits: SplitsT, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        """Prepare the examples and the validation of a run. This may record settings in the model and the tokenizer.

        If the run has no validation data, training examples stand in for it, and the setup's `validation` and
        `calibrate` are replaced by ones that read no data. So nothing else may be decided by `splits.validation`.
        """

    def calibrate(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset | None) -> Fit:
        """Fit what makes a model's scores match how often it is right on a split. The model stays as it is."""
        return NO_PROBABILITIES

    @abstractmethod
    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset) -> dict[str, Any]:
        """Score a model on a split, predicting as the pipeline does."""
