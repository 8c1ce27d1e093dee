"""Running a recurrent encoder from the types of its words, with whatever its weights are at that moment."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from hf_reprlearn.ops.recurrence.inputs import Floats, Sequences, Weights
from hf_reprlearn.ops.recurrence.network import Network
from hf_reprlearn.ops.recurrence.type_cache import TypeCache
from hf_reprlearn.ops.threads import Threads

CACHE_BYTES = 96 * 2**20

_MOST_TYPES = 2**16
_MOST_CACHES = 4


class _Snapshot:
    """A `Network`, the bytes that it was built from, and those of its caches that no call is using.

    Comparing the bytes is the only sure way to notice a change. torch's version counters miss writes through `.data`
    and NumPy.
    """

    def __init__(self, weights: Weights, signature: object) -> None:
        arrays = weights.dense_arrays()
        self.signature, self.copies = signature, [bytearray(array.data) for array in arrays]
        self.network = Network(weights) if all(np.isfinite(array).all() for array in arrays) else None
        self.idle: deque[TypeCache] = deque(maxlen=_MOST_CACHES)


class Runner:
    """Keeps the packed weights and the cache of word types from call to call, for as long as the weights stay the same.

    A call takes a cache for itself, and puts it back when it has succeeded. One that finds none starts an empty one. So
    no thread waits for another, and a fork or an interrupt leaves neither a lock nor a half-written row behind.
    """

    def __init__(self, threads: Threads) -> None:
        self.threads = threads
        self._snapshot: _Snapshot | None = None

    def __call__(self, weights: Weights, sequences: Sequences, batch_tokens: int) -> Floats | None:
        """Return `(tokens, outputs)`, or None if a weight outside the table of word vectors is not finite.

        At most `batch_tokens` tokens advance together, unless they are one sequence.
        """
        lengths, words = sequences.lengths, weights.words
        if lengths.sum() != len(sequences.indices) or lengths.min(initial=0) < 0:
            raise ValueError(f"The lengths of the sequences do not add up to their {len(sequences.indices)} tokens.")
        snapshot = self._snapshot_of(weights, sequences.vocabulary)
        if (network := snapshot.network) is None:
            return None
        if not lengths.any():
            return np.empty((0, network.output_size), np.float32)
        capacity = max(min(CACHE_BYTES // (4 * (network.type_width + words.shape[1])), _MOST_TYPES), 1)
        try:
            cache = snapshot.idle.pop()
        except IndexError:
            cache = TypeCache(network, words.shape[1], capacity)

        def fits(part: Sequences) -> bool:  # Each later layer needs a row like the cache's for every token.
            return max(len(part.keys), len(part.indices) if len(network.layers) > 1 else 0) <= capacity

        outputs = []
        for part in _parts(sequences._replace(lengths=lengths[lengths > 0]), fits):
            own = cache if len(part.keys) <= capacity else TypeCache(network, words.shape[1], len(part.keys))
            slots = own.look_up(part.keys, part.encode, words, self.threads)
            rows = slots[part.indices]
            outputs.append(network.run(own.table, rows, part.lengths, batch_tokens, self.threads, part.meanwhile))
        snapshot.idle.append(cache)
        return np.concatenate(outputs) if len(outputs) > 1 else outputs[0]

    def _snapshot_of(self, weights: Weights, vocabulary: object) -> _Snapshot:
        snapshot, arrays = self._snapshot, weights.dense_arrays()
        signature = vocabulary, weights.words.shape, [array.shape for array in arrays]
        if snapshot is None or snapshot.signature != signature or snapshot.copies != [each.data for each in arrays]:
            self._snapshot = snapshot = _Snapshot(weights, signature)
        return snapshot


def _parts(sequences: Sequences, fits: Callable[[Sequences], bool]) -> Iterator[Sequences]:
    """Halve the sequences until each part fits, or is a single one."""
    if fits(sequences) or len(sequences.lengths) == 1:
        yield sequences
        return
    halves = np.array_split(sequences.lengths, 2)
    for tokens, lengths in zip(np.split(sequences.indices, [halves[0].sum()]), halves, strict=True):
        used, indices = np.unique(tokens, return_inverse=True)
        keys = [sequences.keys[at] for at in used.tolist()]
        yield from _parts(sequences._replace(keys=keys, indices=indices, lengths=lengths), fits)
