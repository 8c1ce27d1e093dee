"""Training word vectors on a batch with the CPU kernels, which change the model's weights in place."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.word2vec import Word2VecPreTrainedModel
from hf_reprlearn.models.cbow import CbowModel
from hf_reprlearn.models.glove import GloveModel
from hf_reprlearn.nn.ngram_embedding import SubwordEmbedding
from hf_reprlearn.ops.vectors import glove, word2vec
from hf_reprlearn.ops.vectors.draws import Draws, Sampler

Rates = tuple[float, float]

_TOKENS_AT_ONCE = 16_384  # few enough that their draws stay in the cache, and that the threads finish together
_WATCHED_WORDS, _LARGEST_WEIGHT = 64, 1000  # the most frequent words diverge first; a healthy weight is below 10


class KernelStep:
    """Deals a batch's rows to threads. On one thread the result depends only on the batch, the rates and the seed."""

    def __init__(self, model: Word2VecPreTrainedModel | GloveModel, threads: int) -> None:
        self.threads = threads
        self.descent: Callable[..., float] = (GloveDescent if isinstance(model, GloveModel) else Word2VecDescent)(model)

    def __call__(
        self, batch: Mapping[str, Tensor], rates: Rates, seed: Sequence[int], optimizer: torch.optim.Optimizer
    ) -> float:
        """Descend while the learning rate moves from the first of `rates` to the second. Return the mean loss."""
        arrays = {name: values.numpy() for name, values in batch.items()}
        rows, length = arrays["input_ids"].shape
        step = max(min(_TOKENS_AT_ONCE // length, rows // self.threads), 1)

        def descend(start: int) -> float:
            part = {name: values[start : start + step] for name, values in arrays.items()}
            first, last = np.interp([start, start + step], [0, rows], rates)
            return self.descent(part, (first, last), np.random.default_rng([*seed, start]), optimizer)

        with ThreadPoolExecutor(self.threads) as pool:
            return sum(pool.map(descend, range(0, rows, step))) / max(int(batch["attention_mask"].count_nonzero()), 1)


class Word2VecDescent:
    """SGD for CBOW, skip-gram and fastText. It keeps no state in the optimizer."""

    def __init__(self, model: Word2VecPreTrainedModel) -> None:
        self.model, config = model, model.config
        keep = model.sampling.keep_probabilities().numpy()
        keep[config.special_ids] = 0
        if config.sep_token_id is not None:
            keep[config.sep_token_id] = -1
        self.sampler = Sampler(keep, model.sampling.noise().numpy(), config.window, config.num_negatives)
        self.kernel = word2vec.descent_kernel(config.embedding_size, isinstance(model, CbowModel))
        if not isinstance(ngrams := model.ngrams, SubwordEmbedding):
            self.spellings = np.zeros(config.vocab_size + 1, np.int64), np.zeros(0, np.int32)
        else:
            self.spellings = ngrams.offsets.numpy(), ngrams.rows.numpy()
            _check_indices(self.spellings[0], len(ngrams.rows) + 1)
            _check_indices(self.spellings[1], len(ngrams.weight))

    def __call__(self, batch: Mapping[str, ndarray], rates: Rates, random: np.random.Generator, _: Any) -> float:
        _check_indices(batch["input_ids"], self.model.config.vocab_size)
        loss = self.follow(self.sampler(batch["input_ids"], random), rates)
        # The kernel clips its scores, so its loss stays finite whatever the weights are.
        if not np.abs(_array(self.model.sampling.weight)[:_WATCHED_WORDS]).max() < _LARGEST_WEIGHT:
            raise UserError("The vectors grow without bound, so training has stopped. Lower --learning_rate.")
        return loss

    def follow(self, draws: Draws, rates: Rates) -> float:
        model = self.model
        tables = [_array(table.weight) for table in (model.words, model.sampling, model.ngrams or model.words)]
        return self.kernel(*draws, model.config.window, *rates, *tables, *self.spellings, word2vec.LOGISTIC)


class GloveDescent:
    """AdaGrad, whose sums are those of a `torch.optim.Adagrad`, so that a checkpoint holds them."""

    def __init__(self, model: GloveModel) -> None:
        self.model = model
        self.kernel = glove.descent_kernel(model.config.embedding_size)

    def __call__(self, batch: Mapping[str, ndarray], rates: Rates, _: Any, optimizer: torch.optim.Optimizer) -> float:
        model, config, real = self.model, self.model.config, batch["labels"] > 0
        words, contexts, counts = (batch[name][real] for name in ("input_ids", "context_ids", "labels"))
        _check_indices(words, config.vocab_size)
        _check_indices(contexts, config.vocab_size)
        weights = np.minimum(counts / config.x_max, 1) ** config.alpha
        parameters = [table.weight for table in (model.words, model.contexts, model.word_biases, model.context_biases)]
        squares = tuple(_array(optimizer.state[parameter]["sum"]) for parameter in parameters)
        return self.kernel(words, contexts, np.log(counts), weights, *rates, tuple(map(_array, parameters)), squares)


def _array(table: Tensor) -> ndarray:
    return table.detach().numpy()


def _check_indices(indices: ndarray, count: int) -> None:
    """Refuse indices that are out of range, since the kernels check no bounds."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise UserError(f"An id is not between 0 and {count - 1}. The model is damaged, or the data is not its own.")
