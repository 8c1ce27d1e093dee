"""What a classifier sets in spaCy's documents."""

from collections.abc import Iterable
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.spacy_docs.base import Placement
from hf_reprlearn.tasks.spacy_docs.cats import CatsDocAnnotator
from hf_reprlearn.text.heads import MULTI_LABEL, REGRESSION


class LabelDocAnnotator(CatsDocAnnotator):
    """Gives `doc.cats` the scores of all the labels, or in regression the predicted numbers."""

    parameters = {"top_k": None}

    def __init__(self, predictor: Any, placement: Placement) -> None:
        if predictor.is_pair:
            raise UserError("This model reads pairs, and a Doc is one text. Call `hf_reprlearn.pipeline` on the pairs.")
        super().__init__(predictor, placement)
        self.labels = [] if predictor.problem_type == REGRESSION else predictor.labels
        self.are_independent = predictor.problem_type == MULTI_LABEL

    def scores_in(self, result: Any) -> Iterable[tuple[str, float]]:
        return ((each["label"], each["score"]) for each in result if each["label"] is not None)


ANNOTATORS = {"text-classification": LabelDocAnnotator}
