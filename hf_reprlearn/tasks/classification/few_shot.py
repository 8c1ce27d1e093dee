"""Training a classifier whose linear head is fitted on vectors: those of a frozen encoder, or of one that is tuned."""

from dataclasses import replace
from functools import partial
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import label_names, weights_of_classes
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.contrast import NUMBER, Contrast, ContrastCollator
from hf_reprlearn.tasks.classification.data import LabelledSplits
from hf_reprlearn.tasks.classification.linear_head import USUAL_PENALTY, fit_classifier_head, head_vectors, linear_layer
from hf_reprlearn.tasks.linear_head import MOST_NUMBERS, is_frozen
from hf_reprlearn.tasks.training_setup import TrainingSetup
from hf_reprlearn.text.messages import listed

MOST_CONTRASTED = 50_000
"""Each step compares its texts with all the rows."""


def with_linear_head(
    setup: TrainingSetup,
    model: Any,
    splits: LabelledSplits,
    rows: Dataset,
    arguments: LabelledArguments,
    weights: dict[str, float] | None,
) -> TrainingSetup:
    """Return a classifier's setup with `fit_head` where that applies, and with the contrastive loss if it is asked for.

    Args:
        setup: The setup that trains the whole model by steps.
        model: The classifier.
        splits: The data.
        rows: The training examples before any was cut into windows.
        arguments: The task's keys.
        weights: Each class's weight in the head's loss.
    """
    collator: Any = setup.collator
    layer, by_index = linear_layer(model), weights_of_classes(weights, label_names(model.config))
    fit = partial(fit_classifier_head, model, collator, rows, arguments.truncation, by_index)
    if is_frozen(model) and layer is not None and not arguments.streaming:
        return replace(setup, fit_head=fit) if len(rows) * layer.in_features <= MOST_NUMBERS else setup
    if not arguments.contrastive:
        return setup
    _check_contrast(model, splits, len(setup.examples))
    model.classifier.requires_grad_(False)
    examples = setup.examples.add_column(NUMBER, range(len(setup.examples)))
    first_vectors = partial(head_vectors, model, collator.tokenizer, examples, arguments.truncation)
    contrast = Contrast(model, collator.targets(list(iter_column(examples, "label"))), first_vectors)
    changes: dict[str, Any] = {"examples": examples, "collator": ContrastCollator(collator), "batching": contrast}
    # Tuning separates all the training texts, so holding some out of the fit could not choose its penalty.
    return replace(setup, **changes, loss=contrast.loss, fit_head=partial(fit, USUAL_PENALTY))


def _check_contrast(model: Any, splits: LabelledSplits, rows: int) -> None:
    splits.require_texts_with_classes("--contrastive")
    if linear_layer(model) is None or is_frozen(model):
        raise UserError(
            "--contrastive tunes an encoder under a linear head. Pass --head pooled, with no --classifier_hidden_sizes "
            "and a --pooling other than attention."
        )
    if rows > MOST_CONTRASTED:
        raise UserError(
            f"--contrastive takes up to {MOST_CONTRASTED:,} texts or windows, and the data has {rows:,}. With so many, "
            "fine-tune with ladder/text-tuned or glue/encoder."
        )
    if missing := [label for label in label_names(model.config) if label not in splits.problem.labels]:
        raise UserError(
            f"The head is fitted anew, and would forget {listed(missing)}, which the data lacks. Give the earlier "
            "examples too, or start again from the encoder."
        )
