"""The tagging scores as an `evaluate.Metric`."""

from typing import Any

import evaluate
from datasets import Features, List, Value

from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.tagging import score_tags


class Conll(evaluate.Metric):
    """Span precision, recall and F1 over lists of tag lists. The config "strict" counts only well-formed spans."""

    def _info(self) -> evaluate.MetricInfo:
        if self.config_name not in ("default", "strict"):
            raise UserError(f"The metric 'conll' has no config {self.config_name!r}. Use 'strict', or none.")
        return evaluate.MetricInfo(
            description="Span precision, recall and F1 by the rules of the CoNLL-2000 script, conlleval.",
            citation="Tjong Kim Sang and Buchholz 2000, Introduction to the CoNLL-2000 Shared Task: Chunking",
            inputs_description=score_tags.__doc__ or "",
            features=Features(predictions=List(Value("string")), references=List(Value("string"))),
        )

    def _compute(
        self, predictions: list[list[str]], references: list[list[str]], strict: bool = False, spans: bool | None = None
    ) -> dict[str, Any]:
        return score_tags(predictions, references, strict=strict or self.config_name == "strict", spans=spans)
