"""What a parser sets in spaCy's documents."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from spacy.scorer import Scorer
from spacy.tokens import Doc

from hf_reprlearn.tasks.spacy_docs.base import DocAnnotator, Placement
from hf_reprlearn.tasks.spacy_docs.tokens import tag_attribute, token_ranges
from hf_reprlearn.text.schemes import UNKNOWN_TAG

Word = Mapping[str, Any]


class Arc(NamedTuple):
    """A token's head, as an index into the document, its relation to that, and its part of speech."""

    head: int
    relation: str
    tag: str | None


class TreeDocAnnotator(DocAnnotator):
    """Sets each token's head, relation and part of speech. spaCy derives the sentences from the trees.

    A token that is no word, such as white space, depends on the token before it, or at the start on the first word.
    """

    def __init__(self, predictor: Any, placement: Placement) -> None:
        super().__init__(predictor, placement)
        tags = predictor.parser.settings["tags"]
        self.attribute = tag_attribute([tag for tag in tags if tag != UNKNOWN_TAG]) if tags else None

    def annotate(self, doc: Doc, result: Sequence[Mapping[str, Any]]) -> None:
        ranges = iter(token_ranges(doc, [word for each in result for word in each["words"]]))
        arcs: dict[int, Arc] = {}
        for words in (sentence["words"] for sentence in result):
            arcs.update(_arcs(words, list(islice(ranges, len(words)))))
        first_word, strings = min(arcs, default=0), doc.vocab.strings
        rows = np.zeros((len(doc), 2), np.uint64)
        for at, token in enumerate(doc):
            if (arc := arcs.get(at)) is None:
                head = first_word if at <= first_word else at - 1
                arc = Arc(head, "ROOT" if head == at else "dep", "SPACE" if token.is_space else "X")
            rows[at] = (arc.head - at) % 2**64, strings.add(arc.relation)
            if self.attribute and arc.tag:
                setattr(token, f"{self.attribute}_", arc.tag)
        doc.from_array(["HEAD", "DEP"], rows)

    def score(self, examples: Sequence[Any]) -> dict[str, Any]:
        """As for spaCy's own parser, punctuation does not count."""
        scores = Scorer.score_spans(examples, "sents", has_annotation=lambda doc: doc.has_annotation("SENT_START"))
        scores |= Scorer.score_deps(examples, "dep", getter=_relation_of, ignore_labels=("p", "punct"))
        return scores | (Scorer.score_token_attr(examples, self.attribute) if self.attribute else {})


def _relation_of(token: Any, attribute: str) -> str:
    return str(token.dep_).lower()


def _arcs(words: Sequence[Word], ranges: Sequence[tuple[int, int]]) -> Iterator[tuple[int, Arc]]:
    """Yield the tokens of a sentence, each with its arc.

    Words that share a token, as "de" and "le" share "du", become one node, with the arc of the word that is nearest
    to the root. No cycle can come of that. Of the tokens of one word, the first heads the others, as "goeswith".
    """
    dependents: list[list[Word]] = [[] for _ in range(len(words) + 1)]
    for word in words:
        dependents[word["head"]].append(word)
    from_root, done = list(dependents[0]), set()
    for word in from_root:
        from_root += dependents[word["id"]]
        first, stop = ranges[word["id"] - 1]
        if first not in done:
            done.add(first)
            head, relation = (ranges[word["head"] - 1][0], word["relation"]) if word["head"] else (first, "ROOT")
            yield first, Arc(head, relation, word["upos"])
            yield from ((at, Arc(first, "goeswith", word["upos"])) for at in range(first + 1, stop))


ANNOTATORS = {"dependency-parsing": TreeDocAnnotator}
