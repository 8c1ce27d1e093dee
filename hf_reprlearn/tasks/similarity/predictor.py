"""One vector for each text, from any encoder."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.sentence_modules import SentenceModules
from hf_reprlearn.modeling.sequence_classification import ScoringMixin, token_inputs
from hf_reprlearn.modeling.text_autoencoding import TextAutoencodingMixin
from hf_reprlearn.models.bow import BowConfig
from hf_reprlearn.models.composite import CompositeModel
from hf_reprlearn.nn import WordEmbedding
from hf_reprlearn.nn.pooling import POOLINGS, Pooling
from hf_reprlearn.nn.sentence_head import Normalize
from hf_reprlearn.runtime.whole_texts import MAX, MEAN, UNIT_MEAN
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.loading import sentence_modules_of
from hf_reprlearn.tasks.text_runner import TextRunner, refuse_nan
from hf_reprlearn.tokenization import WordTokenizer


class SentenceEncoder(Embedder):
    """Pools the encoder's last layer: by `pooling` if that is given, or else as its head does, or else by the mean.

    Without `pooling`, an autoencoder gives its code, and a sentence-transformers model runs its own modules. Without
    `normalize`, it leaves out a last one that scales the vector to length 1.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        pooling: str | None = None,
        normalize: bool = True,
    ) -> None:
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
        if pooling is None and (modules := sentence_modules_of(model)) is not None and modules.kinds:
            self._use_modules(modules, model, tokenizer, normalize)
            return
        if isinstance(model, TextAutoencodingMixin) and pooling is None:
            self.vectors_of = lambda inputs: model.encode(inputs["input_ids"], inputs["attention_mask"])
            self.size = model.code_size
            return
        if isinstance(model, ScoringMixin) and config.head == "pooled" and pooling in (None, config.pooling):
            summary: Pooling = model.get_submodule("classifier.summary" + ".pooling" * config.is_pair)
        elif pooling in (None, *POOLINGS) and pooling != "attention":
            usual = getattr(config, "sentence_pooling", "mean")
            pooling = pooling or (config.pooling if isinstance(model, CompositeModel) and not config.task else usual)
            summary = Pooling(pooling, config.hidden_size, getattr(config, "bidirectional", False))
        else:
            raise UserError(
                f"--pooling {pooling} is not one of max, mean, first, last or concat. Attention has to be trained."
            )
        self.pooling: Callable[[Tensor, Tensor], Tensor] = summary
        self.size = summary.output_size
        self.runner.reading = self.runner.reading._replace(window_pooling=MAX if summary.kind == "max" else MEAN)

    def _use_modules(
        self, modules: SentenceModules, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, normalize: bool
    ) -> None:
        head, skipped = modules.head(model.config.hidden_size).to(model.device), 0
        if not normalize and head.layers and isinstance(head.layers[-1], Normalize):
            del head.layers[-1]
        if modules.prompt and not modules.include_prompt:
            ids = tokenizer(modules.prompt)["input_ids"]
            skipped = len(ids) - (ids[-1] in tokenizer.all_special_ids)  # a closing token follows the text instead
        self.pooling, self.size = partial(head, skipped=skipped), head.output_size
        pooling = MAX if modules.modes == ["max"] and not head.layers else MEAN
        if head.layers and isinstance(head.layers[-1], Normalize) and not modules.kept_size:
            pooling = UNIT_MEAN
        self.runner.reading = self.runner.reading._replace(window_pooling=pooling, prompt=modules.prompt)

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
        return self._embed(texts, False)[:2]

    def embed_truncated(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_]]:
        return self._embed(texts, True)

    def _embed(
        self, texts: Sequence[str], truncation: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_]]:
        vectors, is_cut = self.runner.read([{"text": text} for text in texts], truncation)
        return vectors, np.abs(vectors).max(axis=1) > 0, is_cut


class StaticEncoder(SentenceEncoder):
    """Gives a static model's vectors as `SentenceEncoder` does, but from kernels on the CPU, whatever its device."""

    texts_at_once = 1 << 17

    def __init__(self, model: PreTrainedModel, tokenizer: WordTokenizer) -> None:
        from hf_reprlearn.tasks.similarity.static_sums import StaticSums  # numba is slow to import

        super().__init__(model, tokenizer)
        self.sums = StaticSums(model.get_input_embeddings().weight.detach().float().cpu().numpy(), tokenizer)

    def embed(self, texts: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        vectors = self.sums(texts)
        refuse_nan(first := vectors[:, 0].copy())  # scaling spreads a NaN over its row
        found = first != 0
        found[~found] = vectors[~found].any(axis=1)
        return vectors, found


def encoder_for(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, pooling: str | None) -> SentenceEncoder:
    """Return a `StaticEncoder` if all that the model does is to average the rows of a table, to length 1."""
    plain = SentenceEncoder(model, tokenizer, pooling)
    if not (getattr(model.config, "unit_mean", False) and isinstance(tokenizer, WordTokenizer)):
        return plain
    table = model.get_input_embeddings()
    is_table = type(table) is WordEmbedding and not table.training  # an adapter or a running optimizer adds to its rows
    if not (is_table and isinstance(plain.pooling, Pooling) and plain.pooling.kind == "mean"):
        return plain
    has_unknown_vector = plain.unknown_id is not None and table.weight[plain.unknown_id].any()
    return plain if has_unknown_vector or plain.runner.reading.has_window else StaticEncoder(model, tokenizer)
