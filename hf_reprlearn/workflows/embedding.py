"""The vectors of texts, and their nearest words."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.runtime.inputs import Groups
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config
from hf_reprlearn.tasks.pipeline_loading import file_opener, pipelines_with
from hf_reprlearn.tasks.registry import task_name

logger = logging.getLogger(__name__)

_TEXTS_AT_ONCE = 2000


def embed(
    model: ModelSource | Embedder,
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
    embedder = load_embedder(model, tokenizer, **options)
    blocks = embed_groups(embedder, [[texts] if (alone := embedder.is_one(texts)) else texts])
    result = np.concatenate([np.empty((0, embedder.size), np.float32), *blocks])
    return result[0] if alone else result


def most_similar(
    model: ModelSource | Embedder,
    positive: str | Sequence[str] = (),
    negative: str | Sequence[str] = (),
    topn: int = 10,
    **options: Any,
) -> list[tuple[str, float]]:
    """Load a model and call `WordVectors.most_similar`. For many questions, call `load_vectors` once."""
    return load_embedder(model, **options).most_similar(positive, negative, topn)


def load_embedder(
    model: ModelSource | Embedder,
    tokenizer: TokenizerSource | None = None,
    pooling: str | None = None,
    **options: Any,
) -> Embedder:
    """Load a model as its own task embeds, or else as an encoder of texts with its `pooling`."""
    if isinstance(model, Embedder):
        return model
    found = file_opener(model)
    if found is None and not is_exported(model):
        name = task_name(load_config(model, **options) if isinstance(model, str | os.PathLike) else model.config)
        found = next((own for task, own in pipelines_with("load_embedder") if task.name == name), None)
    found = found or next(pipelines_with("takes_any_encoder"))[1]
    return found.load_embedder(model, tokenizer, pooling, **options)


def embed_groups(embedder: Embedder, groups: Groups) -> Iterator[NDArray[np.float32]]:
    """Stream the vectors of the inputs in blocks, and warn at the end about the inputs that have none."""
    count, examples = 0, list[str]()
    for texts in (texts for group in groups for texts in in_groups(group, _TEXTS_AT_ONCE)):
        block, found = embedder.embed(texts)
        count += int((~found).sum())
        examples = [*examples, *(f"{texts[index]!r:.40}" for index in np.flatnonzero(~found)[:3])][:3]
        yield block
    embedder.warn()
    if count:
        logger.warning("Unknown to the model, and so given zeros: %s (%d in all).", ", ".join(examples), count)
