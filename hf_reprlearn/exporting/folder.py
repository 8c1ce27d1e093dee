"""`export`: tracing a model by its task's plan, checking the graph, and writing the folder."""

import copy
import json
import logging
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig

from hf_reprlearn.errors import UserError, needing_extra
from hf_reprlearn.exporting.bundle import write_script
from hf_reprlearn.exporting.check import fault_in, probe_texts
from hf_reprlearn.modeling.contextual import FrozenEncoder
from hf_reprlearn.modeling.word_vectors import VectorsConfig
from hf_reprlearn.nn.projected_lstm import TwoTowers
from hf_reprlearn.runtime.exported import DECODER, FORMAT_VERSION, MODEL, SETTINGS, Exported, is_exported, token_probes
from hf_reprlearn.runtime.saved_tokenizer import SavedTokenizer, saved_attributes
from hf_reprlearn.storage.contents import weights_checksum
from hf_reprlearn.storage.folders import entries, locked, writing
from hf_reprlearn.tasks.export_plan import ExportPlan
from hf_reprlearn.tasks.loading import Loaded, ModelSource, TokenizerSource, load_config, load_model
from hf_reprlearn.tasks.pipeline_loading import pipelines_with
from hf_reprlearn.tasks.registry import task_name, task_named
from hf_reprlearn.training.output.results import portable

logger = logging.getLogger(__name__)

_MAX_BYTES = 2 * 10**9  # of one ONNX file
_KEPT_FIELDS = (
    *("is_pair", "text_column_names", "label_column_name"),
    *("document_context", "split_characters", "feature_column_names"),
)
_NO_OPERATOR = {TwoTowers: "ELMo's clipped LSTM", FrozenEncoder: "a frozen contextual model"}


def export(
    model: ModelSource,
    output_dir: str | os.PathLike[str],
    *,
    int8: bool = False,
    tokenizer: TokenizerSource | None = None,
    task: str | None = None,
    head_name: str | None = None,
    pooling: str | None = None,
    overwrite: bool = False,
    **hub_options: Any,
) -> dict[str, Any]:
    """Write a tagger, a classifier or a sentence encoder as ONNX, check it against the original, and describe it.

    Args:
        model: A folder, a Hub id or a loaded model, ours or stock.
        output_dir: It appears only when the check has passed.
        int8: Store the weights in 8 bits.
        tokenizer: By default the one saved with the model.
        task: By default the model's. "sentence-similarity" takes any encoder's vector of a text.
        head_name: The head of a multi-task model.
        pooling: How that vector is made, as in `embed`.
        overwrite: Replace an earlier export.
        hub_options: Such as `revision` and `token`.
    """
    with needing_extra("onnx", "Export"):
        from hf_reprlearn.exporting import graph  # noqa: F401 - a missing package is named before anything is loaded
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else type(model).__name__
    with locked(folder := Path(output_dir).expanduser()):
        _check_folder(folder, overwrite)
        return _export(_load(model, name, tokenizer, task, head_name, hub_options), name, folder, int8, pooling)


