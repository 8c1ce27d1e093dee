"""Predictions in the forms in which people correct them: CoNLL columns, CSV, and Label Studio's tasks."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from hf_reprlearn.formats.spreadsheet import csv_lines
from hf_reprlearn.formats.texts import TextRow

LABELS, CHOICES, NUMBER = "labels", "choices", "number"
"""The kinds of prediction, by the names of Label Studio's controls."""

_CONTEXT_CHARACTERS = 100


class Prediction(NamedTuple):
    """One input's prediction.

    Attributes:
        number: The input's position, from 1.
        row: The input, with the cells to pass on.
        result: What the pipeline returned.
        confidence: The probability of the least sure decision, or None for a number.
        tagged: A tagger's sentences. Each word is paired with its BIO tag.
    """

    number: int
    row: TextRow
    result: Any
    confidence: float | None
    tagged: Sequence[Sequence[tuple[str, str]]] = ()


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
            yield {"number": number, "label": _type_of(entity), **place, "confidence": sure}


def _passed_on(prediction: Prediction, found: dict[str, Any], kind: str) -> dict[str, Any]:
    """Return the input's cells. A long text is cut to around the entity, or the file would grow quadratically."""
    cells = dict(prediction.row.cells)
    if kind == LABELS and found["word"] is not None:
        text = prediction.row.example
        start, end = max(found["start"] - _CONTEXT_CHARACTERS, 0), found["end"] + _CONTEXT_CHARACTERS
        before, after = "…" if start else "", "…" if end < len(text) else ""
        cells[prediction.row.text_columns[0]] = before + text[start:end] + after
    return cells


def label_studio_lines(predictions: Iterable[Prediction], kind: str, names: dict[str, str]) -> Iterator[str]:
    """Write a JSON array of tasks. `names` has the project's `from_name` and `to_name`, and the `model_version`."""
    control = {"from_name": names["from_name"], "to_name": names["to_name"], "type": kind}
    yield "["
    for index, (_, row, result, confidence, _) in enumerate(predictions):
        if kind == LABELS:
            results = [
                {"id": f"span{at}", **control, "value": _span(entity), "score": entity["score"]}
                for at, entity in enumerate(result)
            ]
        else:
            value = result["score"] if kind == NUMBER else _chosen(result)
            results = [] if value == [] else [control | {"value": {kind: value}}]
        prediction: dict[str, Any] = {"model_version": names["model_version"], "result": results}
        if confidence is not None:
            prediction["score"] = confidence
        separator = ",\n" if index else "\n"
        yield separator + json.dumps({"data": row.cells, "predictions": [prediction]}, default=str)
    yield "\n]\n"


def _span(entity: dict[str, Any]) -> dict[str, Any]:
    return {"start": entity["start"], "end": entity["end"], "text": entity["word"], "labels": [_type_of(entity)]}


def _type_of(entity: dict[str, Any]) -> str | None:
    return entity.get("entity_group", entity.get("entity"))


def _chosen(result: Any) -> list[str]:
    """Return the labels of a classifier's result. One that abstains has none."""
    return [each["label"] for each in (result if isinstance(result, list) else [result]) if each["label"] is not None]
