"""Plots of attention weights."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hf_reprlearn.analysis.layers import Layers
from hf_reprlearn.analysis.plots.drawing import (
    as_array,
    heat_map,
    new_figure,
    recording_calls,
    require_index,
    require_length,
    table_size,
)
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.question_answering import question_and_passage
from hf_reprlearn.models.bidaf import BidafModel
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.pipeline_loading import pipeline
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tasks.translation.predictor import showing_attention

_MOST_TOKENS_OF_HEADS = 40
_WORDS_IN_A_LINE = 45


def attention(
    model: ModelSource,
    text: str,
    text_pair: str | None = None,
    *,
    layer: int | None = None,
    head: int | None = None,
    **loading: Any,
) -> Figure:
    """The self-attention of every head of one layer, or of one head.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        text: The text to read.
        text_pair: The second text of a pair.
        layer: The layer, from 1. A negative one counts from the top. By default the top one.
        head: The head, from 0. By default all, which is refused for more than 40 tokens.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a heat map for each head.
    """
    layers = Layers.load(model, **loading)
    encoder, tokenizer = layers.encoder, layers.tokenizer
    inputs = tokenizer(text, text_pair, return_tensors="pt", verbose=False).to(encoder.device)
    require_length(length := inputs["input_ids"].size(1))
    require_length(length, tokenizer.model_max_length)
    with evaluating(encoder), showing_attention(getattr(encoder, "backbone", encoder)):
        weights = encoder(**inputs, output_attentions=True, return_dict=True).get("attentions")
    if not weights or weights[0].ndim != 4:
        raise UserError("This encoder has no self-attention. Try the plot `alignment`, or for BiDAF `similarity`.")
    if layer is None:
        layer = len(weights)
    elif layer < 0:
        layer += len(weights) + 1
    require_index("layer", layer, len(weights), first=1)
    heads = dict(enumerate(as_array(weights[layer - 1][0])))
    if head is not None:
        require_index("head", head, len(heads))
        heads = {head: heads[head]}
    elif length > _MOST_TOKENS_OF_HEADS:
        raise UserError(f"{length} tokens are too many to show all the heads. Choose one with --head.")
    tokens = [tokenizer.decode([each]).strip() for each in inputs["input_ids"][0].tolist()]
    columns = math.ceil(math.sqrt(len(heads)))
    size = table_size(length, length) if len(heads) == 1 else (1 + 0.15 * length,) * 2
    figure, panels = new_figure(math.ceil(len(heads) / columns), columns, size)
    for number, (axes, (name, values)) in enumerate(zip(panels, heads.items(), strict=False)):
        image = heat_map(axes, values, tokens, tokens)
        axes.set_title(f"Layer {layer}, head {name}", fontsize=10)
        axes.tick_params(labelleft=number % columns == 0, labelbottom=number + columns >= len(heads))
    for axes in panels[len(heads) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=panels, label="Weight that a row's token gives to a column's", aspect=40)
    return figure


def alignment(
    model: ModelSource,
    source: str,
    target: str | None = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **loading: Any,
) -> Figure:
    """The source words that a translator attends to, for each word of a translation or of its own.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        source: The text to translate.
        target: Its translation. By default the model's own.
        source_lang: The source's language, for a model that has several.
        target_lang: The translation's language.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a heat map, whose rows are the translation's words.
    """
    require_length(len(source.split()))
    languages = {key: value for key, value in (("source_lang", source_lang), ("target_lang", target_lang)) if value}
    translator = pipeline("translation", model, **languages, **loading)
    target = translator(source)[0]["translation_text"] if target is None else target
    require_length(len(target.split()))
    found = next(iter(translator.score([(source, target)], return_alignment=True)))["alignment"]
    rows, columns = found["target_words"], found["source_words"]
    figure, (axes,) = new_figure(size=table_size(len(rows), len(columns)))
    figure.colorbar(heat_map(axes, found["weights"], rows, columns), label="Attention")
    axes.set(xlabel="Source", ylabel="Translation")
    return figure


def similarity(model: ModelSource, question: str, passage: str, **loading: Any) -> Figure:
    """BiDAF's matrix S, of how alike each word of a question is to each word of a passage.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        question: The question.
        passage: The passage.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a heat map, whose rows are the question's words.
    """
    layers = Layers.load(model, **loading)
    if not isinstance(encoder := layers.encoder, BidafModel):
        raise UserError("This model is not a BiDAF. For a Transformer, try the plot `attention`.")
    rows, columns = (layers.words.split(text).words for text in (question, passage))
    inputs = layers.words(question, passage, return_tensors="pt", verbose=False).to(encoder.device)
    in_question, in_passage = (mask[0] for mask in question_and_passage(encoder.config, inputs))
    owners = inputs["word_ids"][0]
    rows, columns = [rows[at] for at in owners[in_question]], [columns[at] for at in owners[in_passage]]
    require_length(len(rows))
    require_length(len(columns))
    with evaluating(encoder), recording_calls(encoder.attention.similarity) as calls:
        encoder(**inputs)
    values = as_array(calls[0][1][0, in_passage]).T
    parts = np.array_split(np.arange(len(columns)), math.ceil(len(columns) / _WORDS_IN_A_LINE))
    figure, panels = new_figure(len(parts), size=table_size(len(rows), len(parts[0])))
    for axes, part in zip(panels, parts, strict=True):
        image = heat_map(axes, values[:, part], rows, [columns[at] for at in part])
        image.set_clim(values.min(), values.max())
        axes.set(ylabel="Question")
    figure.colorbar(image, ax=panels, label="Similarity", aspect=20 * len(parts))
    axes.set(xlabel="Passage")
    return figure
