"""What a tagger sets in spaCy's documents."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from spacy.scorer import Scorer
from spacy.tokens import Doc

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.spacy_docs.base import DocAnnotator, Placement
from hf_reprlearn.tasks.spacy_docs.entities import EntityDocAnnotator
from hf_reprlearn.tasks.spacy_docs.tokens import tag_attribute, token_ranges
from hf_reprlearn.text.schemes import SEGMENTATION_LABELS


class WordClassDocAnnotator(DocAnnotator):
    """Gives each word's class to the tokens that spell it, as their `pos_` or their `tag_`."""

    def __init__(self, predictor: Any, placement: Placement) -> None:
        super().__init__(predictor, placement)
        self.attribute = tag_attribute(predictor.tagger.labels)

    def annotate(self, doc: Doc, result: Sequence[Mapping[str, Any]]) -> None:
        for (first, stop), word in zip(token_ranges(doc, result), result, strict=True):
            for at in range(first, stop):
                setattr(doc[at], f"{self.attribute}_", word["entity_group"])

    def score(self, examples: Sequence[Any]) -> dict[str, Any]:
        return Scorer.score_token_attr(examples, self.attribute)


def tagger_annotator(predictor: Any, placement: Placement) -> DocAnnotator:
    """Choose by the tagger's labels. The words that a segmenter finds are spans, but no entities."""
    if predictor.parameters().aggregation_strategy == "none":
        raise UserError("Leave aggregation_strategy='none' out. Each token's tag is in its ent_iob_ and ent_type_.")
    if predictor.span_tags is None:
        return WordClassDocAnnotator(predictor, placement)
    is_segmenter = predictor.tagger.labels == SEGMENTATION_LABELS
    return EntityDocAnnotator(predictor, replace(placement, set_ents=placement.set_ents and not is_segmenter))


ANNOTATORS = {"token-classification": tagger_annotator}
