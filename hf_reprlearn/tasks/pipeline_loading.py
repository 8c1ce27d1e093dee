"""Building the pipeline of a saved or loaded model."""

import os
import re
from collections.abc import Iterator
from typing import Any

import torch

from hf_reprlearn.errors import UserError
from hf_reprlearn.sharing.credentials import refuse_misnamed_token
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config, load_model
from hf_reprlearn.tasks.registry import Outline, TaskType, all_tasks, flags_by_task, outline_named

_HUB_OPTIONS = ("revision", "token", "trust_remote_code", "cache_dir", "local_files_only", "dtype")


def pipelines_with(attribute: str) -> Iterator[tuple[TaskType, Any]]:
    """Yield each registered task whose pipeline class sets this attribute of `TaskPipeline`, beside that class."""
    for task in all_tasks().values():
        if getattr(task.pipeline_class, attribute, None):
            yield task, task.pipeline_class


def file_opener(source: object) -> Any:
    """Return the pipeline class whose `load_embedder` opens `source` as a single file, such as word2vec's, or None."""
    return next((found for _, found in pipelines_with("is_model_file") if found.is_model_file(source)), None)


def pipeline(
    task: str | None = None,
    model: ModelSource | None = None,
    tokenizer: TokenizerSource | None = None,
    *,
    device: str | int | torch.device | None = None,
    head_name: str | None = None,
    **options: Any,
) -> Any:
    """Build the pipeline of a model, ours or stock.

    Args:
        task: A task name of transformers, such as "ner" or "translation_en_to_de". By default the model's.
        model: A folder, Hub id or loaded model. Only "question-answering", "translation_xx_to_yy" and
            "zero-shot-classification" have a default.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        device: Where the model runs, such as "cpu" or "cuda:1". By default the best available. A loaded model stays
            where it is.
        head_name: Run only this head of a multi-task model.
        **options: `revision`, `token`, `trust_remote_code`, `cache_dir`, `local_files_only`, `dtype`, `config`,
            `device_map` and `model_kwargs` for loading, and the pipeline's own parameters.

    Returns:
        The task's pipeline, a `transformers.Pipeline`. Its class describes its inputs, parameters and results.

    Examples:
        >>> tagger = hf_reprlearn.pipeline("token-classification", model="my-tagger")
        >>> for entity in tagger("Angela Merkel visited Lisbon."):
        ...     print(entity["entity_group"], entity["word"], entity["start"], entity["end"])
        PER Angela Merkel 0 13
        LOC Lisbon 22 28
    """
    refuse_misnamed_token(options)
    wanted, implied, default_model = (None, {}, None) if task is None else _parse_task(task)
    if model is None and (model := default_model) is None:
        raise UserError(f"Name the model, as in pipeline({'' if task is None else f'{task!r}, '}model='out').")
    options = implied | {"dtype" if name == "torch_dtype" else name: value for name, value in options.items()}
    of_model = dict(options.pop("model_kwargs", None) or {})
    hub_options = {name: given.pop(name) for given in (of_model, options) for name in _HUB_OPTIONS if name in given}
    of_model |= {name: value for name in ("config", "device_map") if (value := options.pop(name, None)) is not None}
    if isinstance(of_model.get("config"), str | os.PathLike):
        of_model["config"] = load_config(of_model["config"], **hub_options)
    loaded = load_model(model, tokenizer, device, wanted, of_model, head_name, **hub_options)
    name, pipeline_class = loaded.task.name, loaded.task.pipeline_class
    if pipeline_class is None:
        raise UserError(f"A {name} model is an encoder. `reprlearn embed` gives its vectors, and recipes add a head.")
    if pipeline_class.refusal:
        raise UserError(pipeline_class.refusal)
    place = None if getattr(loaded.model, "hf_device_map", None) else loaded.model.device
    return pipeline_class(loaded.model, loaded.tokenizer, task=name, device=place, **options)


def _parse_task(name: str) -> tuple[Outline, dict[str, Any], str | None]:
    """Return the task of this name, the parameters that the name implies, and the default model."""
    if name == "feature-extraction":
        raise UserError("`hf_reprlearn.embed` gives a text's vector, and the stock pipeline those of its tokens.")
    for own, flags in flags_by_task().items():
        if flags["pattern"] and (match := re.fullmatch(flags["pattern"], name)):
            return (task := outline_named(own)), match.groupdict(), task.pipeline_class.default_model
    found = (task := outline_named(name)).pipeline_class
    return task, {}, None if found is None or found.task_pattern else found.default_model
