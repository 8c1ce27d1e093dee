"""The vectors of texts, and their nearest words."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.modeling.configuration import reads_text
from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.runtime.inputs import Groups
from hf_reprlearn.runtime.texts import each_input, in_groups
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config
from hf_reprlearn.tasks.pipeline_loading import file_opener, pipelines_with
from hf_reprlearn.tasks.registry import task_name

logger = logging.getLogger(__name__)

Block = tuple[NDArray[np.float32], NDArray[np.bool_]]
"""Vectors, and which of their texts were cut."""

_ROWS_NAMED = 20


@overload
def embed(
    model: ModelSource | Embedder,
    texts: str | Iterable[Any],
    tokenizer: TokenizerSource | None = None,
    *,
    return_truncated: Literal[False] = False,
    **options: Any,
) -> NDArray[np.float32]: ...


@overload
def embed(
    model: ModelSource | Embedder,
    texts: str | Iterable[Any],
    tokenizer: TokenizerSource | None = None,
    *,
    return_truncated: Literal[True],
    **options: Any,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]: ...


def embed(
    model: ModelSource | Embedder,
    texts: str | Iterable[Any],
    tokenizer: TokenizerSource | None = None,
    *,
    truncation: bool = False,
    return_truncated: bool = False,
    **options: Any,
) -> Any:
    """Compute a vector for each word or text.

    An encoder pools its last layer, and a long text's windows. A sentence-transformers model also runs its own modules.
    With word vectors a text is the mean of its words, and one that has no known word gets zeros and a warning. An
    autoencoder gives its code. In place of texts, a model of numbers takes vectors, and one of images takes paths,
    Pillow images or arrays.

    Args:
        model: Word vectors or any encoder: a folder, a Hub id, a file of vectors, a loaded model, or what
            `load_embedder` returns.
        texts: One word or text, or any iterable of them.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        truncation: Cut a long text to the model's window. A warning names those rows, unless `return_truncated` is set.
        return_truncated: Also return which texts were cut.
        **options: `pooling` and the loading options of `load_embedder`.

    Returns:
        A float32 array, `(texts, size)`, or `(size,)` for one string. With `return_truncated`, that and a boolean for
            each text.

    Examples:
        >>> hf_reprlearn.embed("my-tagger", ["Ada visited Lisbon.", "It rained."]).shape
        (2, 128)
    """
    embedder = load_embedder(model, tokenizer, **options)
    items: Any = [texts] if (alone := embedder.is_one(texts)) else texts
    needs_no_check = alone or (type(items) is list and set(map(type, items)) == {str})
    blocks = embed_groups(embedder, [items if needs_no_check else each_input(items)], truncation)
    empty, rows = np.empty((0, embedder.size), np.float32), 0 if alone else slice(None)
    if not return_truncated:
        parts = list(naming_cuts(blocks))
        return (parts[0] if len(parts) == 1 else np.concatenate([empty, *parts]))[rows]
    return tuple(np.concatenate(parts)[rows] for parts in zip((empty, np.empty(0, bool)), *blocks, strict=True))


def most_similar(
    model: ModelSource | Embedder,
    positive: str | Sequence[str] = (),
    negative: str | Sequence[str] = (),
    topn: int = 10,
    **options: Any,
) -> list[tuple[str, float]]:
    """Load word vectors, and find the words nearest to a word or an analogy.

    For many queries, call `load_vectors` once, and then its `most_similar`.

    Args:
        model: Word vectors: a file, a folder, a Hub id, or a loaded model.
        positive: A word, or words whose vectors are added.
        negative: A word, or words whose vectors are subtracted.
        topn: The number of words to return.
        **options: The options of `load_vectors`.

    Returns:
        `(word, cosine)` for each, the nearest first. The given words are left out.

    Examples:
        >>> [word for word, cosine in hf_reprlearn.most_similar("vectors.txt", "king", topn=1)]
        ['man']
    """
    return load_embedder(model, **options).most_similar(positive, negative, topn)


def load_embedder(
    model: ModelSource | Embedder,
    tokenizer: TokenizerSource | None = None,
    pooling: str | None = None,
    **options: Any,
) -> Embedder:
    """Load a model once, to give it to `embed` many times.

    Args:
        model: Word vectors or any encoder: a folder, a Hub id, a file of vectors, or a loaded model.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        pooling: How an encoder's token vectors become one: "max", "mean", "first" or "last". By default the model's
            own.
        **options: Loading options, such as `revision` and `token`. For a file of vectors, those of `load_vectors`.

    Returns:
        An object to pass as the `model` of `embed`. Its `size` is the width of the vectors.

    Examples:
        >>> embedder = hf_reprlearn.load_embedder("my-tagger", pooling="max")
        >>> hf_reprlearn.embed(embedder, "Lisbon").shape == (embedder.size,)
        True
    """
    model = expand_home(model)
    if isinstance(model, Embedder):
        return model
    found = file_opener(model)
    if found is None and not is_exported(model):
        config = load_config(model, **options) if isinstance(model, str | os.PathLike) else model.config
        # A model that reads no text embeds as the tasks of its architecture do, even if it has no head.
        names = [task_name(config)] if reads_text(config) else [each.task for each in config.models.values()]
        found = next((own for task, own in pipelines_with("load_embedder") if task.name in names), None)
    found = found or next(pipelines_with("takes_any_encoder"))[1]
    return found.load_embedder(model, tokenizer, pooling, **options)


def embed_groups(embedder: Embedder, groups: Groups, truncation: bool = False) -> Iterator[Block]:
    """Stream the vectors of the inputs in blocks, and warn at the end about the inputs that have none."""
    count, examples = 0, list[str]()
    for texts in (texts for group in groups for texts in in_groups(group, embedder.texts_at_once)):
        if truncation:
            block, found, is_cut = embedder.embed_truncated(texts)
        else:
            (block, found), is_cut = embedder.embed(texts), np.zeros(len(texts), dtype=bool)
        count += int((~found).sum())
        examples = [*examples, *(f"{texts[index]!r:.40}" for index in np.flatnonzero(~found)[:3])][:3]
        yield block, is_cut
    if count:
        logger.warning("Unknown to the model, and so given zeros: %s (%d in all).", ", ".join(examples), count)


def naming_cuts(blocks: Iterable[Block]) -> Iterator[NDArray[np.float32]]:
    """Stream the vectors alone, for an array. It has no place for a mark, so a warning names the rows that were cut."""
    done, rows = 0, list[int]()
    for vectors, is_cut in blocks:
        rows += (done + np.flatnonzero(is_cut)).tolist()
        done += len(vectors)
        yield vectors
    if rows:
        named = ", ".join(map(str, rows[:_ROWS_NAMED])) + ", ..." * (len(rows) > _ROWS_NAMED)
        logger.warning("%d of %d texts were truncated. Their rows, counted from 0: %s", len(rows), done, named)
