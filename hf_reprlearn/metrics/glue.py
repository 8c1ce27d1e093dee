"""GLUE's official scores as an `evaluate.Metric`."""

from typing import Any

import evaluate
from datasets import Features, Value

from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.classification import GLUE_SCORES, score_classes, score_numbers


class Glue(evaluate.Metric):
    """The config names the task, such as "mrpc". Predictions are class indices, or for "stsb" numbers."""

    def _info(self) -> evaluate.MetricInfo:
        if self.config_name not in GLUE_SCORES:
            raise UserError(f"The metric 'glue' needs one of these configs: {', '.join(GLUE_SCORES)}.")
        kind = Value("float32" if self.config_name == "stsb" else "int64")
        return evaluate.MetricInfo(
            description="The official score of each GLUE task.",
            citation="Wang et al. 2018, GLUE: A Multi-Task Benchmark and Analysis Platform",
            features=Features(predictions=kind, references=kind),
        )

    def _compute(self, predictions: list[float], references: list[float]) -> dict[str, Any]:
        if self.config_name == "stsb":
            scores = score_numbers(predictions, references)
        elif min(*predictions, *references) < 0:
            raise UserError("A class index is negative. GLUE's test sets have the label -1; score the validation set.")
        else:
            scores = score_classes(
                predictions, references, list(map(str, range(int(max(*predictions, *references)) + 1)))
            )
            scores["f1"] = scores["per_class"].get("1", {"f1": 0.0})["f1"]
        return {name: scores[name] for name in GLUE_SCORES[self.config_name]}
