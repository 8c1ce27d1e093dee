"""What a model of entities and relations sets in spaCy's documents."""

import logging
from dataclasses import replace
from typing import Any

from spacy.tokens import Doc

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.spacy_docs.base import DocAnnotator, Placement
from hf_reprlearn.tasks.spacy_docs.entities import EntityDocAnnotator
from hf_reprlearn.text.messages import abridged

logger = logging.getLogger(__name__)


class GivenEntityDocAnnotator(EntityDocAnnotator):
    """Finds the relations between those of `doc.ents` whose type the model has. A model with one type takes all."""

    def __init__(self, predictor: Any, placement: Placement) -> None:
        super().__init__(predictor, replace(placement, set_ents=False))
        self.types, self._unknown = predictor.features.labels, set[str]()

    def input_of(self, doc: Doc) -> dict[str, Any]:
        if not doc.has_annotation("ENT_IOB"):
            raise UserError(
                "This model finds relations between given entities, and nothing has set doc.ents. Add it after a "
                "tagger, an entity_ruler or another component that does."
            )
        entities = []
        for span in (span for span in doc.ents if span.text.strip()):
            if len(self.types) == 1 or span.label_ in self.types:
                entities.append([span.start_char, span.end_char, span.label_])
            elif span.label_ not in self._unknown:
                self._unknown.add(span.label_)
                known = abridged(self.types, 20)
                logger.warning("Entities of the type %r get no relations: the model has %s.", span.label_, known)
        return {"text": doc.text, "entities": entities}


def extraction_annotator(predictor: Any, placement: Placement) -> DocAnnotator:
    """Choose by whether the model finds its own entities."""
    are_given = predictor.parameters().given_entities or predictor.features.settings["given_entities"]
    return (GivenEntityDocAnnotator if are_given else EntityDocAnnotator)(predictor, placement)


ANNOTATORS = {"entity-extraction": extraction_annotator}
