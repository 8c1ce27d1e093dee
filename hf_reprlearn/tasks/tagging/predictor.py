"""Tagging any number of sentences of any length, with our models or a stock one."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.modeling.positions import fit_window
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.nn import CRF, TokenSoftmax
from hf_reprlearn.runtime.entities import Tagged
from hf_reprlearn.runtime.exported_tagger import ExportedTagger
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, Windows, by_sentence, passages_of, sentence_batches
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.tokenization import WordTokenizer


class Tagger:
    """Tags sentences that are already split into words.

    The encoder reads overlapping windows, in batches of similar length. Each word's scores come from the one window in
    which it has context on both sides. Each sentence is then decoded whole, so a CRF's path is well formed across
    windows too.

    Args:
        model: One of our taggers, or a stock `...ForTokenClassification`, which is read at each word's first token.
        tokenizer: The model's tokenizer. Its `model_max_length` is the window, within the model's positions.
        batch_tokens: The most tokens, padding included, in one batch.
    """

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, batch_tokens: int = BATCH_TOKENS
    ) -> None:
        self.model = model
        self.tokenizer = WordTokenizer.from_hub(tokenizer, as_stock=True)
        fit_window(self.tokenizer, model)
        self.batch_tokens = batch_tokens
        self.labels = label_names(model.config)
        self.document_context = bool(getattr(model.config, "document_context", False))
        self.is_ours = any(isinstance(module, TokenClassificationMixin) for module in model.modules())

    @property
    def decoder(self) -> CRF | TokenSoftmax:
        """The layer that turns emissions into tags."""
        return self.model.tagger.decoder if self.is_ours else TokenSoftmax()

    def __call__(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None, probabilities: bool = False
    ) -> list[Tagged]:
        """Tag sentences. Consecutive ones with equal `document_ids` are read together, and others alone."""
        if any(isinstance(sentence, str) for sentence in sentences):
            raise UserError("A Tagger takes each sentence as a list of words. For raw text, use `pipeline`.")
        if isinstance(self.model, ExportedModel):
            return ExportedTagger(self.model.exported)(sentences, document_ids, probabilities)
        tags, marginals = self._decode(sentences, document_ids, probabilities)
        chosen = marginals.gather(1, tags[:, None])[:, 0].tolist() if probabilities else None
        return by_sentence(list(map(len, sentences)), self.labels, tags.tolist(), chosen)

    def distributions(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return the best tags of all the words, `(words,)`, and every tag's marginal probability, `(words, tags)`."""
        tags, marginals = self._decode(sentences, document_ids, True)
        return tags.cpu().numpy(), marginals.cpu().numpy()

    def emit(self, word_ids: Tensor, **inputs: Tensor) -> Tensor:
        """Score every tag at every token of a batch, `(batch, length, tags)`."""
        if not self.is_ours:
            return self.model(**inputs).logits
        # A model that learnt with a stock tokenizer has found its words itself, and reads "U.S." as four.
        finds_words = self.tokenizer.init_kwargs.get("as_stock") and getattr(self.model.config, "piece_kinds", None)
        return self.model.emissions(None if finds_words else word_ids, **inputs)

    def emissions(self, passages: Sentences) -> Tensor:
        """Score every tag for all the words, one passage after another: `(words, tags)`."""
        emissions = torch.empty(sum(map(len, passages)), len(self.labels), device=self.model.device)
        for inputs, kept, places in Windows(self.tokenizer, passages).batches(self.batch_tokens):
            scores = self.emit(**{name: self._tensor(values) for name, values in inputs.items()})
            emissions[self._tensor(places)] = scores[self._tensor(kept)].float()
        refuse_nan(emissions)
        return emissions

    def _decode(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None, with_marginals: bool
    ) -> tuple[Tensor, Tensor]:
        with evaluating(self.model):
            emissions = self.emissions(passages_of(sentences, document_ids))
            tags, marginals = emissions.new_empty(len(emissions), dtype=torch.long), torch.empty_like(emissions)
            for batch in sentence_batches(list(map(len, sentences)), 4 * self.batch_tokens):
                places, mask = map(self._tensor, batch)
                padded = emissions[places]
                tags[places[mask]] = self.decoder.decode(padded, mask)[mask]
                if with_marginals:
                    marginals[places[mask]] = self.decoder.marginals(padded, mask)[mask].float()
        return tags, marginals

    def _tensor(self, values: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(values).to(self.model.device)
