"""The base class of every config, and what is asked of any config, ours or stock."""

import copy
import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig, PreTrainedTokenizerBase
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

from hf_reprlearn.errors import UPGRADE, UserError
from hf_reprlearn.modeling.heads import (
    ATTENDING_HEADS,
    HEAD_FIELDS,
    IN_BATCH_KEYS,
    LABELLED_TEXT_FIELDS,
    TAGGER_FIELDS,
)
from hf_reprlearn.modeling.keywords import LOADING_OPTIONS, config_fields, meant_as_fields, refuse_unknown_fields
from hf_reprlearn.modeling.sentence_modules import write_modules
from hf_reprlearn.nn.classification import ACTIVATIONS, PAIR_FEATURES
from hf_reprlearn.nn.pooling import POOLINGS
from hf_reprlearn.sharing.credentials import remove_credentials
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.sharing.shim import MODEL_SHIM, LoadedThroughShim, write_shim
from hf_reprlearn.text.ngrams import NgramRule

FORMAT_VERSION = 1


def label_names(config: PreTrainedConfig) -> list[str]:
    """Name the outputs of any model's head, in order."""
    return [config.id2label[index] for index in range(config.num_labels)]


def reads_text(config: PreTrainedConfig) -> bool:
    """Return whether a model, ours or stock, takes tokens. Otherwise it takes its `input_kind`."""
    return getattr(config, "reads_text", True)


def what_it_reads(reader: Any) -> str:
    """Name the inputs of a model's config or of a task: "text", "numbers" or "images"."""
    return "text" if reads_text(reader) else reader.input_kind


def weights_of_classes(weights: Mapping[str, float] | None, labels: Sequence[str]) -> list[float] | None:
    return [weights.get(label, 1.0) for label in labels] if weights else None


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _check_choice(name: str, value: str | None, known: Collection[str]) -> None:
    if value not in (*known, None):
        raise ValueError(f"{name}={value!r} is unknown; choose from {', '.join(known)}.")


