"""Models whose encoder gives each word a row of features, from which a head in NumPy predicts.

Such a head sees a sentence whole, although the encoder reads a long one in overlapping windows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, Windows
from hf_reprlearn.tokenization.word_rules import WordRules

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

LEAK = 0.1  # the slope of the leaky ReLU below zero


class WordFeatures(ABC):
    """Runs a model's encoder, and holds what its head needs.

    Args:
        tokenizer: The model's.
        labels: Its labels.
        settings: The settings of its head.
    """

    def __init__(self, tokenizer: WordRules, labels: Sequence[str], settings: Mapping[str, Any]) -> None:
        self.tokenizer, self.labels, self.settings = tokenizer, labels, settings

    @abstractmethod
    def arrays(self) -> Mapping[str, Floats]:
        """Return the weights of the head."""

    @abstractmethod
    def __call__(self, sentences: Sentences) -> Floats:
        """Return `(words, features)` for all the words of sentences, none of which is empty."""

    def in_windows(self, sentences: Sentences, run: Callable[[dict[str, Integers]], Floats]) -> Floats:
        """Gather the words' features, given what computes them for the tokens of a batch."""
        features = None
        for inputs, kept, places in Windows(self.tokenizer, sentences).batches(BATCH_TOKENS):
            found = run(inputs)
            if features is None:
                features = np.empty((sum(map(len, sentences)), found.shape[2]), np.float32)
            features[places] = found[kept]
        assert features is not None
        return features


class ExportedFeatures(WordFeatures):
    """Runs the encoder with onnxruntime. `settings_field` is where the export's config has the head's settings."""

    def __init__(self, exported: Exported, settings_field: str) -> None:
        super().__init__(exported.tokenizer, exported.labels, exported.config[settings_field])
        self.exported = exported

    def arrays(self) -> Mapping[str, Floats]:
        return self.exported.arrays

    def __call__(self, sentences: Sentences) -> Floats:
        return self.in_windows(sentences, lambda inputs: self.exported.run(["features"], inputs)[0])


def lengths_of(sentences: Sentences) -> Integers:
    return np.fromiter(map(len, sentences), np.int64, len(sentences))


def leaky_relu(values: Floats) -> Floats:
    return np.maximum(values, LEAK * values)
