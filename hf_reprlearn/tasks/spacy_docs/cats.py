"""Writing the scores of classes into spaCy's documents."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from spacy.scorer import Scorer
from spacy.tokens import Doc

from hf_reprlearn.tasks.spacy_docs.base import DocAnnotator


class CatsDocAnnotator(DocAnnotator):
    """Adds the score of each class to `doc.cats`.

    Attributes:
        labels: The classes to score in `nlp.evaluate`.
        are_independent: Whether a text may have several of them.
    """

    labels: Sequence[str]
    are_independent: bool

    @abstractmethod
    def scores_in(self, result: Any) -> Iterable[tuple[str, float]]:
        """Return the labels of a result, each with its score."""

    def annotate(self, doc: Doc, result: Any) -> None:
        doc.cats.update((self.placement.cats_prefix + label, score) for label, score in self.scores_in(result))

    def score(self, examples: Sequence[Any]) -> dict[str, Any]:
        labels = [self.placement.cats_prefix + label for label in self.labels]
        return Scorer.score_cats(examples, "cats", labels=labels, multi_label=self.are_independent) if labels else {}
