"""Predicted entities and relations for people to correct."""

from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import Any

from hf_reprlearn.formats.annotations.writing import GRAPH, Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.entities import Entities
from hf_reprlearn.runtime.inputs import example_in
from hf_reprlearn.text.schemes import Span, tags_from_spans, word_ranges
from hf_reprlearn.text.splitting import SplitText


class ExtractionAnnotator:
    """Gives a predictor what `write_annotations` asks of a pipeline.

    The predictor has `parameters()`, `check_input(item, parameters)`, and `in_detail(checked_items, parameters)`,
    which yields each item's `SplitText` and its entities.
    """

    annotation_kind = GRAPH

    def annotate(self: Any, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
        """Predict for numbered rows. A text's confidence is the lowest score of its entities and relations.

        A row's text is replaced by the one to which the offsets refer, which has no marks such as `<e1>`.
        """
        parameters, (rows, copies) = self.parameters(), tee(rows)
        found = self.in_detail((self.check_input(example_in(row), parameters) for _, row in rows), parameters)
        for (split, entities), (number, row) in zip(found, copies, strict=True):
            scores = (each["score"] for entity in entities for each in (entity, *entity.get("relations", ())))
            shown = TextRow(split.text, {**row.cells, row.text_columns[0]: split.text}, row.text_columns)
            yield Prediction(number, shown, entities, min(scores, default=1.0), _in_layers(split, entities))


def _in_layers(split: SplitText, entities: Entities) -> list[list[tuple[str, ...]]]:
    """Give each word of each sentence a BIO tag in as many layers as the text needs, the outermost first.

    An entity that starts or ends inside a word takes all of it.
    """
    offsets, found = split.offsets, [Span(each["start"], each["end"], each["entity_group"]) for each in entities]
    places = zip(word_ranges(offsets, found), found, strict=True)
    spans = {Span(first, last + 1, span.type) for (first, last), span in places}
    layers: list[list[Span]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.type)):
        if span.start < span.end:
            if (layer := next((each for each in layers if each[-1].end <= span.start), None)) is None:
                layers.append(layer := [])
            layer.append(span)
    words = (word for sentence in split.sentences for word in sentence.words)
    lines = zip(words, *(tags_from_spans(layer, len(offsets), "bio") for layer in layers), strict=True)
    return [list(islice(lines, len(sentence.words))) for sentence in split.sentences]
