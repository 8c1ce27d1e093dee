"""The config of the bag of words."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.modeling.base import HEAD_KEYS, ReprlearnConfig


@strict
class BowConfig(ReprlearnConfig):
    """A linear model over which words and n-grams a text has. `for_tokenizer` fills in the first three fields.

    Args:
        vocab_size: The number of token ids.
        pad_token_id: The id of padding.
        unk_token_id: The id of unknown words, which are no feature and are part of none.
        word_ngrams: The words in the longest n-gram.
        num_buckets: The weights, for each label, that the n-grams of two words or more are hashed into.
        l2_penalty: Half this times the summed squares of the weights is added to the mean loss. Biases are left out.
    """

    model_type = "reprlearn-bow"
    not_in_recipes = ReprlearnConfig.not_in_recipes | HEAD_KEYS
    minimums = {"vocab_size": 1, "word_ngrams": 1, "num_buckets": 1, "l2_penalty": 0}

    vocab_size: int = 30000
    pad_token_id: int | None = 0
    unk_token_id: int | None = None
    word_ngrams: int = 2
    num_buckets: int = 2**19
    l2_penalty: float | int = 1e-5

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        return super().tokenizer_settings(tokenizer) | {"unk_token_id": tokenizer.unk_token_id}

    @property
    def num_features(self) -> int:
        return self.vocab_size + self.num_buckets * (self.word_ngrams > 1)

    @property
    def hidden_size(self) -> int:
        """A token's vector is what it adds to each label's score."""
        return self.num_labels
