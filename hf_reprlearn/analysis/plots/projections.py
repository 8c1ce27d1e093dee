"""Projecting the vectors of words, texts or numeric examples onto a plane."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from hf_reprlearn.analysis.plots.drawing import COLOURS, new_figure, plot_label
from hf_reprlearn.analysis.texts import sample, texts_of
from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.arrays import is_array_file, labels_beside
from hf_reprlearn.formats.columns import NoLabels
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.numeric.encoder import NumericEncoder
from hf_reprlearn.tasks.numeric.inputs import known_of
from hf_reprlearn.tasks.numeric.reading import read_numeric
from hf_reprlearn.tasks.numeric.rows import NumericOptions
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.workflows.embedding import embed, load_embedder

logger = logging.getLogger(__name__)

_MOST_POINTS = 20_000
_MOST_WORDS_NAMED, _MOST_TEXTS_NAMED, _MOST_TEXTS_IN_PLACE = 150, 30, 8


def projection(
    model: ModelSource,
    *texts: str,
    input_file: str | None = None,
    text_column_names: list[str] | None = None,
    label_column_name: str | None = None,
    labels_file: str | None = None,
    encoding: str | None = None,
    method: str = "pca",
    pooling: str | None = None,
    max_items: int | None = None,
    **loading: Any,
) -> Figure:
    """The vectors of words, texts or numeric examples in two dimensions, coloured by any labels.

    Args:
        model: Any model that `embed` takes.
        *texts: The words or texts. Without these or a file, word vectors show their first words.
        input_file: A file of texts or numeric examples, in place of `texts`. Its labels, if any, are the colours.
        text_column_names: The table's column of text.
        label_column_name: The table's column of labels.
        labels_file: A separate file with the labels of numeric examples.
        encoding: The file's encoding, if it is not UTF-8.
        method: "pca" or "tsne".
        pooling: How a text's vector is made, as in `embed`.
        max_items: The most points. By default a sample of 2,000, or the first 100 words of word vectors.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a scatter plot.
    """
    if method not in ("pca", "tsne"):
        raise UserError(f"--method {method} is not pca or tsne.")
    if max_items is not None and not 3 <= max_items <= _MOST_POINTS:
        raise UserError(f"--max_items {max_items} must be from 3 to {_MOST_POINTS:,}.")
    if texts and input_file is not None:
        raise UserError("Texts and --input_file are both given. Leave one out.")
    loading.pop("device", None)
    space = load_embedder(model, pooling=pooling, **loading)
    found: Iterable[tuple[Any, Any]] = zip(texts, repeat(None))
    if input_file is not None and isinstance(space, NumericEncoder):
        found = _numeric_items(space, input_file, encoding, label_column_name, labels_file)
    elif input_file is not None:
        found = _text_items(input_file, encoding, text_column_names, label_column_name)
    elif not texts and isinstance(space, WordVectors):
        found = zip(space.words[: max_items or 100], repeat(None))
    pairs, total = sample(found, max_items or 2000, 0)
    if len(pairs) < total:
        logger.info("%d of the %d examples are drawn. --max_items sets that.", len(pairs), total)
    items, labels, vectors = _embedded(space, pairs)
    points, titles = _flattened(vectors, method)
    figure, (axes,) = new_figure(size=(8, 6.4))
    _draw_points(figure, axes, points, labels)
    if not isinstance(space, NumericEncoder):
        _name_points(figure, axes, points, items)
    axes.set(xlabel=titles[0], ylabel=titles[1])
    return figure


def _draw_points(figure: Figure, axes: Axes, points: Any, labels: list[Any]) -> None:
    size = 28 if len(points) <= 200 else 9
    if labels[0] is None:
        axes.scatter(points[:, 0], points[:, 1], size, c=COLOURS[0], linewidths=0)
    elif isinstance(labels[0], float):
        figure.colorbar(axes.scatter(points[:, 0], points[:, 1], size, c=labels, linewidths=0), label="Label")
    else:
        classes = sorted(name for name, _ in Counter(labels).most_common(len(COLOURS)))
        groups = {
            plot_label(name): (np.equal(labels, name), colour) for name, colour in zip(classes, COLOURS, strict=False)
        }
        if (rest := ~np.isin(labels, classes)).any():
            groups = {"(others)": (rest, "#cccccc")} | groups
        series = [axes.scatter(points[own, 0], points[own, 1], size, colour, lw=0) for own, colour in groups.values()]
        figure.legend(series, list(groups), loc="outside right upper", markerscale=1.5)


def _name_points(figure: Figure, axes: Axes, points: Any, items: list[Any]) -> None:
    are_words = all(isinstance(item, str) and len(item.split()) == 1 for item in items)
    if len(items) > (_MOST_WORDS_NAMED if are_words else _MOST_TEXTS_NAMED):
        return
    if not are_words and len(items) > _MOST_TEXTS_IN_PLACE:  # they would cover each other
        key = "\n".join(f"{number:>2}  {plot_label(item, 90)}" for number, item in enumerate(items, 1))
        figure.set_figheight(figure.get_figheight() + 0.15 * len(items))
        axes.annotate(key, (0, 0), (0, -40), "axes fraction", "offset points", va="top", family="monospace", size=8)
        items = list(range(1, len(items) + 1))
    middle = (points[:, 0].min() + points[:, 0].max()) / 2
    for item, point in zip(items, points, strict=True):
        side, shift = ("right", -4) if point[0] > middle else ("left", 4)
        axes.annotate(plot_label(item, 60), point, (shift, 3), textcoords="offset points", ha=side, fontsize=9)


def _text_items(
    path: str, encoding: str | None, columns: list[str] | None, label_column: str | None
) -> Iterable[tuple[str, Any]]:
    if columns or label_column or is_table(path, encoding):
        try:
            rows = LabelledReader.load_file(
                path, encoding=encoding, text_column_names=columns, label_column_name=label_column
            )
        except NoLabels:
            if label_column:
                raise
        else:
            if "label" in rows.column_names and len(rows.column_names) == 2:
                labelled = ((row["text"], row["label"]) for row in iter_rows(rows))
                return ((text, ", ".join(label) if isinstance(label, list) else label) for text, label in labelled)
    return zip(texts_of(path, encoding, columns), repeat(None))


def _numeric_items(
    space: NumericEncoder, path: str, encoding: str | None, label_column: str | None, labels_file: str | None
) -> Iterable[tuple[Any, Any]]:
    has_labels = bool(label_column or labels_file or (is_array_file(path) and labels_beside(path)))
    wanted = NumericOptions(has_labels, label_column, encoding=encoding, known=known_of(space.model.config))
    rows = read_numeric(path, wanted, labels_file)
    return zip(rows.features, repeat(None) if rows.labels is None else map(str, rows.labels), strict=False)


def _embedded(space: Embedder, pairs: Sequence[tuple[Any, Any]]) -> tuple[list[Any], list[Any], Any]:
    """Return the items, labels and vectors, without the items that have no vector. `embed` warns of those."""
    vectors = embed(space, [item for item, _ in pairs])
    known = np.flatnonzero(vectors.any(1) | isinstance(space, NumericEncoder)).tolist()
    if len(known) < 3 or vectors.shape[1] < 2:
        raise UserError("A projection needs 3 or more vectors, of 2 or more dimensions. Give texts or --input_file.")
    return [pairs[at][0] for at in known], [pairs[at][1] for at in known], vectors[known]


def _flattened(vectors: Any, method: str) -> tuple[Any, list[str]]:
    if not np.ptp(vectors, axis=0).any():
        raise UserError("All the vectors are the same, so there is nothing to project.")
    if method == "tsne":
        points = TSNE(perplexity=min(30, max((len(vectors) - 1) / 3, 1)), random_state=0).fit_transform(vectors)
        return points, ["t-SNE 1", "t-SNE 2"]
    pca = PCA(2, random_state=0).fit(vectors)
    shares = enumerate(pca.explained_variance_ratio_, 1)
    return pca.transform(vectors), [f"Component {number}, {share:.0%} of the variance" for number, share in shares]
