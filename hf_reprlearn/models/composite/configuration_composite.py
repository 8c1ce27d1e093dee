"""The config of a Hub encoder under one of our heads."""

import copy
from collections.abc import Collection
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import LatentConfig
from hf_reprlearn.modeling.language_modeling import is_stock_causal_lm
from hf_reprlearn.modeling.token_classification import TASK as TAGGING
from hf_reprlearn.modeling.versions import as_config, sub_config_specs


@strict
class CompositeConfig(LatentConfig):
    """Holds the config of any model that `AutoModel` builds.

    Args:
        encoder_config: That config, or its dictionary.
        num_decoder_layers: The layers of an autoencoder's decoder, unless it is tied.
        tied_decoder: Whether an autoencoder's decoder is the encoder itself, reading from left to right.
        tags_last_token: By default, whether the encoder reads from left to right.
        piece_kinds: Which tokens begin a word and which are special, for a tagger that gets no `word_ids`.
            `from_encoder_pretrained` reads it from the encoder's tokenizer.
    """

    model_type = "reprlearn-composite"
    minimums = {"num_decoder_layers": 1}
    not_in_recipes = LatentConfig.not_in_recipes | {"piece_kinds"}
    sub_configs = {"encoder_config": AutoConfig}
    sub_configs_defaults = sub_config_specs(encoder_config="bert")

    encoder_config: dict | PreTrainedConfig | None = None
    classifier_dropout: float | int = 0.1
    pooling: str = "mean"
    num_decoder_layers: int = 1
    tied_decoder: bool = False
    tags_last_token: bool | None = None  # type: ignore[assignment]
    piece_kinds: str | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        # The base class resets a sub-config's attention implementation. Done to the config of a live BERT, that makes
        # it ignore the padding mask.
        self.encoder_config = as_config(copy.deepcopy(self.encoder_config), "bert")
        kwargs.pop("text_config", None)  # of `to_dict`
        super().__post_init__(**kwargs)
        if self.tags_last_token is None:
            self.tags_last_token = is_stock_causal_lm(self.encoder_config)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """A tagger that was saved without `tags_last_token` was trained on each word's first token."""
        trained = {"tags_last_token": False} if config_dict.get("task") == TAGGING else {}
        return super().from_dict(trained | config_dict, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        """Add the encoder's shape as `text_config`, where PEFT looks for the size of a learnt prompt."""
        settings = super().to_dict()
        if self.piece_kinds is None:
            del settings["piece_kinds"]
        encoder, names = self.get_text_config(), ("hidden_size", "num_hidden_layers", "num_attention_heads")
        return settings | {"text_config": {name: getattr(encoder, name) for name in names if hasattr(encoder, name)}}

    def to_diff_dict(self) -> dict[str, Any]:
        """Leave out what follows from the encoder's config."""
        saved = super().to_diff_dict()
        saved.pop("text_config", None)
        if "tags_last_token" in self.unread_fields() and self.tags_last_token == is_stock_causal_lm(
            self.encoder_config
        ):
            del saved["tags_last_token"]
        return saved

    def unread_fields(self) -> set[str]:
        return super().unread_fields() | {"tied_decoder"}

    def check_flags(self, flags: Collection[str]) -> None:
        super().check_flags(flags)
        if self.tied_decoder and "num_decoder_layers" in flags:
            raise UserError("--num_decoder_layers is for a new decoder. Add --tied_decoder false, or leave it out.")

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        """Return the encoder's config, where transformers looks for the vocabulary and the special tokens."""
        return self.encoder_config

    @property
    def hidden_size(self) -> int:
        """The width of the encoder's output."""
        return self.get_text_config().hidden_size
