"""Predictions in the forms in which people correct them: CoNLL columns, CSV, and Label Studio's tasks."""

import json
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import chain
from typing import Any, NamedTuple

from hf_reprlearn.formats.spreadsheet import csv_lines
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.text.quoting import shortened
from hf_reprlearn.text.schemes import OUTSIDE

logger = logging.getLogger(__name__)

LABELS, CHOICES, NUMBER = "labels", "choices", "number"
"""The kinds of prediction, by the names of Label Studio's controls."""
GRAPH = "graph"
"""One more kind: spans like those of `LABELS`, which may overlap and have relations."""

_CONTEXT_CHARACTERS = 100


class Prediction(NamedTuple):
    """One input's prediction.

    Attributes:
        number: The input's position, from 1.
        row: The input, with the cells to pass on.
        result: What the pipeline returned.
        confidence: The probability of the least sure decision, or None for a number.
        tagged: A tagger's sentences. Each word is followed by its BIO tag, or in a `GRAPH` by one for each layer.
    """

    number: int
    row: TextRow
    result: Any
    confidence: float | None
    tagged: Sequence[Sequence[tuple[str, ...]]] = ()


def control_of(kind: str) -> str:
    """Name Label Studio's control for a kind of prediction."""
    return LABELS if kind == GRAPH else kind


def json_lines(predictions: Iterable[Prediction]) -> Iterator[str]:
    """Write a line of JSON for each prediction, with its input and its confidence."""
    for number, row, result, confidence, _ in predictions:
        record = {"number": number, "input": row.cells, "confidence": confidence, "prediction": result}
        yield f"{json.dumps(record, default=str)}\n"


def conll_lines(predictions: Iterable[Prediction]) -> Iterator[str]:
    """Write a line for each word and its tag, and an empty line after each sentence."""
    for prediction in predictions:
        for sentence in prediction.tagged or [()]:
            yield "".join(f"{word}\t{tag}\n" for word, tag in sentence) + "\n"


def layered_conll_lines(predictions: Iterable[Prediction]) -> Iterator[str]:
    """Write CoNLL with a column of tags for each layer of spans.

    Every line gets as many columns as the deepest text needs. That is known only at the end, so the lines wait in a
    temporary file.
    """
    columns, relations = 2, 0
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        for prediction in predictions:
            relations += sum(len(entity.get("relations", ())) for entity in prediction.result)
            for sentence in prediction.tagged or [()]:
                columns = max([columns, *map(len, sentence)])
                waiting.write(f"{json.dumps(sentence)}\n")
        if relations:
            logger.warning(
                "CoNLL columns have no place for relations, so %d are left out. Write JSON or CSV.", relations
            )
        waiting.seek(0)
        for sentence in map(json.loads, waiting):
            yield "".join("\t".join(cells + [OUTSIDE] * (columns - len(cells))) + "\n" for cells in sentence) + "\n"


def table_lines(predictions: Iterable[Prediction], kind: str) -> Iterator[str]:
    """Write CSV with a row for each text, or for each entity. The input's columns come first, under their own names."""
    predictions = iter(predictions)
    if (first := next(predictions, None)) is None:
        return
    own, given = list(next(_table_rows(first, kind))), list(first.row.cells)
    taken, prefix = {name.casefold() for name in given}, ""
    while any(prefix + name in taken for name in own):
        prefix += "predicted_"
    records = (
        _passed_on(each, row, kind) | {prefix + name: value for name, value in row.items()}
        for each in chain([first], predictions)
        for row in _table_rows(each, kind)
    )
    yield from csv_lines([*given, *(prefix + name for name in own)], records)


def _table_rows(prediction: Prediction, kind: str) -> Iterator[dict[str, Any]]:
    number, _, result, confidence, _ = prediction
    if kind == NUMBER:
        yield {"label": result["score"]}
    elif kind == CHOICES:
        yield {"label": _chosen(result), "confidence": round(confidence or 0, 4)}
    else:
        for entity in result or [{}]:
            place = {name: entity.get(name) for name in ("word", "start", "end")}
            sure = round(entity.get("score", confidence), 4)
            links = {"relations": _described_relations(entity, result)} if kind == GRAPH else {}
            yield {"number": number, "label": _type_of(entity), **place, "confidence": sure, **links}


