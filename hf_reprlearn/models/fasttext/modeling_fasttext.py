"""fastText's word vectors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.word2vec import Word2VecPreTrainedModel
from hf_reprlearn.models.fasttext.configuration_fasttext import FastTextConfig
from hf_reprlearn.nn.ngram_embedding import SubwordEmbedding


class FastTextModel(Word2VecPreTrainedModel):
    """Skip-gram in which a word's vector is made of its own and its n-grams' (Bojanowski et al. 2017, section 3.2).

    The paper sums them. The released program takes their mean, as here.
    """

    config_class = FastTextConfig
    ngrams: SubwordEmbedding

    def build_tables(self, config: FastTextConfig) -> None:
        super().build_tables(config)
        self.ngrams = SubwordEmbedding(
            config.num_ngram_rows, config.embedding_size, config.vocab_size, config.num_word_ngrams
        )

    @classmethod
    def for_tokenizer(
        cls, tokenizer: PreTrainedTokenizerBase, counts: Sequence[int] | ArrayLike, **settings: Any
    ) -> Self:
        """Build an untrained model for a tokenizer's vocabulary and the n-grams of its words.

        Args:
            tokenizer: A `WordTokenizer` that was trained with `ngrams`. They set the n-grams' lengths and buckets.
            counts: How often each token id occurs in the corpus, `(vocab_size,)`.
            **settings: Config fields, such as `embedding_size` and `window`.

        Returns:
            The model.
        """
        if (rule := getattr(tokenizer, "ngram_rule", None)) is None:
            raise UserError(
                "fastText needs a tokenizer with n-grams: WordTokenizer.train(..., ngrams=FastTextConfig().ngram_rule)."
            )
        lengths = {"min_ngram": rule.min_length, "max_ngram": rule.max_length, "num_buckets": rule.num_buckets}
        for name, value in lengths.items():
            if settings.setdefault(name, value) != value:
                raise UserError(f"{name}={settings[name]} does not fit the tokenizer, which has {value}.")
        offsets, buckets = rule.buckets(tokenizer.tokens())
        if not len(buckets):
            raise UserError(f"No word is long enough for min_ngram={rule.min_length}. Lower it, or train skip-gram.")
        used, rows = np.unique(buckets, return_inverse=True)
        model = super().for_tokenizer(
            tokenizer, counts, num_ngram_rows=len(used), num_word_ngrams=len(rows), **settings
        )
        for name, values in {"buckets": used, "offsets": offsets, "rows": rows}.items():
            model.ngrams.get_buffer(name).copy_(torch.from_numpy(values))
        return model

    def word_vectors(self, ids: Tensor) -> Tensor:
        if self.ngrams.offsets[-1] == 0:
            raise UserError("This model does not know its words' n-grams. Build it with FastTextModel.for_tokenizer.")
        return self.ngrams.compose(ids, self.words(ids))
