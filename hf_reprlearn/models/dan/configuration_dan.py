"""The config of the deep averaging network."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.modeling.base import ReprlearnConfig


@strict
class DanConfig(ReprlearnConfig):
    """Word vectors under a head that averages them. `for_tokenizer` fills in the first four fields.

    Args:
        vocab_size: The number of token ids.
        pad_token_id: The id of padding.
        unk_token_id: The id that replaces a dropped word. None turns word dropout off.
        first_rare_token_id: Tokens from this id on are rare. None means that none is.
        embedding_size: The width of a word's vector, which is also `hidden_size`.
        word_dropout: The chance that any word is trained as unknown. The paper leaves it out of the average instead.
        rare_word_dropout: The chance that a rare word is.
    """

    model_type = "reprlearn-dan"
    attribute_map = {"hidden_size": "embedding_size"}
    minimums = {"vocab_size": 1, "embedding_size": 1}

    vocab_size: int = 30000
    pad_token_id: int | None = 0
    unk_token_id: int | None = None
    first_rare_token_id: int | None = None
    embedding_size: int = 100
    word_dropout: float | int = 0.3
    rare_word_dropout: float | int = 0.5
    pooling: str = "mean"
    classifier_hidden_sizes: list[int] | tuple[int, ...] = (100, 100)

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        unknown = {
            "unk_token_id": tokenizer.unk_token_id,
            "first_rare_token_id": tokenizer.init_kwargs.get("first_rare_id"),
        }
        return super().tokenizer_settings(tokenizer) | unknown
