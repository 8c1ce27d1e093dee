"""From a pipeline's inputs to entities with their relations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_probabilities
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.extraction.given import given_spans, read_with_entities
from hf_reprlearn.runtime.extraction.relations import Links, RelationFinder
from hf_reprlearn.runtime.extraction.spans import NO_SPANS, SETTINGS_FIELD, Spans, check_overlap, decoded, likely_spans
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import check_text, in_buffers
from hf_reprlearn.runtime.word_features import ExportedFeatures, Floats, WordFeatures, lengths_of
from hf_reprlearn.runtime.words import WordParameters, split_text, splitting_of
from hf_reprlearn.text.entity_marks import read_marks
from hf_reprlearn.text.quoting import shortened
from hf_reprlearn.text.schemes import OUTSIDE, Span, word_ranges
from hf_reprlearn.text.splitting import SplitText, Splitting
from hf_reprlearn.text.words import SPACE_PATTERN

Entities = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class ExtractionParameters(WordParameters):
    """Choosing entities and relations. What is not given is as the model was trained."""

    overlap: str | None = option("How entities may overlap: flat for not at all, nested, or any.")
    threshold: float | None = option("Give only the entities whose score is over this.")
    relation_threshold: float | None = option("Give only the relations whose score is over this.")
    ignore_labels: list[str] = option("Entity types to leave out.", ())
    given_entities: bool | None = option("Take the entities from the input's <e1> and <e2> marks, or its `entities`.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_overlap(self.overlap)
        require_probabilities(self, "threshold", "relation_threshold")


class Text(NamedTuple):
    """A checked input, with its entities if it brought them along."""

    split: SplitText
    given: Sequence[Span] | None = None


class _WordSpan(NamedTuple):
    """One entity of `Spans`. Its words are counted through all the texts that are predicted together."""

    first: int
    last: int
    type: int
    score: float


class ExtractionPredictor(Predictor):
    """Gives each text the list of its entities, each with its relations. A subclass sets `features`."""

    parameters_class: ClassVar[type] = ExtractionParameters
    features: WordFeatures

    def parameters(self, **given: Any) -> ExtractionParameters:
        parameters, settings, labels = super().parameters(**given), self.features.settings, self.features.labels
        unknown = sorted(set(parameters.ignore_labels) - {OUTSIDE, *labels})
        if unknown and not self._setting("given_entities", parameters):  # given entities may have any type to ignore
            raise UserError(f"ignore_labels: the model has no label {unknown[0]!r:.60}. It has {', '.join(labels)}.")
        if not settings["relations"] and (parameters.given_entities or parameters.relation_threshold is not None):
            raise UserError("This model finds no relations. Leave given_entities and relation_threshold out.")
        if settings["given_entities"] and parameters.given_entities is False:
            raise UserError("This model was trained on given entities, and cannot find any.")
        return parameters

    def _setting(self, name: str, parameters: ExtractionParameters) -> Any:
        return self.features.settings[name] if (given := getattr(parameters, name)) is None else given

    def read(self, inputs: Inputs) -> Groups:
        """A table's column `entities` is read only if entities are to be given, as it may hold the right answers."""
        are_given = self._setting("given_entities", self.parameters())
        return read_with_entities(inputs) if are_given else inputs.read(keep_spaces=True)

    def check_input(self, item: Any, parameters: ExtractionParameters) -> Text:
        tokenizer, types = self.features.tokenizer, self.features.labels
        if isinstance(item, Mapping) and "entities" in item and parameters.given_entities is not False:
            if not self.features.settings["relations"]:
                raise UserError("This model finds no relations, so it has no use for given entities. Give it text.")
            text = check_text(item.get("text"))
            unbroken = spans = given_spans(item["entities"], text, types, parameters.ignore_labels)
        elif not self._setting("given_entities", parameters):
            return Text(split_text(item.get("text") if isinstance(item, Mapping) else item, tokenizer, parameters))
        elif isinstance(item, str) and len(types) == 1 and (marked := read_marks(check_text(item))):
            text, spans = marked[0], [span._replace(type=types[0]) for span in marked[1]]
            unbroken = [Span(min(span.start for span in spans), max(span.end for span in spans), "")]
        elif isinstance(item, str) and not item.strip():
            return Text(SplitText(item, []), [])
        else:
            marks = "mark two as <e1>...</e1> and <e2>...</e2>, or " * (len(types) == 1)
            raise UserError(
                f"{shortened(str(item), 60)!r} comes without entities to relate. Please {marks}give "
                '{"text": ..., "entities": [[start, end, type], ...]}. An annotation export is for `evaluate`.'
            )
        splitting = splitting_of(tokenizer, parameters)
        if parameters.is_split_into_words:
            splitting = Splitting(SPACE_PATTERN, split_into=parameters.split_into or "none")
        split = splitting(text, unbroken)
        for span, (first, last) in zip(spans, word_ranges(split.offsets, spans), strict=True):
            if last < first:
                raise UserError(f"The entity at {span.start}-{span.end} of {shortened(text, 40)!r} holds no word.")
        return Text(split, spans)

    def run(self, items: Iterator[Text], parameters: ExtractionParameters) -> Iterator[Entities]:
        return (entities for _, entities in self.in_detail(items, parameters))

    def in_detail(
        self, items: Iterable[Text], parameters: ExtractionParameters
    ) -> Iterator[tuple[SplitText, Entities]]:
        """Stream each checked text with its entities."""
        for texts in in_buffers(items, lambda each: len(each.split.text)):
            sentences = [words for split, _ in texts for words, _ in split.sentences]
            results = self.extract(texts, self.features(sentences), parameters) if sentences else [[] for _ in texts]
            yield from zip((split for split, _ in texts), results, strict=True)

    def extract(self, texts: Sequence[Text], features: Floats, parameters: ExtractionParameters) -> list[Entities]:
        """Return the results of texts, given the features of all their words."""
        arrays = self.features.arrays()
        lengths = lengths_of([words for split, _ in texts for words, _ in split.sentences])
        found = NO_SPANS
        if any(given is None for _, given in texts):
            threshold, width = self._setting("threshold", parameters), self.features.settings["max_span_width"]
            found = likely_spans(arrays, features, lengths, width, threshold)
            found = decoded(found, self._setting("overlap", parameters))
        results, word_spans = list[Entities](), list[_WordSpan]()
        for (split, _), placed in zip(texts, self._by_text(texts, found), strict=True):
            kept = [each for each in placed if each[0].type == OUTSIDE or each[0].type not in parameters.ignore_labels]
            results.append([_entity(split.text, span, words.score) for span, words in kept])
            word_spans += (words for _, words in kept)
        if self.features.settings["relations"] and word_spans:
            finder = RelationFinder(arrays, self.features.labels, self.features.settings)
            spans = Spans(*map(np.array, zip(*word_spans, strict=True)))
            self._add_relations(
                results, finder(features, lengths, spans, self._setting("relation_threshold", parameters))
            )
        return results

    def _by_text(self, texts: Sequence[Text], found: Spans) -> Iterator[list[tuple[Span, _WordSpan]]]:
        """Yield each text's entities, in characters and in words: the given ones, or else its share of `found`."""
        labels, offsets = self.features.labels, [split.offsets for split, _ in texts]
        ids, edges = {label: at for at, label in enumerate(labels)}, [0, *accumulate(map(len, offsets))]
        rows = list(map(_WordSpan, *(column.tolist() for column in found)))
        shares = pairwise(found.firsts.searchsorted(edges).tolist())
        for (_, given), words, before, (start, stop) in zip(texts, offsets, edges[:-1], shares, strict=True):
            if given is None:
                yield [
                    (Span(words[row.first - before][0], words[row.last - before][1], labels[row.type]), row)
                    for row in rows[start:stop]
                ]
            else:
                yield [
                    (span, _WordSpan(before + first, before + last, ids.get(span.type, 0), 1.0))
                    for span, (first, last) in zip(given, word_ranges(words, given), strict=True)
                ]

    def _add_relations(self, results: Sequence[Entities], links: Links) -> None:
        """Give each entity the `relations` of which it is the head. `links` count entities through all the results."""
        entities = [entity for result in results for entity in result]
        in_own_text = [at for result in results for at in range(len(result))]
        names = self.features.settings["relations"]
        for entity in entities:
            entity["relations"] = []
        for head, tail, kind, score in zip(*(column.tolist() for column in links), strict=True):
            entities[head]["relations"].append({"relation": names[kind], "tail": in_own_text[tail], "score": score})


def _entity(text: str, span: Span, score: float) -> dict[str, Any]:
    start, end, name = span
    return {"entity_group": name, "score": score, "word": text[start:end], "start": start, "end": end}


class ExportedExtractionPredictor(ExtractionPredictor):
    """What the `predict.py` of an exported model runs."""

    def __init__(self, exported: Exported) -> None:
        self.features = ExportedFeatures(exported, SETTINGS_FIELD)
