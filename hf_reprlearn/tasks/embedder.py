"""What `embed` asks of a model that gives each input one vector."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from shutil import copyfileobj
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.storage.files import write_atomically


class Embedder(ABC):
    """Maps words, texts or numeric examples to vectors of `size` numbers. `embed` is given `texts_at_once` of them."""

    size: int
    texts_at_once = 2000

    @abstractmethod
    def embed(self, items: Sequence[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Return `(items, size)` vectors, and which items have one. The others get zeros."""

    def is_one(self, inputs: Any) -> bool:
        """Whether this is a single input, and not a collection."""
        return isinstance(inputs, str)

    def read(self, inputs: Inputs) -> Groups:
        """Read a command's arguments, a file or standard input as groups of items for `embed`."""
        return inputs.single_texts()

    def embed_truncated(self, items: Sequence[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_]]:
        """As `embed`, but cut texts to the model's window, and also return which were cut. Word vectors have none."""
        return *self.embed(items), np.zeros(len(items), dtype=bool)

    def most_similar(self, positive: Any = (), negative: Any = (), topn: int = 10) -> list[tuple[str, float]]:
        """Return the nearest words with their cosines. Only word vectors have any."""
        raise UserError(
            "This model is an encoder, not one of word vectors, so it has no nearest words. `reprlearn convert MODEL "
            "--output_dir FOLDER` makes one from its input embeddings."
        )


def save_vectors(path: str | os.PathLike[str], blocks: Iterable[NDArray[np.float32]], size: int) -> int:
    """Write blocks of vectors as one .npy array, and return the number of rows, which the header needs first."""
    from hf_reprlearn.data.arrow import storing  # which imports `datasets`

    with write_atomically(path) as stream, tempfile.TemporaryFile() as waiting:
        rows = 0
        for block in blocks:
            with storing():
                waiting.write(block.astype("<f4").tobytes())
            rows += len(block)
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": (rows, size)})
        waiting.seek(0)
        copyfileobj(waiting, stream)
    return rows
