"""The scores of coreference as an `evaluate.Metric`."""

from typing import Any

import evaluate
from datasets import Features, List, Value

from hf_reprlearn.metrics.coreference import score_clusters

_Documents = list[list[list[list[int]]]]


class Coreference(evaluate.Metric):
    """Each prediction and reference is a document's list of clusters, each a list of `[first, last]`."""

    def _info(self) -> evaluate.MetricInfo:
        clusters = List(List(List(Value("int64"))))
        return evaluate.MetricInfo(
            description="MUC, B-cubed, CEAF-e and their mean.",
            citation="Pradhan et al. 2014, Scoring Coreference Partitions of Predicted Mentions",
            inputs_description=score_clusters.__doc__ or "",
            features=Features(predictions=clusters, references=clusters),
        )

    def _compute(self, predictions: _Documents, references: _Documents) -> dict[str, Any]:
        sides = (predictions, references)
        return score_clusters(*([[list(map(tuple, each)) for each in document] for document in side] for side in sides))
