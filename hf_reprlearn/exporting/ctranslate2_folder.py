"""Writing a model for CTranslate2 by its task's plan, and checking it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.exporting.bundle import write_script
from hf_reprlearn.exporting.check import checked
from hf_reprlearn.exporting.ctranslate2_model import ACTIVATIONS, save_model
from hf_reprlearn.exporting.job import Job
from hf_reprlearn.runtime.translation.engine import MODEL_FOLDER, TranslationEngine

_INT8_NATS = 0.5  # for each token, on average; a sound export of T5-small differs by 0.17


def prepare(job: Job) -> Callable[[Path], dict[str, Any]]:
    """Find the weights. Return the function that fills a draft folder, and returns the report of its check."""
    task, model, tokenizer = job.loaded
    try:
        plan = task.pipeline_class.ctranslate2_plan(model, tokenizer, job.texts)
    except UserError as error:
        raise UserError(f"{job.called} cannot be exported: {str(error).removesuffix('.')}.") from error
    if plan.layout.activation not in ACTIVATIONS:
        raise UserError(f"{job.called} cannot be exported: CTranslate2 lacks the activation {plan.layout.activation}.")

    def fill(draft: Path) -> dict[str, Any]:
        write_script(draft, plan.predictor_class, export_class=TranslationEngine, packages=plan.packages)
        job.describe(draft, plan.config, plan.settings, ["ctranslate2", "sentencepiece"])
        for is_int8 in (False, True) if job.int8 else (False,):
            save_model(draft / MODEL_FOLDER, plan.layout, plan.tokens, plan.special_tokens, is_int8)
            report = checked(lambda: plan.compare(draft), job.called, is_int8, "the export", _INT8_NATS)
        return report

    return fill
