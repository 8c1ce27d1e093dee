"""The tree of a text, with the label that a recursive network gives each phrase."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hf_reprlearn.analysis.plots.drawing import new_figure, plot_label, require_length
from hf_reprlearn.modeling.sequence_classification import TASK
from hf_reprlearn.tasks.classification.trees.display import class_colours, places_of
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.pipeline_loading import pipeline

_MOST_WRITTEN, _MOST_DRAWN = 100, 50_000
_INCHES_A_LETTER, _LEAST_LETTERS, _LONGEST_WORD = 0.085, 3, 20


def phrases(model: ModelSource, text: str, *, given_trees: bool = False, **loading: Any) -> Figure:
    """A recursive network's tree of a text, with each phrase in the colour of its label.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        text: The text to classify.
        given_trees: Read the text as a bracketed tree, instead of finding its brackets.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with the tree.
    """
    classifier = pipeline(TASK, model, phrases=True, given_trees=given_trees, **loading)
    (result,) = classifier([text])
    found, places = result["phrases"], places_of(result["phrases"])
    leaves = (phrase for phrase, place in zip(found, places, strict=True) if place.height == 0)
    words = [result["text"][phrase["start"] : phrase["end"]] for phrase in leaves]
    require_length(len(words), _MOST_DRAWN)
    are_written = len(words) <= _MOST_WRITTEN
    widths = np.array([np.clip(len(word), _LEAST_LETTERS, _LONGEST_WORD) + 1 for word in words])
    middles = widths.cumsum() - widths / 2

    points, reach = np.zeros((len(places), 2)), [list[float]() for _ in places]  # where the parts of each phrase are
    for at, place in reversed(list(enumerate(places))):
        points[at] = np.mean(reach[at]) if reach[at] else middles[place.first], place.height
        reach[place.parent].append(points[at, 0])
    above = points[[place.parent for place in places[1:]]]
    corners = np.stack([points[1:, 0], above[:, 1]], axis=1)

    top = places[0].height
    size = (max(_INCHES_A_LETTER * widths.sum() + 0.6, 6.4), 1.5 + 0.3 * min(top, 40)) if are_written else (16, 8)
    figure, (axes,) = new_figure(size=size)
    edges = np.stack([points[1:], corners, above], axis=1)
    axes.add_collection(LineCollection(list(edges), colors="#999999", linewidths=1 if are_written else 0.3, zorder=1))
    colours = class_colours(classifier.labels)
    fills = [colours[phrase["label"]] for phrase in found]
    dots: dict[str, Any] = {"s": 170, "edgecolors": "#555555", "linewidths": 0.6} if are_written else {"s": 6}
    axes.scatter(points[:, 0], points[:, 1], c=fills, zorder=2, clip_on=False, **dots)
    written = [plot_label(word, _LONGEST_WORD) for word in words] if are_written else []
    axes.set_xticks(middles[: len(written)], written, size=10)
    axes.tick_params(length=0, pad=2)
    axes.set(xlim=(0, widths.sum()), ylim=(-0.5, top + 0.5), yticks=[], frame_on=False)
    axes.set_title(f"{plot_label(found[0]['label'])} ({found[0]['score']:.2f})")
    used = {phrase["label"] for phrase in found}
    shown = [label for label in colours if label in used or len(colours) <= 5]
    keys = [Patch(facecolor=colours[label], edgecolor="#555555", linewidth=0.6) for label in shown]
    figure.legend(keys, list(map(plot_label, shown)), loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure
