"""The plot of a dependency tree."""

from typing import Any

from matplotlib.figure import Figure

from hf_reprlearn.analysis.plots.drawing import COLOURS, new_figure, plot_label, require_length
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.parsing.drawing import arc_levels, word_centres
from hf_reprlearn.tasks.pipeline_loading import pipeline

_PIXELS_IN_AN_INCH, _INCHES_OF_A_LEVEL = 96, 0.28


def dependencies(model: ModelSource, text: str, **loading: Any) -> Figure:
    """The dependency tree of each sentence of a text.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        text: The text to parse.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with one tree below the other.
    """
    sentences = [each["words"] for each in pipeline("dependency-parsing", model, **loading)(text)]
    require_length(sum(map(len, sentences)))
    width = max(word_centres(words)[-1] for words in sentences)
    height = sum(max(arc_levels(words)) + 3 for words in sentences)
    figure, (axes,) = new_figure(size=(width / _PIXELS_IN_AN_INCH + 0.2, height * _INCHES_OF_A_LEVEL))
    axes.set(xlim=(0, width), ylim=(-height, 0))
    axes.set_axis_off()
    ground = 2
    for words in sentences:
        levels, centres = arc_levels(words), word_centres(words)
        ground -= max(levels) + 3
        for word, x, level in zip(words, centres, levels, strict=False):
            top, source = ground + level, x
            if word["head"]:
                source = centres[word["head"] - 1] + (7 if word["head"] < word["id"] else -7)
            axes.plot([source, source, x, x], [ground, top, top, ground], color=COLOURS[0], linewidth=1)
            axes.plot(x, ground, marker="v", color=COLOURS[0], markersize=4)
            axes.text((x + source) / 2, top + 0.12, plot_label(word["relation"]), ha="center", fontsize=8)
            axes.text(x, ground - 0.85, plot_label(word["word"]), ha="center", fontsize=10)
            axes.text(x, ground - 1.5, plot_label(word["upos"] or ""), ha="center", fontsize=8, color=COLOURS[6])
    return figure
