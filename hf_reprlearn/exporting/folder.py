"""`export`: loading a model, having its format write it, and publishing the folder."""

import copy
import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from transformers import MODEL_MAPPING, PreTrainedConfig

from hf_reprlearn.errors import UserError, needing_extra
from hf_reprlearn.exporting.job import Job
from hf_reprlearn.runtime.exported import CTRANSLATE2, ONNX, SETTINGS, is_exported
from hf_reprlearn.storage.folders import entries, locked, writing
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.loading import Loaded, ModelSource, TokenizerSource, has_named_heads, load_config, load_model
from hf_reprlearn.tasks.pipeline_loading import pipelines_with
from hf_reprlearn.tasks.registry import task_name, task_named

_PLANS = {ONNX: "export_plan", CTRANSLATE2: "ctranslate2_plan"}
"""For each format, the attribute of a pipeline that plans it. Its extra, and its module here, have its name."""


def export(
    model: ModelSource,
    output_dir: str | os.PathLike[str],
    *,
    format: str = ONNX,
    int8: bool = False,
    tokenizer: TokenizerSource | None = None,
    task: str | None = None,
    head_name: str | None = None,
    pooling: str | None = None,
    overwrite: bool = False,
    **hub_options: Any,
) -> dict[str, Any]:
    """Export a model to a folder that runs without torch, and check the export against the original.

    Args:
        model: A folder, a Hub id or a loaded model, ours or stock.
        output_dir: The folder to write. It appears only once the check has passed.
        format: "onnx" for a tagger, a parser, a classifier or a sentence encoder; "ctranslate2" for a translator.
        int8: Store the weights in 8 bits.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        task: By default the model's. "sentence-similarity" takes any encoder's vector of a text.
        head_name: The head to export of a multi-task model.
        pooling: For a sentence encoder, how a text's vector is made, as in `embed`.
        overwrite: Replace an earlier export.
        **hub_options: Loading options, such as `revision` and `token`.

    Returns:
        A summary: the `task`, `int8`, the folder's size in `megabytes`, and the report of the `check`.

    Examples:
        >>> hf_reprlearn.export("my-tagger", "exported")["task"]
        'token-classification'
        >>> [entity["word"] for entity in hf_reprlearn.pipeline(model="exported")("Paris thanked Ada")]
        ['Paris', 'Ada']
    """
    if format not in _PLANS:
        raise UserError(f"--format {format} is unknown. Choose from {', '.join(_PLANS)}.")
    with needing_extra(format, "Export"):  # a missing package is named before anything is loaded
        writer = import_module(f"{__package__}.{format}_folder")
    model = expand_home(model)
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else type(model).__name__
    with locked(folder := Path(output_dir).expanduser()):
        _check_folder(folder, overwrite)
        loaded = _load(model, name, tokenizer, task, head_name, format, hub_options)
        if pooling is not None and not loaded.task.pipeline_class.takes_any_encoder:
            raise UserError(f"--pooling is for the vectors of texts. Leave it out, or add --task {_encoder_task()}.")
        fill = writer.prepare(Job(loaded, name, format, int8, pooling))
        with writing(folder, last=SETTINGS) as draft:
            check = fill(draft)
            files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
            settings = json.loads((draft / SETTINGS).read_bytes()) | {"check": check, "files": files}
            (draft / SETTINGS).write_text(f"{json.dumps(settings, indent=2)}\n", encoding="utf-8")
        megabytes = round(sum((folder / file).stat().st_size for file in files) / 1e6, 2)
    return {"task": loaded.task.name, "int8": int8, "megabytes": megabytes, "check": check}


def _tasks_of(format: str) -> list[str]:
    return [task.name for task, _ in pipelines_with(_PLANS[format])]


def _encoder_task() -> str:
    """Name the task that exports any encoder's vector of a text."""
    return next(pipelines_with("takes_any_encoder"))[0].name


def _check_folder(folder: Path, overwrite: bool) -> None:
    if entries(folder) and not (overwrite and is_exported(folder)):
        way = ", or pass --overwrite to replace the export in it" if is_exported(folder) else ""
        raise UserError(f"--output_dir {folder} is not empty. Name another folder{way}.")


def _load(
    model: ModelSource,
    name: str,
    tokenizer: TokenizerSource | None,
    task: str | None,
    head_name: str | None,
    format: str,
    hub_options: dict[str, Any],
) -> Loaded:
    """Load a model in float32 on the CPU, or refuse it by name. One that has no head is a sentence encoder."""
    is_name = isinstance(model, str | os.PathLike)
    config = load_config(model, **hub_options) if is_name else model.config  # type: ignore[union-attr]
    if getattr(MODEL_MAPPING.get(type(config), None), "main_input_name", "input_ids") != "input_ids":
        raise UserError(f"{name}, a {config.model_type} model, cannot be exported. Only models that read text can.")
    own = task_name(config) or ("" if is_name else task_name(PreTrainedConfig(architectures=[name])))
    wanted: str | None = own or _encoder_task()
    if task:
        wanted = task_named(task).name
    elif head_name:
        wanted = None  # that of the head
    _check_task(config, f"{name}, a {config.model_type} model for {wanted or head_name},", wanted, task, format)
    if not is_name:
        model = copy.deepcopy(model)
    loaded = load_model(
        model, tokenizer, "cpu", task_named(wanted) if wanted else None, head_name=head_name, **hub_options
    )
    loaded.model.float().eval()
    return loaded


def _check_task(config: PreTrainedConfig, called: str, wanted: str | None, flag: str | None, format: str) -> None:
    """Refuse a task that a format lacks, and name the way out.

    Args:
        config: The model's config.
        called: The model, as the subject of a message.
        wanted: The task to export, or None for that of a named head.
        flag: The value of `--task`, if that chose it.
        format: The format to write.
    """
    exportable = _tasks_of(format)
    if getattr(config, "is_word_vectors", False):
        raise UserError(f"{called} cannot be exported. `reprlearn convert --output_file` writes its vectors to a file.")
    if wanted in exportable or (wanted is None and format == ONNX):
        return
    if other := next((other for other in _PLANS if wanted in _tasks_of(other)), None):
        raise UserError(f"{called} cannot be exported as {format}. Give --format {other}.")
    if format != ONNX:
        raise UserError(f"{called} cannot be exported as {format}. That is for {' and '.join(exportable)}.")
    if flag:
        raise UserError(f"--task {flag} cannot be exported. Choose from {', '.join(exportable)}.")
    has_heads = has_named_heads(config)
    way = "choose a head with --head_name" if has_heads else f"add --task {_encoder_task()} for its encoder"
    raise UserError(f"{called} cannot be exported. Models for {', '.join(exportable)} can: {way}.")
