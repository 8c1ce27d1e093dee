"""Word vectors without a training objective."""

from typing import Any, Self

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase
from transformers.utils import can_return_tuple

from hf_reprlearn.modeling.word_vectors import VectorsOutput, VectorsPreTrainedModel
from hf_reprlearn.models.static.configuration_static import StaticVectorsConfig
from hf_reprlearn.nn.ngram_embedding import NgramEmbedding


class StaticVectorsModel(VectorsPreTrainedModel):
    """What `reprlearn convert` makes of a word2vec, GloVe or fastText file."""

    config_class = StaticVectorsConfig

    def build_tables(self, config: StaticVectorsConfig) -> None:
        if config.num_ngram_rows:
            self.ngrams = NgramEmbedding(config.num_ngram_rows, config.embedding_size)

    @classmethod
    def from_tables(
        cls,
        tokenizer: PreTrainedTokenizerBase,
        words: Tensor,
        ngrams: Tensor | None = None,
        buckets: Tensor | None = None,
    ) -> Self:
        """Take over, without a copy, a vector for each token id, and perhaps one for every bucket or for these."""
        shape: dict[str, Any] = {"vocab_size": len(words), "embedding_size": words.size(1)}
        weights = {"words.weight": words}
        if ngrams is not None:
            shape["num_ngram_rows"] = len(ngrams)
            buckets = torch.arange(len(ngrams), device=ngrams.device) if buckets is None else buckets
            weights |= {"ngrams.weight": ngrams, "ngrams.buckets": buckets}
        with torch.device("meta"):
            model = cls(StaticVectorsConfig.for_tokenizer(tokenizer, **shape))
        model.load_state_dict(weights, assign=True)
        return model.eval()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        ngram_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> VectorsOutput:
        """Look up the vectors of words. An unknown word gets the mean of its n-grams' vectors, or zeros.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            ngram_ids: The hashed character n-grams of words outside the vocabulary, `(batch, length, ngrams)`, for a
                model that has vectors of n-grams.
            **kwargs: `output_hidden_states` and other outputs of a tokenizer. `labels` are refused, since there is no
                loss.

        Returns:
            The vectors as `last_hidden_state`, `(batch, length, embedding_size)`.
        """
        labels = kwargs.pop("labels", None)
        input_ids = self.checked(input_ids, labels, kwargs)
        return self.output(self.embed(input_ids, attention_mask, ngram_ids), None, labels, kwargs)
