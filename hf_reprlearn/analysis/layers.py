"""The vectors that every layer of a frozen encoder gives to words and to texts."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm
from transformers import AutoModel, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.sequence_classification import token_inputs
from hf_reprlearn.models.composite import CompositeConfig, CompositeModel
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.runtime.windows import Sentences, Windows
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config, load_model
from hf_reprlearn.tasks.similarity.task import SentenceSimilarity
from hf_reprlearn.tasks.text_runner import TextRunner, evaluating
from hf_reprlearn.tasks.word_vectors.sources import load_vectors
from hf_reprlearn.tokenization import WordTokenizer

Vectors = NDArray[np.float32]

POOLINGS = ("mean", "max", "first", "last")

_TOKENS_AT_ONCE = 2048
_TEXTS_AT_ONCE = 1000


class AnyLayers:
    """An `encoder` without its head, whose layers give vectors of these `widths`."""

    encoder: PreTrainedModel
    widths: list[int]

    def with_random_weights(self, seed: int) -> Self:
        """Return the same architecture as it is before any training."""
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            fresh = AutoModel.from_config(copy.deepcopy(self.encoder.config))
        untrained = copy.copy(self)
        untrained.encoder = fresh.to(self.encoder.device)
        return untrained

    def control(self, seed: int, training: Any) -> Self:
        """Return the untrained encoder that a probe on these `training` items is compared with."""
        return self.with_random_weights(seed)

    def number(self, layer: int | None) -> int:
        """Return a layer's index from 0. A negative `layer` counts from the top, and None is the top one."""
        if layer is not None and not -len(self.widths) <= layer < len(self.widths):
            raise UserError(f"--layer {layer} does not exist. The model has layers 0 to {len(self.widths) - 1}.")
        return (-1 if layer is None else layer) % len(self.widths)


class Layers(AnyLayers):
    """An encoder of text. Layer 0 is its input, before any word has seen another."""

    def __init__(self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        if encoder.config.is_linear:
            raise UserError(f"A {encoder.config.model_type} model has weights for its features, but no layers.")
        self.encoder = encoder
        self.tokenizer = tokenizer
        self.words = WordTokenizer.from_hub(tokenizer)
        with evaluating(encoder):
            inputs = self.words(["a"], is_split_into_words=True, return_tensors="pt").to(encoder.device)
            self.widths = [layer.size(-1) for layer in self.states(inputs)]

    @classmethod
    def load(cls, model: ModelSource, tokenizer: TokenizerSource | None = None, **loading: Any) -> Self:
        """Take the encoder of any model that reads text, ours or stock. `loading` are the options of `load_model`."""
        if is_vector_file(model):
            vectors = load_vectors(model)
            return cls(vectors.model, vectors.tokenizer)
        if is_exported(model):
            load_config(model)  # which explains
        _, loaded, its_tokenizer = load_model(model, tokenizer, task=SentenceSimilarity, **loading)
        if not isinstance(loaded.config, ReprlearnConfig):
            stock = loaded.get_encoder() if loaded.config.is_encoder_decoder else loaded.base_model
            loaded = CompositeModel(CompositeConfig(encoder_config=stock.config), stock).train(loaded.training)
        return cls(loaded.base_model, its_tokenizer)

    def states(self, inputs: Any) -> Sequence[Tensor]:
        """Return the `(batch, length, width)` hidden states of every layer."""
        encoded = self.encoder(**inputs, output_hidden_states=True, return_dict=True)
        return encoded.get("hidden_states") or [encoded.last_hidden_state]

    def of_words(self, sentences: Sentences, layer: int | None = None, wanted: Sequence[int] | None = None) -> Vectors:
        """Return `(words, width)` for one layer, or all side by side. A word's vector is the mean of its pieces.

        `wanted` numbers, in rising order through all the sentences, the only words to return.
        """
        rows = np.arange(count := sum(map(len, sentences)))
        if wanted is not None:
            rows = np.full(count, -1)
            rows[wanted] = np.arange(len(wanted))
        vectors = np.empty((rows.max() + 1, sum(self.widths) if layer is None else self.widths[layer]), np.float32)
        batches = Windows(self.words, sentences).batches(_TOKENS_AT_ONCE)
        with evaluating(self.encoder), tqdm(total=count, unit=" words", leave=False, disable=None) as progress:
            for arrays, kept, places in batches:
                inputs = {name: torch.from_numpy(values).to(self.encoder.device) for name, values in arrays.items()}
                owners, states = inputs["word_ids"], self.states(inputs)
                pieces = (owners[:, :, None] == owners[:, None]).float()  # (batch, length, length)
                joined = torch.cat(list(states) if layer is None else [states[layer]], dim=2).float()
                means = (pieces / pieces.sum(2, keepdim=True) @ joined).cpu().numpy()[kept]
                is_wanted = rows[places] >= 0
                vectors[rows[places[is_wanted]]] = means[is_wanted]
                progress.update(len(places))
        return vectors

    def of_texts(self, texts: Sequence[str], pooling: str, layer: int | None = None) -> Vectors:
        """Return the pooled vectors of texts, `(texts, width)`, for one layer, or for all side by side."""
        is_two_way = getattr(self.encoder.config, "bidirectional", False)

        def read(inputs: dict[str, Tensor]) -> Tensor:
            inputs = token_inputs(**inputs)
            states, mask = self.states(inputs), inputs["attention_mask"].bool()
            numbers = range(len(states)) if layer is None else [layer]
            return torch.cat([Pooling(pooling, 1, is_two_way and n > 0)(states[n].float(), mask) for n in numbers], 1)

        runner, starts = TextRunner(self.encoder, self.tokenizer, read), range(0, len(texts), _TEXTS_AT_ONCE)
        blocks = ([{"text": text} for text in texts[start : start + _TEXTS_AT_ONCE]] for start in starts)
        vectors = torch.cat(list(map(runner, tqdm(blocks, total=len(starts), leave=False, disable=None))))
        return vectors.numpy()

    def split(self, vectors: Vectors) -> list[Vectors]:
        """Split vectors that have all the layers side by side into an array for each layer."""
        return np.split(vectors, np.cumsum(self.widths)[:-1], axis=-1)
