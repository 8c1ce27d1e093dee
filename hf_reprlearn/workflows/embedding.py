"""The vectors of texts, and their nearest words."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from shutil import copyfileobj
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.data.arrow import storing
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.models.mlp import MlpConfig
from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.storage.files import write_atomically
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config, load_model
from hf_reprlearn.tasks.numeric.encoder import NumericEncoder
from hf_reprlearn.tasks.numeric.inputs import in_groups, is_one
from hf_reprlearn.tasks.similarity.predictor import SentenceEncoder
from hf_reprlearn.tasks.similarity.task import SentenceSimilarity
from hf_reprlearn.tasks.word_vectors.sources import is_vector_file, load_vectors
from hf_reprlearn.tasks.word_vectors.space import WordVectors

logger = logging.getLogger(__name__)

TEXTS_AT_ONCE = 2000

Vectors = WordVectors | SentenceEncoder | NumericEncoder


def embed(
    model: ModelSource | Vectors,
    texts: str | Iterable[Any],
    tokenizer: TokenizerSource | None = None,
    **options: Any,
) -> NDArray[np.float32]:
    """Return a vector for each word or text, `(texts, size)`, or `(size,)` for one string.

    An encoder pools its last layer. With word vectors a text is the mean of its words, and one that has no known word
    gets zeros and a warning. An autoencoder gives its code, and a model of numbers takes vectors in place of texts.

    Args:
        model: Word vectors or any encoder, by its folder, Hub id or file, or loaded.
        texts: Words or texts.
        tokenizer: By default the one saved with the model.
        options: Those of `load_vectors`, and `pooling`: "max", "mean", "first" or "last". By default the model's own.
    """
    vectors = open_vectors(model, tokenizer, **options)
    alone = is_one(texts, vectors.model.config) if isinstance(vectors, NumericEncoder) else isinstance(texts, str)
    blocks = embed_groups(vectors, in_groups([texts] if alone else texts, TEXTS_AT_ONCE))
    result = np.concatenate([np.empty((0, vectors.size), np.float32), *blocks])
    return result[0] if alone else result


def most_similar(
    model: ModelSource | WordVectors,
    positive: str | Sequence[str] = (),
    negative: str | Sequence[str] = (),
    topn: int = 10,
    **options: Any,
) -> list[tuple[str, float]]:
    """Load a model and call `WordVectors.most_similar`. For many questions, call `load_vectors` once."""
    return require_words(open_vectors(model, **options)).most_similar(positive, negative, topn)


def open_vectors(
    model: ModelSource | Vectors,
    tokenizer: TokenizerSource | None = None,
    pooling: str | None = None,
    **options: Any,
) -> Vectors:
    """Load word vectors, or an encoder with its pooling."""
    if isinstance(model, SentenceEncoder | NumericEncoder):
        return model
    if is_exported(model):
        return SentenceEncoder(*load_model(model, tokenizer, task=SentenceSimilarity)[1:], pooling)
    if not isinstance(model, WordVectors) and not is_vector_file(model):
        config = load_config(model, **options) if isinstance(model, str | os.PathLike) else model.config
        if isinstance(config, MlpConfig):
            if pooling is not None:
                raise UserError("This model reads one vector, and has nothing to pool. Leave --pooling out.")
            return NumericEncoder(load_model(model, **options).model)
        if not isinstance(config, VectorsConfig):
            return SentenceEncoder(*load_model(model, tokenizer, task=SentenceSimilarity, **options)[1:], pooling)
    if pooling not in (None, "mean"):
        raise UserError("Word vectors are averaged, so leave --pooling out.")
    return model if isinstance(model, WordVectors) else load_vectors(model, tokenizer, **options)


def require_words(vectors: Vectors) -> WordVectors:
    if not isinstance(vectors, WordVectors):
        raise UserError(
            "This model is an encoder, not one of word vectors, so it has no nearest words. `reprlearn convert MODEL "
            "--output_dir FOLDER` makes one from its input embeddings."
        )
    return vectors


def embed_groups(vectors: Vectors, groups: Iterable[Sequence[str]]) -> Iterator[NDArray[np.float32]]:
    """Stream each group's vectors, and warn at the end about the texts that have none."""
    count, examples = 0, list[str]()
    for texts in filter(len, groups):
        block, found = vectors.embed(texts)
        count += int((~found).sum())
        examples = [*examples, *(f"{texts[index]!r:.40}" for index in np.flatnonzero(~found)[:3])][:3]
        yield block
    if isinstance(vectors, SentenceEncoder):
        vectors.runner.warn()
    if count:
        logger.warning("Unknown to the model, and so given zeros: %s (%d in all).", ", ".join(examples), count)


def save_blocks(path: str | os.PathLike[str], blocks: Iterable[NDArray[np.float32]], size: int) -> int:
    """Write a stream of vectors as one .npy array, and return its rows. The header needs their number first."""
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
