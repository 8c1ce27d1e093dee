"""From a pipeline's inputs to entities with their relations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_probabilities
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.extraction.given import given_spans, read_with_entities
from hf_reprlearn.runtime.extraction.relations import RelationFinder
from hf_reprlearn.runtime.extraction.spans import NO_SPANS, SETTINGS_FIELD, Spans, check_overlap, decoded, likely_spans
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import check_text, in_buffers
from hf_reprlearn.runtime.word_features import ExportedFeatures, Floats, WordFeatures, lengths_of
from hf_reprlearn.runtime.words import WordParameters, split_text, splitting_of
from hf_reprlearn.text.entity_marks import read_marks
from hf_reprlearn.text.quoting import shortened
from hf_reprlearn.text.schemes import OUTSIDE, Span, word_ranges
from hf_reprlearn.text.splitting import SplitText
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


class ExtractionPredictor(Predictor):
    """Gives each text the list of its entities, each with its relations. A subclass sets `features`."""

    parameters_class: ClassVar[type] = ExtractionParameters
    features: WordFeatures

    def parameters(self, **given: Any) -> ExtractionParameters:
        parameters, settings, labels = super().parameters(**given), self.features.settings, self.features.labels
        unknown = sorted(set(parameters.ignore_labels) - {OUTSIDE, *labels})
        for name in () if self._setting("given_entities", parameters) else unknown:
            raise UserError(f"ignore_labels: the model has no label {name!r:.60}. It has {', '.join(labels)}.")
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
            splitting = type(splitting)(SPACE_PATTERN, split_into=parameters.split_into or "none")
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
        labels, settings, arrays = self.features.labels, self.features.settings, self.features.arrays()
        lengths = lengths_of([words for split, _ in texts for words, _ in split.sentences])
        offsets = [split.offsets for split, _ in texts]
        edges, found = [0, *accumulate(map(len, offsets))], NO_SPANS
        if any(given is None for _, given in texts):
            threshold = self._setting("threshold", parameters)
            found = likely_spans(arrays, features, lengths, settings["max_span_width"], threshold)
            found = decoded(found, self._setting("overlap", parameters))
        rows, stops = list(zip(*(column.tolist() for column in found), strict=True)), found.firsts.searchsorted(edges)

        results: list[Entities] = []
        kept, ids = [], {label: at for at, label in enumerate(labels)}
        for at, ((split, given), words) in enumerate(zip(texts, offsets, strict=True)):
            if given is None:
                own = rows[stops[at] : stops[at + 1]]
                spans = [Span(words[a - edges[at]][0], words[b - edges[at]][1], labels[kind]) for a, b, kind, _ in own]
            else:
                spans, places = list(given), zip(word_ranges(words, given), given, strict=True)
                own = [(edges[at] + a, edges[at] + b, ids.get(span.type, 0), 1.0) for (a, b), span in places]
            results.append([])
            for (start, end, name), row in zip(spans, own, strict=True):
                if name == OUTSIDE or name not in parameters.ignore_labels:
                    kept.append((*row, at, len(results[-1])))
                    word = split.text[start:end]
                    results[-1].append(
                        {"entity_group": name, "score": row[3], "word": word, "start": start, "end": end}
                    )

        if settings["relations"] and kept:
            *columns, owners, indices = zip(*kept, strict=True)
            for owner, index in zip(owners, indices, strict=True):
                results[owner][index]["relations"] = []
            threshold = self._setting("relation_threshold", parameters)
            links = RelationFinder(arrays, labels, settings)(
                features, lengths, Spans(*map(np.array, columns)), threshold
            )
            for head, tail, kind, score in zip(*(column.tolist() for column in links), strict=True):
                relation = {"relation": settings["relations"][kind], "tail": indices[tail], "score": score}
                results[owners[head]][indices[head]]["relations"].append(relation)
        return results


class ExportedExtractionPredictor(ExtractionPredictor):
    """What the `predict.py` of an exported model runs."""

    def __init__(self, exported: Exported) -> None:
        self.features = ExportedFeatures(exported, SETTINGS_FIELD)
