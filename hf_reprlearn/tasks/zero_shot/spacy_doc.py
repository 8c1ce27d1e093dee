"""What zero-shot classification sets in spaCy's documents."""

from collections.abc import Iterable
from typing import Any

from hf_reprlearn.tasks.spacy_docs.base import Placement
from hf_reprlearn.tasks.spacy_docs.cats import CatsDocAnnotator


class CandidateDocAnnotator(CatsDocAnnotator):
    """Gives `doc.cats` the scores of the candidate labels."""

    def __init__(self, predictor: Any, placement: Placement) -> None:
        super().__init__(predictor, placement)
        parameters = predictor.parameters()
        self.labels, self.are_independent = list(parameters.classes), parameters.are_independent

    def scores_in(self, result: Any) -> Iterable[tuple[str, float]]:
        return zip(result["labels"], result["scores"], strict=True)


ANNOTATORS = {"zero-shot-classification": CandidateDocAnnotator}
