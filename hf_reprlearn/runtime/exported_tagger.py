"""Running an exported tagger."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.runtime.entities import EntityPredictor, Tagged
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, Windows, by_sentence, passages_of, sentence_batches
from hf_reprlearn.text.word_types import TypedSentences


class ExportedTagger:
    """Tags lists of words, as `Tagger` does with a torch model."""

    def __init__(self, exported: Exported) -> None:
        self.exported, self.labels, self.tokenizer = exported, exported.labels, exported.tokenizer
        self.document_context = bool(exported.config.get("document_context"))

    def __call__(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None, probabilities: bool = False
    ) -> list[Tagged]:
        tags, marginals = self._decode(sentences, document_ids)
        lengths = list(map(len, sentences))
        return by_sentence(lengths, self.labels, tags.tolist(), marginals.tolist() if probabilities else None)

    def tag_ids(
        self, sentences: TypedSentences, document_ids: Sequence[Hashable] | None = None, meanwhile: object = None
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return the index of each word's label, and the marginal probability of that label. Both are `(words,)`.

        onnxruntime keeps this thread busy, so there is no time in which to call `meanwhile`.
        """
        return self._decode(sentences.lists(), document_ids)

    def _decode(
        self, sentences: Sentences, document_ids: Sequence[Hashable] | None
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The graph decodes each window. A sentence that is not exactly one window is then decoded again, whole."""
        lengths, windows = list(map(len, sentences)), Windows(self.tokenizer, passages_of(sentences, document_ids))
        emissions = np.empty((sum(lengths), len(self.labels)), np.float32)
        tags, marginals = np.empty(len(emissions), np.int64), np.empty(len(emissions), np.float32)
        for inputs, kept, places in windows.batches(BATCH_TOKENS):
            found = self.exported.run(["emissions", "tags", "probabilities"], inputs)
            emissions[places], tags[places], marginals[places] = (each[kept] for each in found)
        again = windows.is_cut if document_ids is None else None
        for places, mask in sentence_batches(lengths, BATCH_TOKENS, again):
            scores = {"emissions": emissions[places], "chain": mask}
            found = self.exported.decoder.run(["tags", "probabilities"], scores)
            tags[places[mask]], marginals[places[mask]] = (each[mask] for each in found)
        return tags, marginals


class ExportedEntityPredictor(EntityPredictor):
    """What the `predict.py` of an exported tagger runs."""

    def __init__(self, exported: Exported) -> None:
        self.tagger = ExportedTagger(exported)
