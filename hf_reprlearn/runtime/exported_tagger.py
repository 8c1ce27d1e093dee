"""Running an exported tagger."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.entities import EntityPredictor, Tagged
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.name_constraints import Constraint, ListedTags, listed_tags
from hf_reprlearn.runtime.spans import Chain, Decoded
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, Windows, by_sentence, passages_of, sentence_batches
from hf_reprlearn.text.word_types import TypedSentences

CHAIN_OUTPUTS = ("tag_probabilities", "log_forward", "transition_factors")
"""The further outputs of a decoder whose spans are scored as wholes. They make up a `Chain`."""

_RULED_OUT = -1e6  # far below any score, and far above the graph's own score of a forbidden transition


class ExportedTagger:
    """Tags lists of words, as `Tagger` does with a torch model."""

    def __init__(self, exported: Exported) -> None:
        self.exported, self.labels, self.tokenizer = exported, exported.labels, exported.tokenizer
        self.document_context = bool(exported.config.get("document_context"))
        self.whole_spans = Calibration.of(exported.config).whole_spans

    @cached_property
    def names(self) -> ListedTags | None:
        """The name list that was exported with the model."""
        return listed_tags(None, self.labels, self.tokenizer)

    @cached_property
    def _is_crf(self) -> bool:
        """Whether the decoder is a CRF that forbids ill-formed tags. `export.json` does not say, so the graph is asked.

        It gets a sentence of one word for each tag, with that tag all but certain. Such a CRF refuses I-X there.
        """
        certain = np.eye(len(self.labels), dtype=np.float32)[:, None] * 1e3
        (tags,) = self.exported.decoder.run(["tags"], {"emissions": certain, "chain": np.ones(certain.shape[:2], bool)})
        return bool((tags[:, 0] != np.arange(len(tags))).any())

    def __call__(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None, probabilities: bool = False
    ) -> list[Tagged]:
        tags, marginals, _ = self._decode(sentences, document_ids)
        lengths = list(map(len, sentences))
        return by_sentence(lengths, self.labels, tags.tolist(), marginals.tolist() if probabilities else None)

    def tag_ids(
        self,
        sentences: TypedSentences,
        document_ids: Sequence[Hashable] | None = None,
        meanwhile: object = None,
        constraint: Constraint | None = None,
    ) -> Decoded:
        """Return the index of each word's label, and the probabilities that its span's score is made of.

        onnxruntime keeps this thread busy, so there is no time in which to call `meanwhile`.
        """
        return self._decode(sentences.lists(), document_ids, constraint)

    def _decode(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None, constraint: Constraint | None = None
    ) -> Decoded:
        """The graph decodes each window. A sentence is decoded again if it has a listed name, or is not one window."""
        lengths, windows = list(map(len, sentences)), Windows(self.tokenizer, passages_of(sentences, document_ids))
        emissions = np.empty((sum(lengths), len(self.labels)), np.float32)
        names = ["tags", "probabilities", *CHAIN_OUTPUTS * self.whole_spans]
        by_word: list[NDArray[Any]] = [np.empty(len(emissions), np.int64), np.empty(len(emissions), np.float32)]
        by_word += [np.empty_like(emissions), np.empty_like(emissions)] if self.whole_spans else []
        found = []
        for inputs, kept, places in windows.batches(BATCH_TOKENS):
            found = self.exported.run(["emissions", *names], inputs)
            for whole, part in zip([emissions, *by_word], found, strict=False):
                whole[places] = part[kept]
        again = windows.is_cut if document_ids is None else None
        if constraint is not None:
            constraint.apply(emissions, self._is_crf, _RULED_OUT)
            again = again and (constraint.touched_sentences() | again).tolist()
        for places, mask in sentence_batches(lengths, BATCH_TOKENS, again):
            found = self.exported.decoder.run(names, {"emissions": emissions[places], "chain": mask})
            for whole, part in zip(by_word, found, strict=False):
                whole[places[mask]] = part[mask]
        if not (self.whole_spans and found):
            return Decoded(by_word[0], by_word[1])
        tags, probabilities, marginals, log_forward = by_word
        return Decoded(tags, probabilities, Chain(marginals, np.exp(log_forward, dtype=np.float64), found[-1]))


class ExportedEntityPredictor(EntityPredictor):
    """What the `predict.py` of an exported tagger runs."""

    def __init__(self, exported: Exported) -> None:
        self.tagger = ExportedTagger(exported)
