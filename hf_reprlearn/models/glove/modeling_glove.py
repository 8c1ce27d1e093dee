"""GloVe."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import PreTrainedTokenizerBase
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.word_vectors import TASK, InputVectors, VectorsOutput, VectorsPreTrainedModel
from hf_reprlearn.models.glove.configuration_glove import GloveConfig
from hf_reprlearn.nn.embedding import ZeroEmbedding
from hf_reprlearn.ops.vectors.subsampling import keep_probabilities


class GloveModel(VectorsPreTrainedModel):
    """Vectors whose dot products fit the logarithms of co-occurrence counts (Pennington et al. 2014).

    A word's final vector is the sum of its word and context vectors (section 4.2).
    """

    config_class = GloveConfig
    task = TASK

    def build_tables(self, config: GloveConfig) -> None:
        self.contexts = InputVectors(config.vocab_size, config.embedding_size)
        self.word_biases = ZeroEmbedding(config.vocab_size, 1)
        self.context_biases = ZeroEmbedding(config.vocab_size, 1)

    @classmethod
    def for_tokenizer(
        cls, tokenizer: PreTrainedTokenizerBase, counts: Sequence[int] | ArrayLike | None = None, **settings: Any
    ) -> Self:
        """Build an untrained model for a tokenizer's vocabulary.

        Args:
            tokenizer: The model's tokenizer.
            counts: How often each token id occurs in the corpus, `(vocab_size,)`. With them, the biases start by
                predicting the count that each pair would have by chance. The released program starts them near zero,
                and spends its first epochs on learning the words' frequencies.
            **settings: Config fields, such as `embedding_size` and `window`.

        Returns:
            The model.
        """
        model = cls(config := GloveConfig.for_tokenizer(tokenizer, **settings))
        if counts is not None:
            counts = torch.as_tensor(counts)
            neighbours = 2 * sum(1 / distance for distance in range(1, config.window + 1))
            totals = (counts * keep_probabilities(counts, config.subsample)).clamp(min=1) * neighbours
            for biases in (model.word_biases, model.context_biases):
                biases.weight.data[:, 0] = totals.log() - totals.sum().log() / 2
        return model

    def word_vectors(self, ids: Tensor) -> Tensor:
        return self.words(ids) + self.contexts(ids)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        context_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> VectorsOutput:
        """Look up the vectors of words, and with `labels` also compute the loss of word pairs.

        A pair's loss is f(X) (w · c + b_w + b_c - log X)², where X is its count (eq. 8 and 9).

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            context_ids: The context word of each pair, `(batch, length)`. Required with `labels`.
            labels: The co-occurrence count of each pair, `(batch, length)`, or -100 where there is no pair.
            **kwargs: `num_items_in_batch`, `output_hidden_states` and other outputs of a tokenizer. An argument that
                the model has no use for is refused.

        Returns:
            The vectors as `last_hidden_state`, `(batch, length, embedding_size)`, and with `labels` the `loss`.
        """
        input_ids = self.checked(input_ids, labels, kwargs)
        total = None
        if labels is not None:
            if context_ids is None:
                raise UserError("GloVe's loss needs pairs of words: `context_ids`, and their counts as `labels`.")
            counts = labels.float().masked_fill(labels <= 0, 1)
            weights = (counts / self.config.x_max).clamp(max=1).pow(self.config.alpha) * (labels > 0)
            products = (self.words(input_ids) * self.contexts(context_ids)).sum(-1)
            biases = (self.word_biases(input_ids) + self.context_biases(context_ids)).squeeze(-1)
            total = (weights * (products + biases - counts.log()).square()).sum()
        return self.output(self.embed(input_ids, attention_mask), total, labels, kwargs)