def _export(loaded: Loaded, name: str, folder: Path, int8: bool, pooling: str | None) -> dict[str, Any]:
    import onnx

    from hf_reprlearn.exporting import decoders, graph

    called = f"{name}, a {loaded.model.config.get_text_config().model_type} model,"
    _check_model(loaded, called)
    pipeline_class = loaded.task.pipeline_class
    if pooling is not None and not pipeline_class.takes_any_encoder:
        raise UserError(f"--pooling is for the vectors of texts. Leave it out, or add --task {_encoder_task()}.")
    saved = loaded.tokenizer
    texts = probe_texts(sorted(vocabulary := saved.get_vocab(), key=vocabulary.get), saved.model_max_length)
    plan = pipeline_class.export_plan(loaded.model, saved, texts, pooling)

    logger.info("Tracing %s.", name)
    try:
        traced = graph.trace(loaded.model, plan.forward, plan.example, plan.outputs)
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UserError(f"{called} cannot be exported: torch cannot trace it ({reason}).") from error
    settings = _settings(loaded, plan, name, int8)
    rules = SavedTokenizer(saved.backend_tokenizer, settings["tokenizer"])
    with writing(folder, last=SETTINGS) as draft:
        if plan.decoder is not None:
            decoder = decoders.decoder_graph(plan.decoder, len(plan.labels))
            onnx.save(decoder, draft / DECODER)
            traced = graph.with_decoder(traced, decoder)
        onnx.save(traced, draft / MODEL)
        saved.save_pretrained(draft)
        write_script(draft, plan.predictor_class, rules.spelled_outputs)
        (draft / SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
        settings["check"] = _checked(draft, plan, called, is_int8=False)
        if int8:
            graph.quantize(draft / MODEL)
            settings["check"] = _checked(draft, plan, called, is_int8=True)
        settings["files"] = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        (draft / SETTINGS).write_text(f"{json.dumps(settings, indent=2)}\n", encoding="utf-8")
    megabytes = round(sum((folder / file).stat().st_size for file in settings["files"]) / 1e6, 2)
    return {"task": loaded.task.name, "int8": int8, "megabytes": megabytes, "check": settings["check"]}


def _encoder_task() -> str:
    """Name the task that exports any encoder's vector of a text."""
    return next(pipelines_with("takes_any_encoder"))[0].name


def _check_folder(folder: Path, overwrite: bool) -> None:
    if entries(folder) and not (overwrite and is_exported(folder)):
        way = ", or pass --overwrite to replace the export in it" if is_exported(folder) else ""
        raise UserError(f"--output_dir {folder} is not empty. Name another folder{way}.")


def _settings(loaded: Loaded, plan: ExportPlan, name: str, int8: bool) -> dict[str, Any]:
    """Return the content of `export.json`, without the check and the list of files."""
    config, attributes = loaded.model.config, saved_attributes(loaded.tokenizer)
    kept = {key: value for key in _KEPT_FIELDS if (value := getattr(config, key, None)) is not None}
    return {
        "format_version": FORMAT_VERSION,
        "source": portable(name),
        "source_weights": weights_checksum(Path(name)),
        "int8": int8,
        "labels": list(plan.labels),
        "config": {"task": loaded.task.name} | kept | plan.config,
        "tokenizer": attributes,
        "token_probes": token_probes(SavedTokenizer(loaded.tokenizer.backend_tokenizer, attributes)),
        "versions": {package: version(package) for package in ("hf_reprlearn", "torch", "onnxruntime", "tokenizers")},
    }


def _load(
    model: ModelSource,
    name: str,
    tokenizer: TokenizerSource | None,
    task: str | None,
    head_name: str | None,
    hub_options: dict[str, Any],
) -> Loaded:
    """Load a model in float32 on the CPU, or refuse it by name. One that has no head is a sentence encoder."""
    is_name = isinstance(model, str | os.PathLike)
    config = load_config(model, **hub_options) if is_name else model.config  # type: ignore[union-attr]
    own = task_name(config) or ("" if is_name else task_name(PreTrainedConfig(architectures=[name])))
    wanted: str | None = own or _encoder_task()
    if task:
        wanted = task_named(task).name
    elif head_name:
        wanted = None  # that of the head
    exportable = [each.name for each, _ in pipelines_with("export_plan")]
    if task and wanted not in exportable:
        raise UserError(f"--task {task} cannot be exported. Choose from {', '.join(exportable)}.")
    if wanted not in (None, *exportable) or isinstance(config, VectorsConfig):
        has_heads = getattr(config, "task_heads", None)
        way = "choose a head with --head_name" if has_heads else f"add --task {_encoder_task()} for its encoder"
        advice = "" if isinstance(config, VectorsConfig) else f": {way}"
        raise UserError(
            f"{name}, a {config.model_type} model for {wanted}, cannot be exported. Taggers, classifiers and sentence "
            f"encoders can{advice}."
        )
    if not is_name:
        model = copy.deepcopy(model)
    loaded = load_model(
        model, tokenizer, "cpu", task_named(wanted) if wanted else None, head_name=head_name, **hub_options
    )
    loaded.model.float().eval()
    return loaded


def _check_model(loaded: Loaded, called: str) -> None:
    for block in loaded.model.modules():
        if reason := _NO_OPERATOR.get(type(block)):
            raise UserError(f"{called} cannot be exported: it holds {reason}. Distil it into a model that does not.")
    if not hasattr(loaded.tokenizer, "backend_tokenizer"):
        raise UserError(f"{called} cannot be exported: its tokenizer has no tokenizer.json.")
    if loaded.model.get_memory_footprint() > _MAX_BYTES:
        raise UserError(f"{called} cannot be exported: it is larger than ONNX's limit of 2 GB. Distil it first.")


def _checked(draft: Path, plan: ExportPlan, called: str, is_int8: bool) -> dict[str, Any]:
    way = " Leave --int8 out." if is_int8 else ""
    try:
        report = plan.compare(Exported(draft))
    except Exception as error:  # onnxruntime raises nothing narrower
        reason = " ".join(str(error.__cause__ or error).split())[:300]
        raise UserError(f"{called} cannot be exported: its check failed ({reason}).{way}") from error
    if fault := fault_in(report, is_int8):
        raise UserError(f"{called} cannot be exported: the graph differs from it, in that {fault}.{way}")
    return report
