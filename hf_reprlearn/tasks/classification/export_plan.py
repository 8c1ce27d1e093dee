"""Exporting a model that gives each text or pair one row of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import PreTrainedModel

from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.sequence_classification import problem_type_of
from hf_reprlearn.runtime.calibration import saved_calibration
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.exported_texts import ExportedLabelPredictor, ExportedRunner
from hf_reprlearn.tasks.export_plan import ExportPlan, difference_report
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tokenization.encoded_texts import Example
from hf_reprlearn.tokenization.texts import encode_texts


def classification_plan(model: PreTrainedModel, tokenizer: Any, texts: list[str], pooling: None) -> ExportPlan:
    """Export a classifier's logits."""
    is_pair, config = getattr(model.config, "is_pair", None), {"problem_type": problem_type_of(model.config)}
    plan = text_plan(TextRunner(model, tokenizer), texts, is_pair, "logits", ExportedLabelPredictor, config)
    return plan._replace(labels=label_names(model.config), config=plan.config | saved_calibration(model.config))


def text_plan(
    runner: TextRunner, texts: list[str], is_pair: bool | None, output: str, predictor: type, config: dict[str, Any]
) -> ExportPlan:
    """Export what a runner computes. If `is_pair` is None, as for a stock model, both texts and pairs are checked."""
    singles = [{"text": text} for text in texts]
    pairs = [{"text": text, "text_pair": other} for text, other in zip(texts, texts[1:] + texts[:1], strict=True)]
    kinds = {None: [singles, pairs], False: [singles], True: [pairs]}[is_pair]

    def compare(exported: Exported) -> dict[str, Any]:
        reports = [_compare_rows(runner, ExportedRunner(exported), examples) for examples in kinds]
        return max(reports, key=lambda report: report["largest_difference"])

    config = config | runner.reading._asdict()
    return ExportPlan(
        runner.forward, encode_texts(runner.tokenizer, kinds[0][:4]), [output], compare, predictor, config
    )


def _compare_rows(original: TextRunner, exported: ExportedRunner, examples: Sequence[Example]) -> dict[str, Any]:
    expected = original(examples).numpy()
    found = np.concatenate([exported.read(part)[0] for part in (examples[:-2], examples[-2:-1], examples[-1:])])
    return difference_report(len(examples), np.abs(found - expected) / max(np.abs(expected).max(), 1e-6))
