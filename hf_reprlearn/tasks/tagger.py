"""Tagging any number of sentences of any length, with our models or a stock one."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.nn import TokenSoftmax
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.text.windows import batches_by_length, cut_windows
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.encoded_words import EncodedWords

BATCH_TOKENS = 4096
_CONTEXT_SHARE = 8  # an eighth of a window, at each inner edge, is context only


class Tagged(NamedTuple):
    """A sentence's tags and, if they were asked for, the marginal probability of each."""

    tags: list[str]
    probabilities: list[float] | None


class Tagger:
    """Tags sentences that are already split into words.

    The encoder reads overlapping windows, in batches of similar length. Each word's scores come from the one window in
    which it has context on both sides. Each sentence is then decoded whole, so a CRF's path is well formed across
    windows too.

    Args:
        model: One of our taggers, or a stock `...ForTokenClassification`, which is read at each word's first token.
        tokenizer: The model's tokenizer. Its `model_max_length` is the window.
        batch_tokens: The most tokens, padding included, in one batch.
    """

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, batch_tokens: int = BATCH_TOKENS
    ) -> None:
        self.model = model
        self.tokenizer = WordTokenizer.from_hub(tokenizer)
        self.batch_tokens = batch_tokens
        self.labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
        self.is_ours = any(isinstance(module, TokenClassificationMixin) for module in model.modules())

    def __call__(
        self,
        sentences: Sequence[Sequence[str]],
        document_ids: Sequence[Hashable] | None = None,
        probabilities: bool = False,
    ) -> list[Tagged]:
        """Tag sentences. Neighbours with equal `document_ids` are each other's context; without them, none is."""
        if any(isinstance(sentence, str) for sentence in sentences):
            raise UserError("A Tagger takes each sentence as a list of words. For raw text, use `pipeline`.")
        passages = sentences
        if document_ids is not None:
            documents = groupby(zip(document_ids, sentences, strict=True), key=lambda pair: pair[0])
            passages = [[word for _, words in document for word in words] for _, document in documents]
        was_training = self.model.training
        try:
            self.model.eval()
            with torch.inference_mode(), fast_linear(self.model):
                return self._decode(self._emissions(passages), [len(words) for words in sentences], probabilities)
        finally:
            self.model.train(was_training)

    def _emissions(self, passages: Sequence[Sequence[str]]) -> Tensor:
        """Score every tag for all the words, one passage after another: `(words, tags)`."""
        encoded = EncodedWords(self.tokenizer, list(chain.from_iterable(passages)))
        sizes, capacity, device = encoded.sizes.tolist(), encoded.capacity, self.model.device
        edges = [0, *accumulate(map(len, passages))]
        cuts = [cut_windows(sizes[start:end], capacity, capacity // _CONTEXT_SHARE) for start, end in pairwise(edges)]
        windows = np.array(list(chain.from_iterable(cuts)), dtype=np.int64).reshape(-1, 4)
        windows += np.repeat(np.array(edges[:-1], np.int64), [len(cut) for cut in cuts])[:, None]
        lengths = np.minimum(encoded.before[windows[:, 1]] - encoded.before[windows[:, 0]], capacity).tolist()

        emissions = torch.empty(len(sizes), len(self.labels), device=device)
        for batch in batches_by_length(lengths, self.batch_tokens):
            inputs = encoded.batch(windows[batch, 0], windows[batch, 1])
            inputs = {name: values.to(device) for name, values in inputs.items()}
            word_ids = inputs.pop("word_ids")
            scores = self.model.emissions(word_ids, **inputs) if self.is_ours else self.model(**inputs).logits
            start, _, keep_start, keep_end = word_ids.new_tensor(windows[batch]).split(1, dim=1)
            places = start + word_ids  # (batch, length)
            kept = word_starts(word_ids) & (keep_start <= places) & (places < keep_end)
            emissions[places[kept]] = scores[kept].float()
        if emissions.isnan().any():
            raise UserError("The model gives NaN scores. Its training diverged, or it overflows in half precision.")
        return emissions

    def _decode(self, emissions: Tensor, lengths: list[int], with_probabilities: bool) -> list[Tagged]:
        """Decode consecutive sentences of these lengths from `(words, tags)` scores."""
        decoder = self.model.tagger.decoder if self.is_ours else TokenSoftmax()
        edges = [0, *accumulate(lengths)]
        tags = emissions.new_empty(edges[-1], dtype=torch.long)
        probabilities = emissions.new_empty(edges[-1])
        for batch in batches_by_length(lengths, 4 * self.batch_tokens):
            start, end = tags.new_tensor([edges[index : index + 2] for index in batch]).split(1, dim=1)
            places = start + torch.arange(lengths[batch[0]], device=tags.device)  # (batch, length)
            mask = places < end
            padded = emissions[places * mask]
            best = decoder.decode(padded, mask)[mask]
            tags[places[mask]] = best
            if with_probabilities:
                probabilities[places[mask]] = decoder.marginals(padded, mask)[mask].gather(1, best[:, None])[:, 0]
        names, values = [self.labels[index] for index in tags.tolist()], probabilities.tolist()
        return [
            Tagged(names[start:end], values[start:end] if with_probabilities else None)
            for start, end in pairwise(edges)
        ]
