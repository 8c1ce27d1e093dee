"""What a model class declares about its head: its task, its config fields, and when saved weights still fit it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

from transformers import PreTrainedConfig

IN_BATCH_KEYS = {"in_batch_weight", "in_batch_scale"}
TEXT_HEAD_KEYS = {"pooling", "pair_features", "classifier_hidden_sizes", "classifier_activation", *IN_BATCH_KEYS}
TEXT_HEAD_KEYS |= {"unit_vectors", "integration_size"}
ATTENDING_HEADS = {"esim": ("pooling",), "bcn": ("pooling", "pair_features", "classifier_activation")}
"""The heads in which each text of a pair attends to the other, each with the keys for which it has no use."""

CODE_KEYS = {"latent_type", "latent_size", "num_latent_classes", "reconstruction_loss", "tied_decoder"}
VARIATIONAL_KEYS = {
    *("gradient_estimator", "num_latent_samples", "kl_weight", "free_bits"),
    *("inference", "num_inference_steps", "inference_learning_rate"),
}
AUTOENCODER_KEYS = {*CODE_KEYS, *VARIATIONAL_KEYS, "decoder_word_dropout", "binarize"}
HEAD_KEYS = {"head", "classifier_dropout", *TEXT_HEAD_KEYS, *AUTOENCODER_KEYS}
"""The recipe keys of heads that can be put on a trained encoder."""

DECODER_KEYS = {"num_decoder_layers", "attention_score", "input_feeding", "tie_word_embeddings", "num_sampled"}
GENERATION_FIELDS = {"bos_token_id", "eos_token_id", "decoder_start_token_id", "use_cache"}
LABELLED_TEXT_FIELDS = {"is_pair", "class_weights", "text_column_names", "label_column_name", "label_separator"}
TAGGER_FIELDS = {"document_context", "split_characters", "tags_last_token"}
HEAD_FIELDS = {
    *(*HEAD_KEYS, *DECODER_KEYS, *GENERATION_FIELDS, *LABELLED_TEXT_FIELDS, *TAGGER_FIELDS),
    *("label_smoothing_factor", "task_heads"),
}
"""Every declared config field that belongs to a head and not to an encoder."""

TRAINING_ONLY = (
    "dropout",
    "l2_penalty",
    "num_sampled",
    "num_answer_steps",
    "binarize",
    "max_full_weights",
    *IN_BATCH_KEYS,
    *VARIATIONAL_KEYS,
)
"""The endings of the config fields that affect training, but not the shape of any weight."""


def merged_settings(saved: PreTrainedConfig, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings`, with each dictionary among them laid over the saved config's field of the same name."""
    return {
        key: (getattr(saved, key, None) or {}) | value if isinstance(value, dict) else value
        for key, value in settings.items()
    }


class HeadTraits:
    """The declarations that training and loading read, so that neither has to ask for a model's class.

    Attributes:
        task: The name of the task that trains this class, or None for a bare encoder.
        head_fields: Those of `HEAD_FIELDS` that this head reads. A recipe cannot set the others, and a saved config
            leaves them out while they are at their defaults.
        head_defaults: Config values with which a recipe builds a new model, in place of the config class's defaults.
        head_choices: The values of `config.head` that this class accepts. The first is the default.
        settings_field: For a head with settings of its own, the name under which the config saves them as a dictionary.
        settings_class: A `NamedTuple` of those settings, with their defaults.
        shaping_settings: The settings that decide the shapes of the head's weights.
        convertible_fields: Fields that shape the head, but may change while its trained weights are carried over.
        stock_head_target: The submodule that can start from the weights of a stock model's head for the same task.
        is_pretraining: Whether the head only serves to pretrain the encoder, so that dropping it needs no warning.
        predicts_words: Whether the head has an output for each word, which fixes the vocabulary.
    """

    task: ClassVar[str | None] = None
    head_fields: ClassVar[set[str]] = set()
    head_defaults: ClassVar[dict[str, Any]] = {}
    head_choices: ClassVar[tuple[str, ...]] = ()
    settings_field: ClassVar[str | None] = None
    settings_class: ClassVar[Any] = None
    shaping_settings: ClassVar[tuple[str, ...]] = ()
    convertible_fields: ClassVar[set[str]] = set()
    stock_head_target: ClassVar[str | None] = None
    is_pretraining: ClassVar[bool] = False
    predicts_words: ClassVar[bool] = False

    config: Any

    @property
    def settings(self) -> Any:
        """The head's own settings, as an instance of `settings_class`."""
        return self.settings_class(**getattr(self.config, self.settings_field or "", None) or {})

    @classmethod
    def embedding_class(cls, config: PreTrainedConfig) -> Any:
        """Return the Auto class that loads the head too if it makes the vectors of texts, and otherwise None."""
        return None

    @classmethod
    def head_shape(cls, config: Mapping[str, Any]) -> Any:
        """Return what must be equal in two configs, beside the labels and `HEAD_KEYS`, for them to share a head."""
        settings = config.get(cls.settings_field or "") or {}
        return [settings.get(key) or 0 for key in cls.shaping_settings]

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """Return the config fields to change when training starts from a saved model.

        Args:
            saved: The saved model's config, which may be for another task.
            settings: The fields that the recipe and the data ask for.
            defaults: The keys that the user did not choose. For these, the saved head's values win.
            grow: Whether a saved head may gain labels.
        """
        settings = merged_settings(saved, settings)
        if (field := cls.settings_field) in settings:
            before = getattr(saved, field, None) or {}
            settings[field] |= {key: before[key] for key in cls.shaping_settings if key in before and key in defaults}
        return settings

    def copy_fitting_heads(self, saved: Mapping[str, Any], load: Callable[[], Any]) -> list[str]:
        """In a model with several heads, copy those that fit from a saved model, and return their names.

        Args:
            saved: The saved model's config, as a dictionary.
            load: Loads the saved model.
        """
        return []
