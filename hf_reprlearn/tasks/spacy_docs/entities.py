"""Writing entities, and the relations between them, into spaCy's documents."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span, SpanGroup

from hf_reprlearn.formats.docbin import RELATIONS
from hf_reprlearn.ops.span_choice import disjoint
from hf_reprlearn.tasks.spacy_docs.base import SCORE, DocAnnotator
from hf_reprlearn.tasks.spacy_docs.tokens import BEGINS, token_ranges


class EntityDocAnnotator(DocAnnotator):
    """Puts all of a text's entities into a group of `doc.spans`, and those that fit into `doc.ents`.

    The group's `attrs` have their "scores", as those of spaCy's `spancat` do, and any relations.
    """

    def annotate(self, doc: Doc, result: Sequence[Mapping[str, Any]]) -> None:
        ranges, key = token_ranges(doc, result), self.placement.spans_key
        spans = [Span(doc, *place, entity["entity_group"]) for place, entity in zip(ranges, result, strict=True)]
        attrs: dict[str, list[Any]] = {"scores": [entity["score"] for entity in result]}
        if relations := [(head, each) for head, entity in enumerate(result) for each in entity.get("relations", ())]:
            ends = [[span.start_char, span.end_char, span.label_] for span in spans]
            attrs[RELATIONS] = [
                [ends[at], each["relation"], ends[each["tail"]], each["score"]] for at, each in relations
            ]
        doc.spans[key] = SpanGroup(doc, name=key, attrs=attrs, spans=spans)
        if self.placement.set_ents:
            _set_ents(doc, list(zip(spans, attrs["scores"], strict=True)), self.placement.overwrite_ents)

    def score(self, examples: Sequence[Any]) -> dict[str, Any]:
        return get_ner_prf(examples) if self.placement.set_ents else {}


def _set_ents(doc: Doc, scored: list[tuple[Span, float]], overwrite: bool) -> None:
    """Set `doc.ents`. Of spans that overlap, the longest wins, and then the one with the highest score.

    The entities that earlier components have set win over all of these, or with `overwrite` lose to them.
    """
    marks, types = doc.to_array(["ENT_IOB", "ENT_TYPE"]).T
    blocked = [doc[at : at + 1] for at in np.flatnonzero((marks == BEGINS) & (types == 0)).tolist()]
    earlier = [(span, None) for span in (*doc.ents, *blocked)]
    found = sorted(scored, key=lambda pair: (pair[0].start_char - pair[0].end_char, -pair[1]))
    ranked = [*found, *earlier] if overwrite else [*earlier, *found]
    kept, chosen = set(disjoint(((span.start, span.end - 1) for span, _ in ranked), len(doc))), []
    for rank, (span, score) in enumerate(ranked):
        if rank in kept:
            chosen.append(span)
            if score is not None:
                span._.set(SCORE, score)
        elif score is None:  # `set_ents` would leave these on the tokens of an entity that has been replaced
            for token in span:
                token.ent_id = token.ent_kb_id = 0
    doc.set_ents(chosen, blocked=[span for span in chosen if not span.label])