@strict
class ReprlearnConfig(LoadedThroughShim, PrivateByDefault, PreTrainedConfig):
    """The fields that every config has: those of the heads, and what training records about the data.

    A head reads only its own fields. The fields of `PreTrainedConfig`, such as `id2label`, are accepted too, and any
    other keyword is refused.

    Args:
        task: The task of the saved head, or None for a bare encoder. The model fills it in.
        head: Which of the task's heads is used. For tagging, "crf" (the default) or "softmax". For whole texts,
            "pooled", "esim", "bcn" or "joint". The default is "pooled", and for pairs the class's `pair_head`.
        classifier_dropout: Dropout on the vectors that enter the head.
        pooling: How one vector is made of a text: "max", "mean", "first", "last", "attention" or "concat".
        unit_vectors: Whether a head for whole texts scales the pooled vector to length 1 before its dense layers.
        is_pair: Whether the head reads pairs of texts.
        pair_features: How the head "pooled" combines a pair's two vectors: any of "concat", "difference", "product" and
            "max".
        classifier_hidden_sizes: The widths of the dense layers before the output of a head for whole texts.
        classifier_activation: Their activation: "relu", "tanh", "gelu" or "sigmoid". "bcn" has maxout instead.
        integration_size: The width of the BiLSTMs of "bcn". Two directions get half of it each.
        in_batch_weight: The weight of the in-batch negatives loss, in which the first text of a pair must pick its
            second text from among those of the batch.
        in_batch_scale: What the cosines are multiplied by before that loss's softmax.
        class_weights: A weight in the loss for each class, by name. A class that is not listed has 1.
        sep_token_id: The id that ends the first text of a pair.
        cls_token_id: The id that opens every text, if one does.
        text_column_names: The columns that were named in training, which are read again in any table that has them.
        label_column_name: The column of labels that was named in training.
        label_separator: The separator between several labels in one cell of that column.
        document_context: Whether the model was trained on neighbouring sentences together, and should be scored so.
        split_characters: Whether a tagger's data is read character by character.
        tags_last_token: Whether a tagger reads a word's last token instead of its first, as it must if its encoder
            reads from left to right.
        task_heads: The heads of a multi-task model. Each is a dictionary with `name`, `task`, `labels`, `weight`, and
            any config field that has another value for this head.
        format_version: The version of the saved layout.

    Attributes:
        reads_text: Whether the model takes tokens. Otherwise it has no tokenizer.
        input_kind: What messages say that it takes, if not text: "numbers" or "images".
        reads_word_ids: Whether the encoder reads the ids of words. Otherwise it reads only their characters.
        is_contextual: Whether a word's vector depends on its text, so that another model can use it as a feature.
        is_word_vectors: Whether the model is a table with one vector for each word.
        is_linear: Whether all the weights are label scores, so that there is no encoder to put another head on.
        trains_as: For a model without a loss of its own, the `model_type`s that can train its weights further.
        pair_head: The default `head` for pairs of texts.
        minimums: The lowest value of each of these fields.
        not_in_recipes: The fields that the library fills in.
    """

    task: str | None = None
    head: str | None = None
    classifier_dropout: float | int = 0.0
    pooling: str = "max"
    unit_vectors: bool = False
    is_pair: bool = False
    pair_features: list[str] | tuple[str, ...] = ("concat", "difference", "product")
    classifier_hidden_sizes: list[int] | tuple[int, ...] = ()
    classifier_activation: str = "relu"
    integration_size: int = 300
    in_batch_weight: float | int = 0.0
    in_batch_scale: float | int = 20.0
    class_weights: dict | None = None
    sep_token_id: int | None = None
    cls_token_id: int | None = None
    text_column_names: list[str] | None = None
    label_column_name: str | None = None
    label_separator: str | None = None
    document_context: bool = False
    split_characters: bool = False
    tags_last_token: bool = False
    task_heads: list[dict] | None = None
    format_version: int = FORMAT_VERSION

    keys_to_ignore_at_inference = ["emissions", "tags", "hidden_states", "attentions"]
    not_in_recipes: ClassVar[set[str]] = {"task", "task_heads", "format_version", "vocab_size", "encoder_config"}
    not_in_recipes |= LABELLED_TEXT_FIELDS | TAGGER_FIELDS
    pair_head: ClassVar[str] = "pooled"
    reads_text: ClassVar[bool] = True
    input_kind: ClassVar[str] = "numbers"
    reads_word_ids: ClassVar[bool] = True
    is_contextual: ClassVar[bool] = True
    is_word_vectors: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    trains_as: ClassVar[Any] = None
    minimums: ClassVar[dict[str, float]] = {}
    models: ClassVar[dict[type, Any]] = {}  # the model class of each Auto class; `register` fills it
    auto_classes: ClassVar[dict[str, type]] = {}  # those of them that a saved `auto_map` names

    def __post_init__(self, **kwargs: Any) -> None:
        remove_credentials(kwargs)
        # What a saved config holds beside its fields is kept: the settings of its task, and its user's own notes.
        if self.transformers_version is None and kwargs.keys().isdisjoint(("model_type", "_name_or_path")):
            self.check_fields(kwargs)
        self._refuse_stock(kwargs.get("model_type"))
        super().__post_init__(**kwargs)
        remove_credentials(self.__dict__)
        if self.id2label is not None and self.label2id is None:
            self.label2id: dict[str, int] | None = {label: index for index, label in self.id2label.items()}

    @classmethod
    def _refuse_stock(cls, model_type: str | None) -> None:
        """Refuse the saved config of a stock architecture, whose weights would all be left out."""
        if model_type in CONFIG_MAPPING_NAMES:
            raise UserError(
                f"This is a stock {model_type} model, which {cls.__name__} does not describe. Put one of our heads on "
                "it with `from_encoder_pretrained` of a Composite class. If we have the same architecture, "
                "`reprlearn convert MODEL --model_type TYPE` turns it into ours."
            )

    @classmethod
    def with_settings(cls, **settings: Any) -> Self:
        """Build a config, and save with it the settings that are no fields. The constructor refuses those."""
        fields = config_fields(cls)
        config = cls(**{name: value for name, value in settings.items() if name in fields})
        config.update({name: value for name, value in settings.items() if name not in fields})
        return config

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """Refuse a newer format before any of its fields is read, and check the fields that `kwargs` replace."""
        cls._refuse_stock(config_dict.get("model_type"))  # before a field of another type is complained of
        keywords = [name for name in kwargs if name not in (*config_dict, *LOADING_OPTIONS, "return_unused_kwargs")]
        # Models, tokenizers and pipelines pass their own keywords this way too, the last two through `AutoConfig`.
        is_shared = "name_or_path" in kwargs or kwargs.get("return_unused_kwargs")
        cls.check_fields(meant_as_fields(cls, keywords) if is_shared else keywords)
        if (version := config_dict.get("format_version", FORMAT_VERSION)) not in range(1, FORMAT_VERSION + 1):
            raise UserError(
                f"This model was saved in format {version}, and this release reads up to format {FORMAT_VERSION}. "
                f"{UPGRADE}."
            )
        for key in kwargs.keys() & cls.settings_fields():  # a keyword may name only some of a head's settings
            config_dict = config_dict | {key: (config_dict.get(key) or {}) | (kwargs.pop(key) or {})}
        built = super().from_dict(config_dict, **kwargs)
        (built[0] if isinstance(built, tuple) else built).validate()
        return built

    def to_dict(self) -> dict[str, Any]:
        """Return what is saved and printed, which never holds a credential."""
        settings = super().to_dict()
        remove_credentials(settings)
        return settings

    def to_diff_dict(self) -> dict[str, Any]:
        """Return what `config.json` holds. The `unread_fields` are left out while they are at their defaults."""
        unread = self.unread_fields()
        defaults = {field.name: field.default for field in dataclasses.fields(self) if field.name in unread}
        defaults |= dict.fromkeys(self.settings_fields())
        saved = super().to_diff_dict()
        return {key: saved[key] for key in saved if key not in defaults or _listed(defaults[key]) != saved[key]}

    def unread_fields(self) -> set[str]:
        """Name the fields of other heads, and those of any part of the encoder that is turned off."""
        of_bcn = set() if self.head == "bcn" else {"integration_size"}
        return (HEAD_FIELDS - getattr(self.model_class, "head_fields", set())) | of_bcn

    @property
    def model_class(self) -> Any:
        """The registered class with this config's head, or None if there is none."""
        of_task = (model for model in self.models.values() if self.task and model.task == self.task)
        saved = (model for model in self.models.values() if model.__name__ in (self.architectures or ()))
        return next(of_task, None) or next(saved, None)

    @classmethod
    def settings_fields(cls) -> set[str]:
        """Name the dictionaries in which this architecture's heads save settings of their own."""
        return {model.settings_field for model in cls.models.values() if model.settings_field}

    def adjustable_keys(self, values: Mapping[str, Any], flags: Collection[str]) -> set[str]:
        """Name the encoder's keys, beside dropouts, that a recipe can change in a trained model.

        Args:
            values: The config fields that the recipe sets.
            flags: The keys that the user set by a flag.
        """
        return set()

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """Save the config, with the shim that its `auto_map` names."""
        saved = copy.copy(self)
        if self.auto_classes:
            saved.auto_map = {name: f"{MODEL_SHIM}.{cls.__name__}" for name, cls in self.auto_classes.items()}
            write_shim(save_directory, MODEL_SHIM, self.auto_classes.values())
            if self.architectures == [self.auto_classes["AutoModel"].__name__]:
                saved.task = type(self).task  # an encoder shares its config with the model that holds it
        if saved.task is not None and self.head == "pooled":
            pooling = self.pooling if "pooling" in self.recipe_keys() else None
            write_modules(save_directory, pooling, self.hidden_size, getattr(self, "bidirectional", False))
        super(ReprlearnConfig, saved).save_pretrained(save_directory, *args, **kwargs)

    @classmethod
    def check_fields(cls, keywords: Collection[str]) -> None:
        """Refuse a keyword that is no field, as the constructor does."""
        refuse_unknown_fields(cls, keywords)

    def check_flags(self, flags: Collection[str]) -> None:
        """Refuse a field that the user set, if the chosen head ignores it."""
        for key in (key for key in ATTENDING_HEADS.get(self.head or "", ()) if key in flags):
            raise UserError(f"The head {self.head} does that as its paper does, so leave --{key} out.")
        if self.head != "bcn" and "integration_size" in flags:
            raise UserError("--integration_size is for the head bcn. Add --head bcn, or leave it out.")

    def check_choices(self, **choices: Collection[str]) -> None:
        """Raise unless each of these fields is None or one of its choices."""
        for name, known in choices.items():
            _check_choice(name, getattr(self, name), known)

    def check_minimums(self, **minimums: float) -> None:
        """Raise unless each of these fields is None or reaches its minimum."""
        for name, minimum in minimums.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise ValueError(f"{name}={value} is too small; give {minimum} or more.")

    def validate_minimums(self) -> None:
        self.check_minimums(**self.minimums | dict.fromkeys(IN_BATCH_KEYS, 0))

    def validate_head(self) -> None:
        self.check_choices(pooling=POOLINGS, classifier_activation=ACTIVATIONS)
        for feature in self.pair_features or [""]:
            _check_choice("pair_features", feature, PAIR_FEATURES)
        if self.integration_size < 2 or self.integration_size % 2:
            raise ValueError(f"integration_size={self.integration_size} needs an even width of 2 or more, such as 300.")
        if min(self.classifier_hidden_sizes, default=1) < 1:
            raise ValueError(
                f"classifier_hidden_sizes={self.classifier_hidden_sizes} needs widths of 1 or more, or []."
            )

    def validate_probabilities(self) -> None:
        for name, value in vars(self).items():
            if name.endswith("dropout") and not isinstance(value, bool) and not 0 <= value <= 1:
                raise ValueError(f"{name}={value} is not a probability; give a number from 0 to 1.")

    @classmethod
    def for_tokenizer(
        cls, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str] | None = None, **kwargs: Any
    ) -> Self:
        """Build a config with the vocabulary size and the special token ids of a tokenizer.

        Args:
            tokenizer: The tokenizer that will feed the model.
            labels: The tags or classes of the head, in the order of their ids.
            **kwargs: Other config fields. They override those that come from the tokenizer.

        Returns:
            The config.

        Examples:
            >>> tokenizer = hf_reprlearn.WordTokenizer.train(["Ada visited Lisbon."])
            >>> config = hf_reprlearn.RecurrentConfig.for_tokenizer(tokenizer, ["O", "B-PER", "I-PER"], hidden_size=32)
            >>> model = hf_reprlearn.RecurrentForTokenClassification(config)
            >>> model(**tokenizer("Ada left.", return_tensors="pt")).logits.shape
            torch.Size([1, 3, 3])
        """
        cls.check_fields(kwargs)
        if labels is not None:
            kwargs["id2label"] = dict(enumerate(labels))
        return cls.with_settings(**(cls.tokenizer_settings(tokenizer) | kwargs))

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        """Return the fields that follow from a tokenizer: its size, and the special ids that this class declares."""
        declared = [name for name in ("unk_token_id", "bos_token_id", "eos_token_id") if hasattr(cls, name)]
        ids = {name: getattr(tokenizer, name) for name in ("pad_token_id", *declared)}
        return {"vocab_size": len(tokenizer)} | ids | cls.pair_settings(tokenizer)

    @staticmethod
    def pair_settings(tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        """Return the ids by which a pair is split. T5 ends each text with its end token."""
        separator = tokenizer.eos_token_id if tokenizer.sep_token_id is None else tokenizer.sep_token_id
        separates = separator in tokenizer("a", "b")["input_ids"]
        return {"sep_token_id": separator if separates else None, "cls_token_id": tokenizer.cls_token_id}

    @classmethod
    def recipe_keys(cls) -> list[str]:
        """Name the fields that a recipe may set. Stock fields, token ids and `not_in_recipes` are left out."""
        stock = {field.name for field in dataclasses.fields(PreTrainedConfig)}
        return [
            field.name
            for field in dataclasses.fields(cls)
            if field.name not in stock | cls.not_in_recipes and not field.name.endswith("_token_id")
        ]

    @property
    def has_window(self) -> bool:
        """Whether a long text has to be read in windows. A model that only adds up its words reads any at once."""
        return not (self.is_linear or self.is_word_vectors)

    @property
    def uses_characters(self) -> bool:
        """Whether the tokenizer has to emit `char_ids`."""
        return False

    @property
    def ngram_rule(self) -> NgramRule | None:
        """The rule by which a tokenizer that is learnt for this model has to emit `ngram_ids`."""
        return None

    @property
    def labels(self) -> list[str]:
        """The names of the head's outputs, in order."""
        return label_names(self)
