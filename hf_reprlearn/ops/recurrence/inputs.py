"""What the recurrent kernels take: an encoder's weights as float32 arrays in torch's layouts, and its tokens."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Key = str | bytes
Encode = Callable[[list[Any]], tuple[Integers, Integers]]


class Affine(NamedTuple):
    """y = weight @ x + bias, with a weight of `(outputs, inputs)`."""

    weight: Floats
    bias: Floats


class Direction(NamedTuple):
    """One direction of a layer. Each part has one output for each unit and gate: 1 (Elman), 3 (GRU) or 4 (LSTM)."""

    of_input: Affine
    of_state: Affine


class Spelling(NamedTuple):
    """A `CharCNN`: the vectors of the characters, and the filters of each width."""

    characters: Floats
    filters: list[Affine]


class Weights(NamedTuple):
    """`words` is the table of word vectors, `layers` have one direction or two, and `output` is a head's layer."""

    words: Floats
    spelling: Spelling | None
    layers: list[list[Direction]]
    output: Affine | None

    def affines(self) -> list[Affine]:
        """List the filters, the parts of the recurrent layers, and the output layer."""
        parts = [affine for layer in self.layers for direction in layer for affine in direction]
        return (self.spelling.filters if self.spelling else []) + parts + ([self.output] if self.output else [])

    def dense_arrays(self) -> list[Floats]:
        """List every array but `words`."""
        arrays = [array for affine in self.affines() for array in affine]
        return arrays + ([self.spelling.characters] if self.spelling else [])


class Sequences(NamedTuple):
    """Sequences of tokens that lie end to end.

    Attributes:
        keys: Name the distinct tokens.
        encode: Maps some keys to their token ids, `(keys,)`, and their character ids, `(keys, width)`.
        vocabulary: Any value, which differs from that of an earlier call if `encode` may now give other ids.
        indices: The index of each token's key, `(tokens,)`.
        lengths: The tokens in each sequence, `(sequences,)`.
        meanwhile: Other work of the caller's, which it may do, any number of times, while helpers run a layer.
    """

    keys: Sequence[Key]
    encode: Encode
    vocabulary: object
    indices: Integers
    lengths: Integers
    meanwhile: Callable[[], object] | None = None
