"""What a model with several heads sets in spaCy's documents."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from spacy.tokens import Doc

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.spacy_docs.base import DocAnnotator, Placement, annotator_of
from hf_reprlearn.tasks.spacy_docs.entities import EntityDocAnnotator


class HeadsDocAnnotator(DocAnnotator):
    """Has each head of single texts annotate as a model of its own would, under keys that include its name.

    Only the first head that finds entities sets `doc.ents`, so that names and chunks are not mixed there.
    """

    parameters = {"top_k": None}

    def __init__(self, predictor: Any, placement: Placement) -> None:
        if predictor.parameters().aggregation_strategy == "none":
            raise UserError("Leave aggregation_strategy='none' out. A Doc takes entities as spans.")
        super().__init__(predictor, placement)
        self.heads: dict[str, DocAnnotator] = {}
        for name, head in predictor.heads.items():
            if not head.model.config.is_pair:
                key, prefix = f"{placement.spans_key}/{name}", f"{placement.cats_prefix}{name}/"
                self.heads[name] = own = annotator_of(head, replace(placement, spans_key=key, cats_prefix=prefix))
                if isinstance(own, EntityDocAnnotator) and own.placement.set_ents:
                    placement = replace(placement, set_ents=False)

    def annotate(self, doc: Doc, result: Mapping[str, Any]) -> None:
        for name, head in self.heads.items():
            head.annotate(doc, result[name])

    def score(self, examples: Sequence[Any]) -> dict[str, Any]:
        """Where two heads have a score of one name, it is the first head's."""
        return {key: value for head in reversed(self.heads.values()) for key, value in head.score(examples).items()}


ANNOTATORS = {"multi-task": HeadsDocAnnotator}
