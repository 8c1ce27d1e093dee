"""What CBOW, skip-gram and fastText share: a word's context learns to distinguish it from random words."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from huggingface_hub.dataclasses import strict
from numpy.typing import ArrayLike
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase
from transformers.utils import can_return_tuple

from hf_reprlearn.modeling.word_vectors import TASK, VectorsConfig, VectorsOutput, VectorsPreTrainedModel
from hf_reprlearn.nn.negative_sampling import NegativeSampling
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.vectors.windows import context_windows


@strict
class Word2VecConfig(VectorsConfig):
    """The settings of negative sampling (Mikolov et al. 2013b).

    Args:
        window: The most context words on each side. Each position draws its own number, from 1 to this.
        num_negatives: The random words that are drawn for each real one.
        subsample: Words that make up more of the corpus than this share are dropped at random. 0 keeps all.
        noise_power: Negatives are drawn in proportion to this power of their count.
    """

    minimums = VectorsConfig.minimums | {"window": 1, "num_negatives": 1, "subsample": 0}

    window: int = 5
    num_negatives: int = 5
    subsample: float | int = 1e-3
    noise_power: float | int = 0.75


class Word2VecPreTrainedModel(VectorsPreTrainedModel):
    """Trains word vectors by negative sampling. A subclass defines `predictors`, the vectors that predict a word.

    The papers draw new negatives for each context word. Here the words of one window share theirs (Ji et al. 2016),
    which leaves the expected loss as it is, and is several times faster.
    """

    task = TASK

    def build_tables(self, config: Word2VecConfig) -> None:
        self.sampling = NegativeSampling(config.vocab_size, config.embedding_size, config.subsample, config.noise_power)

    @classmethod
    def for_tokenizer(
        cls, tokenizer: PreTrainedTokenizerBase, counts: Sequence[int] | ArrayLike, **settings: Any
    ) -> Self:
        """Build an untrained model for a tokenizer's vocabulary.

        Args:
            tokenizer: The model's tokenizer.
            counts: How often each token id occurs in the corpus, `(vocab_size,)`.
            **settings: Config fields, such as `embedding_size` and `window`.

        Returns:
            The model.
        """
        model = cls(cls.config_class.for_tokenizer(tokenizer, **settings))
        model.sampling.counts.copy_(torch.as_tensor(counts))
        model.sampling.counts[model.config.special_ids] = 0
        return model

    def predictors(self, contexts: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """From `(positions, 2 * window, embedding_size)` context vectors, return those that predict, and their mask."""
        return contexts, mask

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        ngram_ids: Tensor | None = None,
        window_sizes: Tensor | None = None,
        negative_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> VectorsOutput:
        """Look up the vectors of words, and with `labels` also compute the negative sampling loss.

        Windows and negatives that are not given are drawn at random in training, and from a fixed seed in evaluation.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            labels: The ids again, `(batch, length)`, with -100 where no word is to be predicted.
            ngram_ids: The hashed character n-grams of words outside the vocabulary, `(batch, length, ngrams)`, for a
                model that has vectors of n-grams.
            window_sizes: The context words on each side of each word, `(batch, length)`. 0 drops the word.
            negative_ids: The negative samples, `(batch, length, num_negatives)`.
            **kwargs: `num_items_in_batch`, `output_hidden_states` and other outputs of a tokenizer. An argument that
                the model has no use for is refused.

        Returns:
            The vectors as `last_hidden_state`, `(batch, length, embedding_size)`, and with `labels` the `loss`.
        """
        input_ids = self.checked(input_ids, labels, kwargs)
        vectors = self.embed(input_ids, attention_mask, ngram_ids)
        if labels is None:
            return self.output(vectors, None, None, kwargs)
        generator = None if self.training else torch.Generator(input_ids.device).manual_seed(0)
        if window_sizes is None:
            window_sizes = self._draw_windows(input_ids, generator)
        if negative_ids is None:
            negative_ids = self._draw_negatives(input_ids, generator)

        kept = self.is_word(input_ids, attention_mask) & (window_sizes > 0)
        breaks = input_ids == (-1 if self.config.sep_token_id is None else self.config.sep_token_id)
        places, mask = context_windows(kept, breaks, window_sizes, self.config.window)  # (kept words, 2 * window)
        mask &= labels[kept][:, None] != IGNORE_INDEX
        contexts = nn.functional.embedding(places, vectors[kept])  # (kept words, 2 * window, embedding_size)
        total = self.sampling(*self.predictors(contexts, mask), labels[kept].clamp(min=0), negative_ids[kept])
        return self.output(vectors, total, labels, kwargs)

    def _draw_windows(self, input_ids: Tensor, generator: torch.Generator | None) -> Tensor:
        chances = torch.rand(input_ids.shape, device=input_ids.device, generator=generator)
        sizes = torch.empty_like(input_ids).random_(1, self.config.window + 1, generator=generator)
        return sizes * (chances < self.sampling.keep_probabilities()[input_ids])

    def _draw_negatives(self, input_ids: Tensor, generator: torch.Generator | None) -> Tensor:
        count = input_ids.numel() * self.config.num_negatives
        return self.sampling.noise().multinomial(count, True, generator=generator).view(*input_ids.shape, -1)
