"""Tracing a model by its task's plan, and writing the checked graph with its script."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from hf_reprlearn.errors import UserError
from hf_reprlearn.exporting import decoders, graph
from hf_reprlearn.exporting.bundle import write_script
from hf_reprlearn.exporting.check import checked
from hf_reprlearn.exporting.job import Job
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.exported import ARRAYS, DECODER, MODEL, Exported, token_probes
from hf_reprlearn.runtime.saved_tokenizer import SavedTokenizer, saved_attributes
from hf_reprlearn.tasks.loading import Loaded

logger = logging.getLogger(__name__)

_MAX_BYTES = 2 * 10**9  # of one ONNX file
_KEPT_FIELDS = (
    *("is_pair", "text_column_names", "label_column_name"),
    *("document_context", "split_characters", "feature_column_names"),
)


def prepare(job: Job) -> Callable[[Path], dict[str, Any]]:
    """Trace the model. Return the function that fills a draft folder, and returns the report of its check."""
    (task, model, tokenizer), called = job.loaded, job.called
    _check_model(job.loaded, called)
    plan = task.pipeline_class.export_plan(model, tokenizer, job.texts, job.pooling)
    logger.info("Tracing %s.", job.name)
    try:
        traced = graph.trace(model, plan.forward, plan.example, plan.outputs)
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UserError(f"{called} cannot be exported: torch cannot trace it ({reason}).") from error
    kept = {key: value for key in _KEPT_FIELDS if (value := getattr(model.config, key, None)) is not None}
    rules = SavedTokenizer(tokenizer.backend_tokenizer, attributes := saved_attributes(tokenizer))
    own = {"labels": list(plan.labels), "tokenizer": attributes, "token_probes": token_probes(rules)}

    def fill(draft: Path) -> dict[str, Any]:
        whole = traced
        if plan.decoder is not None:
            decoder = decoders.decoder_graph(plan.decoder, len(plan.labels), Calibration.of(plan.config))
            onnx.save(decoder, draft / DECODER)
            whole = graph.with_decoder(traced, decoder)
        onnx.save(whole, draft / MODEL)
        if plan.arrays:
            np.savez(draft / ARRAYS, **plan.arrays)
        write_script(draft, plan.predictor_class, rules.spelled_outputs)
        job.describe(draft, kept | plan.config, own, ["onnxruntime"])
        report = checked(lambda: plan.compare(Exported(draft)), called, False, "the graph")
        if not job.int8:
            return report
        graph.quantize(draft / MODEL)
        return checked(lambda: plan.compare(Exported(draft)), called, True, "the graph")

    return fill


def _check_model(loaded: Loaded, called: str) -> None:
    """A block that cannot be traced describes itself in `export_obstacle`."""
    for block in loaded.model.modules():
        if reason := getattr(block, "export_obstacle", None):
            raise UserError(f"{called} cannot be exported: it holds {reason}. Distil it into a model that does not.")
    if not hasattr(loaded.tokenizer, "backend_tokenizer"):
        raise UserError(f"{called} cannot be exported: its tokenizer has no tokenizer.json.")
    if loaded.model.get_memory_footprint() > _MAX_BYTES:
        raise UserError(f"{called} cannot be exported: it is larger than ONNX's limit of 2 GB. Distil it first.")