def _described_relations(head: dict[str, Any], entities: Sequence[dict[str, Any]]) -> list[str]:
    """Describe each relation of which this entity is the head, as "works_for -> Acme (ORG, 12-16)"."""
    tails = ((relation["relation"], entities[relation["tail"]]) for relation in head.get("relations", ()))
    return [
        f"{name} -> {shortened(tail['word'], _CONTEXT_CHARACTERS)} ({_type_of(tail)}, {tail['start']}-{tail['end']})"
        for name, tail in tails
    ]


def _passed_on(prediction: Prediction, found: dict[str, Any], kind: str) -> dict[str, Any]:
    """Return the input's cells. A long text is cut to around the entity, or the file would grow quadratically."""
    cells = dict(prediction.row.cells)
    if control_of(kind) == LABELS and found["word"] is not None:
        text = prediction.row.example
        start, end = max(found["start"] - _CONTEXT_CHARACTERS, 0), found["end"] + _CONTEXT_CHARACTERS
        before, after = "…" if start else "", "…" if end < len(text) else ""
        cells[prediction.row.text_columns[0]] = before + text[start:end] + after
    return cells


def label_studio_lines(predictions: Iterable[Prediction], kind: str, names: dict[str, str]) -> Iterator[str]:
    """Write a JSON array of tasks. `names` has the project's `from_name` and `to_name`, and the `model_version`."""
    control = {"from_name": names["from_name"], "to_name": names["to_name"], "type": control_of(kind)}
    label_sets: set[tuple[str, ...]] = set()
    yield "["
    for index, (_, row, result, confidence, _) in enumerate(predictions):
        if control_of(kind) == LABELS:
            results = [
                {"id": f"span{at}", **control, "value": _span(entity), "score": entity["score"]}
                for at, entity in enumerate(result)
            ]
            results += (relations := _relation_results(result))
            label_sets.update(tuple(relation["labels"]) for relation in relations)
        else:
            value = result["score"] if kind == NUMBER else _chosen(result)
            results = [] if value == [] else [control | {"value": {kind: value}}]
        prediction: dict[str, Any] = {"model_version": names["model_version"], "result": results}
        if confidence is not None:
            prediction["score"] = confidence
        separator = ",\n" if index else "\n"
        yield separator + json.dumps({"data": row.cells, "predictions": [prediction]}, default=str)
    yield "\n]\n"
    if label_sets:
        logger.info("For the relations in these tasks, the project also needs %s.", _relations_tag(label_sets))


def _relation_results(entities: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Label Studio keeps one relation from one span to another, so all the types of such a pair are its labels."""
    labels: dict[tuple[int, int], list[str]] = {}
    for head, entity in enumerate(entities):
        for relation in entity.get("relations", ()):
            labels.setdefault((head, relation["tail"]), []).append(relation["relation"])
    return [
        {"from_id": f"span{head}", "to_id": f"span{tail}", "type": "relation", "direction": "right", "labels": names}
        for (head, tail), names in labels.items()
    ]


def _relations_tag(label_sets: set[tuple[str, ...]]) -> str:
    choice = ' choice="multiple"' if any(len(labels) > 1 for labels in label_sets) else ""
    values = "".join(f'<Relation value="{escape(name)}"/>' for name in sorted(set(chain(*label_sets))))
    return f"<Relations{choice}>{values}</Relations>"


def _span(entity: dict[str, Any]) -> dict[str, Any]:
    return {"start": entity["start"], "end": entity["end"], "text": entity["word"], "labels": [_type_of(entity)]}


def _type_of(entity: dict[str, Any]) -> str | None:
    return entity.get("entity_group", entity.get("entity"))


def _chosen(result: Any) -> list[str]:
    """Return the labels of a classifier's result. One that abstains has none."""
    return [each["label"] for each in (result if isinstance(result, list) else [result]) if each["label"] is not None]
