"""One vector for each text, from any encoder."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.sequence_classification import ScoringMixin, token_inputs
from hf_reprlearn.modeling.text_autoencoding import TextAutoencodingMixin
from hf_reprlearn.models.bow import BowConfig
from hf_reprlearn.models.composite import CompositeModel
from hf_reprlearn.nn.pooling import POOLINGS, Pooling
from hf_reprlearn.runtime.classes import unit_rows
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.text_runner import TextRunner


class SentenceEncoder(Embedder):
    """Pools the encoder's last layer: by `pooling` if that is given, or else as its head does, or else by the mean.

    Without `pooling`, an autoencoder gives its code.
    """

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, pooling: str | None = None) -> None:
        config = model.config
        if isinstance(config, BowConfig):
            raise UserError("A bag of words has a weight for each word, but no vector for a text.")
        self.encoder = model.base_model
        self.runner = TextRunner(model, tokenizer, self._forward)
        reads_spelling = {"char_ids", "piece_ids"}.intersection(tokenizer.model_input_names)
        lists_words = getattr(tokenizer, "is_word_level", False) and not reads_spelling
        self.unknown_id = tokenizer.unk_token_id if lists_words else None
        self.vectors_of: Callable[[dict[str, Tensor]], Tensor] = self._pool
        if isinstance(model, ExportedModel):
            if pooling is not None:
                raise UserError("An exported model's pooling is in its graph. Give --pooling to `reprlearn export`.")
            self.size = config.vector_size
            return
        if isinstance(model, TextAutoencodingMixin) and pooling is None:
            self.vectors_of = lambda inputs: model.encode(inputs["input_ids"], inputs["attention_mask"])
            self.size = model.code_size
            return
        if isinstance(model, ScoringMixin) and config.head == "pooled" and pooling in (None, config.pooling):
            self.pooling: Pooling = model.get_submodule("classifier.summary" + ".pooling" * config.is_pair)
        elif pooling in (None, *POOLINGS) and pooling != "attention":
            usual = getattr(config, "sentence_pooling", "mean")
            pooling = pooling or (config.pooling if isinstance(model, CompositeModel) and not config.task else usual)
            self.pooling = Pooling(pooling, config.hidden_size, getattr(config, "bidirectional", False))
        else:
            raise UserError(
                f"--pooling {pooling} is not one of max, mean, first, last or concat. Attention has to be trained."
            )
        self.size = self.pooling.output_size

    def _forward(self, inputs: dict[str, Tensor]) -> Tensor:
        vectors = self.vectors_of(inputs)
        if self.unknown_id is None:
            return vectors
        is_known = (inputs["input_ids"] != self.unknown_id) & inputs["attention_mask"].bool()
        return vectors.masked_fill(~is_known.any(1, keepdim=True), 0)

    def _pool(self, inputs: dict[str, Tensor]) -> Tensor:
        inputs = token_inputs(**inputs)
        return self.pooling(self.encoder(**inputs).last_hidden_state, inputs["attention_mask"].bool())

    def embed(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Return `(texts, size)` vectors, and which texts have one. A text with no known word gets zeros."""
        vectors = self.runner([{"text": text} for text in texts]).numpy()
        return vectors, np.abs(vectors).max(axis=1) > 0

    def warn(self) -> None:
        self.runner.warn()

    def units(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the vectors of texts at length 1."""
        return unit_rows(self.embed(texts)[0])
