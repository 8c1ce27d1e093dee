"""Telling whether a model classifies by entailment or by similarity."""

import os
from collections.abc import Mapping
from typing import Any

from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig, label_names
from hf_reprlearn.modeling.sentence_modules import SentenceModules
from hf_reprlearn.modeling.sequence_classification import SIMILARITY, problem_type_of
from hf_reprlearn.modeling.sequence_classification import TASK as CLASSIFICATION
from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.tasks.loading import has_named_heads, load_config, loading
from hf_reprlearn.tasks.registry import task_name
from hf_reprlearn.text.heads import SINGLE_LABEL
from hf_reprlearn.text.messages import listed

_TASKS_OF_VECTORS = (SIMILARITY, "skip-thought", "text-autoencoding", "word-vectors")
_WAY_OUT = (
    "Zero-shot classification needs a sentence encoder, such as sentence-transformers/all-MiniLM-L6-v2, or an NLI "
    "model, such as facebook/bart-large-mnli."
)


def task_to_load(source: Any, hub_options: Mapping[str, Any]) -> str | None:
    """Return the task to load `source` for, or None for the one that it was saved with.

    Only the config is read, so a model that is neither a sentence encoder nor an NLI model is refused early.
    """
    if isinstance(source, PreTrainedModel):
        return task_of_loaded(source)
    if not isinstance(source, str | os.PathLike) or is_exported(source):
        return None
    config = load_config(source, **hub_options)
    with loading(source):
        if not isinstance(config, ReprlearnConfig) and "Pooling" in SentenceModules(source, hub_options).kinds:
            return SIMILARITY  # whichever class its encoder was saved from
    return _task_for(config, config.architectures or [], os.fspath(source))


def task_of_loaded(model: PreTrainedModel) -> str:
    """Return "text-classification" for what may be an NLI model, and "sentence-similarity" for a sentence encoder."""
    return _task_for(model.config, [type(model).__name__], model.name_or_path or "This model")


def _task_for(config: PreTrainedConfig, class_names: list[str], source: str) -> str:
    """Decide by a model's head. One that was saved without any is taken for a sentence encoder."""
    task = task_name(PreTrainedConfig(architectures=class_names, task=getattr(config, "task", None)))
    head = task or next((name for name in class_names if "For" in name), None)
    if head is None or head in _TASKS_OF_VECTORS:
        return SIMILARITY
    if head != CLASSIFICATION:
        hint = " Or choose one of its heads with head_name." * has_named_heads(config)
        raise UserError(f"{source} is a model for {head}. {_WAY_OUT}{hint}")
    if not getattr(config, "is_pair", True) or problem_type_of(config) != SINGLE_LABEL:
        raise UserError(f"{source} does not give a pair of texts one of several classes. {_WAY_OUT}")
    return CLASSIFICATION


def entailment_and_opposites(config: PreTrainedConfig, named: str | None) -> tuple[int, list[int]]:
    """Return the output for entailment, and those it is weighed against: contradiction, or without one all others."""
    labels = label_names(config)

    def beginning_with(start: str) -> list[int]:
        return [at for at, label in enumerate(labels) if label.lower().startswith(start)]

    found = beginning_with("entail") if named is None else [at for at, label in enumerate(labels) if label == named]
    if len(found) != 1 and named is not None:
        raise UserError(f"--entailment_label {named!r:.60} is not one of the model's labels: {listed(labels)}.")
    if len(found) != 1:
        raise UserError(
            f"The model's labels are {listed(labels)}, which does not tell which one is entailment. If it is an NLI "
            f"model, name that one with --entailment_label. {_WAY_OUT}"
        )
    others = [at for at in range(len(labels)) if at != found[0]]
    return found[0], [at for at in beginning_with("contradict") if at in others] or others
