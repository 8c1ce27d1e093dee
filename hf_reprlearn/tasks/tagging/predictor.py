"""Tagging any number of sentences of any length, with our models or a stock one."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.cpu_backend import CpuBackend
from hf_reprlearn.modeling.positions import fit_window
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.nn import CRF
from hf_reprlearn.nn.tagging import TokenSoftmax
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.entities import Tagged, constrained
from hf_reprlearn.runtime.exported_tagger import ExportedTagger
from hf_reprlearn.runtime.name_constraints import Constraint, ListedTags, listed_tags
from hf_reprlearn.runtime.name_places import as_texts
from hf_reprlearn.runtime.spans import Chain, Decoded
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, Windows, by_sentence, passages_of, sentence_batches
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.tasks.word_scores import word_scores
from hf_reprlearn.text.word_types import TypedSentences
from hf_reprlearn.tokenization import WordTokenizer

_Distributions = tuple[NDArray[np.int64], NDArray[np.float32], Chain | None]
_Work = Callable[[], object]

_WORDS_DECODED_AT_ONCE = 2048


class Tagger:
    """Tags sentences that are already split into words.

    The encoder reads overlapping windows, in batches of similar length. Each word's scores come from the one window in
    which it has context on both sides. Each sentence is then decoded whole, so a CRF's path is well formed across
    windows too.

    Args:
        model: One of our taggers, or a stock `...ForTokenClassification`, which is read at each word's first token.
        tokenizer: The model's tokenizer. Its `model_max_length` is the window, within the model's positions.
        batch_tokens: The most tokens, padding included, in one batch.
        names_file: A list of names that are always found, in place of one that is saved with the tokenizer. "none"
            turns that off.

    Attributes:
        backend: Runs the model on the CPU kernels, if the model allows it.
        calibration: The model's calibration. It changes probabilities, but no tag.

    Examples:
        >>> from transformers import AutoModelForTokenClassification, AutoTokenizer
        >>> model = AutoModelForTokenClassification.from_pretrained("my-tagger")
        >>> tagger = hf_reprlearn.Tagger(model, AutoTokenizer.from_pretrained("my-tagger"))
        >>> tagger([["Paris", "thanked", "Ada"]])[0].tags
        ['B-LOC', 'O', 'B-PER']
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        batch_tokens: int = BATCH_TOKENS,
        names_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self.model = model
        self.tokenizer = WordTokenizer.from_hub(tokenizer, as_stock=True)
        fit_window(self.tokenizer, model)
        self.batch_tokens = batch_tokens
        self.names_file = None if names_file is None else os.fspath(names_file)
        self.backend = CpuBackend()
        self.labels = label_names(model.config)
        self.calibration = Calibration.of(model.config)
        self.document_context = bool(getattr(model.config, "document_context", False))
        self.is_ours = any(isinstance(module, TokenClassificationMixin) for module in model.modules())

    @property
    def decoder(self) -> CRF | TokenSoftmax:
        """The layer that turns emissions into tags."""
        return self.model.tagger.decoder if self.is_ours else TokenSoftmax()

    @cached_property
    def names(self) -> ListedTags | None:
        """The name list, if there is one."""
        return listed_tags(self.names_file, self.labels, self.tokenizer)

    def constraint(self, sentences: TypedSentences) -> Constraint | None:
        """Find the listed names that are whole words of these sentences. Return None if there are none."""
        return constrained(as_texts(sentences), self.names, None)[1] if self.names else None

    def __call__(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None, probabilities: bool = False
    ) -> list[Tagged]:
        """Tag sentences.

        Args:
            sentences: Each sentence as a list of words.
            document_ids: One for each sentence. Consecutive sentences with equal ids are read together. By default each
                is read alone.
            probabilities: Whether to also return the marginal probability of each tag.

        Returns:
            For each sentence its `tags`, and their `probabilities` or None.
        """
        if any(isinstance(sentence, str) for sentence in sentences):
            raise UserError("A Tagger takes each sentence as a list of words. For raw text, use `pipeline`.")
        typed, lengths = TypedSentences.of(sentences), list(map(len, sentences))
        if (constraint := self.constraint(typed)) is not None:
            tags, of_tags, _ = self.tag_ids(typed, document_ids, constraint=constraint)
            labels, tags = constraint.tags.labels, constraint.with_added_tags(tags)
            return by_sentence(lengths, labels, tags.tolist(), of_tags.tolist() if probabilities else None)
        if isinstance(self.model, ExportedModel):
            return ExportedTagger(self.model.exported)(sentences, document_ids, probabilities)
        tags, marginals, _ = self._decode(typed, document_ids, probabilities)
        chosen = marginals[np.arange(len(tags)), tags].tolist() if probabilities else None
        return by_sentence(lengths, self.labels, tags.tolist(), chosen)

    def tag_ids(
        self,
        sentences: TypedSentences,
        document_ids: Sequence[Hashable] | None = None,
        meanwhile: _Work | None = None,
        constraint: Constraint | None = None,
    ) -> Decoded:
        """Return the index of every word's best tag, and the probabilities that its span's score is made of.

        `meanwhile` is called in this thread, perhaps more than once, if other threads can run the kernels in that time.
        The name list counts only through a `constraint`.
        """
        if isinstance(self.model, ExportedModel):
            return ExportedTagger(self.model.exported).tag_ids(sentences, document_ids, constraint=constraint)
        if constraint is None:
            return _chosen(*self._decode(sentences, document_ids, True, meanwhile))
        emissions = self.word_emissions(sentences, document_ids, meanwhile)
        constraint.apply(emissions, isinstance(self.decoder, CRF))
        return self.decode(emissions, sentences.lengths, self.calibration)

    def distributions(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return the best tags, `(words,)`, and each tag's marginal probability, `(words, tags)`, without any list."""
        return self._decode(TypedSentences.of(sentences), document_ids, True)[:2]

    def word_emissions(
        self, sentences: TypedSentences, document_ids: Sequence[Hashable] | None, meanwhile: _Work | None = None
    ) -> NDArray[np.float32]:
        """Run only the encoder, and return the `(words, tags)` scores that `decode` takes."""
        if (emissions := self._word_scores(sentences, document_ids, meanwhile)) is not None:
            refuse_nan(emissions)
            return emissions
        with evaluating(self.model), self.backend.serving(self.model):
            return self.emissions(passages_of(sentences.lists(), document_ids)).cpu().numpy()

    def decode(self, emissions: NDArray[np.float32], lengths: NDArray[np.int64], calibration: Calibration) -> Decoded:
        """Return what `tag_ids` would under this `calibration`, given the `word_emissions` of sentences."""
        return _chosen(*self._decode_ragged(emissions, lengths, calibration))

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
        self,
        sentences: TypedSentences,
        document_ids: Sequence[Hashable] | None,
        with_marginals: bool,
        meanwhile: _Work | None = None,
    ) -> _Distributions:
        if (emissions := self._word_scores(sentences, document_ids, meanwhile)) is not None:
            refuse_nan(emissions)
        elif with_marginals and self.calibration != Calibration():  # which only the decoder for the CPU applies
            emissions = self.word_emissions(sentences, document_ids)
        else:
            return self._decode_batches(sentences, document_ids, with_marginals)
        return self._decode_ragged(emissions, sentences.lengths, self.calibration)

    def _decode_ragged(
        self, emissions: NDArray[np.float32], lengths: NDArray[np.int64], calibration: Calibration
    ) -> _Distributions:
        decoder, temperature, whole_spans = self.decoder, calibration.temperature, calibration.whole_spans
        if len(emissions) <= _WORDS_DECODED_AT_ONCE:
            tags, *chain = decoder.decode_ragged(emissions, lengths, temperature)
            return tags, chain[0].astype(np.float32), Chain(*chain) if whole_spans else None
        tags, marginals = np.empty(len(emissions), np.int64), np.empty(emissions.shape, np.float32)
        forward, factors = np.empty(emissions.shape if whole_spans else 0), np.empty((len(self.labels),) * 2)
        edges = np.concatenate([[0], lengths.cumsum()])

        def decode(rows: tuple[int, int]) -> None:
            words = slice(edges[rows[0]], edges[rows[1]])
            found = decoder.decode_ragged(emissions[words], lengths[slice(*rows)], temperature)
            tags[words], marginals[words] = found[:2]
            if whole_spans:
                forward[words], factors[:] = found[2:]

        firsts = edges.searchsorted(range(0, len(tags), _WORDS_DECODED_AT_ONCE)).tolist()
        self.backend.threads.for_each(decode, pairwise(sorted({*firsts, len(lengths)})))
        return tags, marginals, Chain(marginals, forward, factors) if whole_spans else None

    def _word_scores(
        self, sentences: TypedSentences, document_ids: Sequence[Hashable] | None, meanwhile: _Work | None
    ) -> NDArray[np.float32] | None:
        """Return the emissions, if the backend can compute them from the words' types alone."""
        model = self.model
        if not isinstance(model, TokenClassificationMixin) or (head := model.kernel_head()) is None:
            return None
        if (weights := self.backend.weights(model.encoder, head)) is None:
            return None
        if document_ids is not None:
            documents = groupby(zip(document_ids, sentences.lengths.tolist(), strict=True), key=lambda pair: pair[0])
            lengths = [sum(length for _, length in document) for _, document in documents]
            sentences = sentences._replace(lengths=np.array(lengths, np.int64))
        return word_scores(self.backend, weights, self.tokenizer, sentences, self.batch_tokens, meanwhile)

    def _decode_batches(
        self, sentences: TypedSentences, document_ids: Sequence[Hashable] | None, with_marginals: bool
    ) -> _Distributions:
        """Decode on the model's device, without calibration."""
        with evaluating(self.model), self.backend.serving(self.model):
            emissions = self.emissions(passages_of(sentences.lists(), document_ids))
            tags, marginals = emissions.new_empty(len(emissions), dtype=torch.long), torch.empty_like(emissions)
            for batch in sentence_batches(sentences.lengths.tolist(), 4 * self.batch_tokens):
                places, mask = map(self._tensor, batch)
                padded = emissions[places]
                tags[places[mask]] = self.decoder.decode(padded, mask)[mask]
                if with_marginals:
                    marginals[places[mask]] = self.decoder.marginals(padded, mask)[mask].float()
        return tags.cpu().numpy(), marginals.cpu().numpy(), None

    def _tensor(self, values: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(values).to(self.model.device)


def _chosen(tags: NDArray[np.int64], marginals: NDArray[np.float32], chain: Chain | None) -> Decoded:
    return Decoded(tags, marginals[np.arange(len(tags)), tags], chain)
