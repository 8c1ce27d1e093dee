"""The entities that an input may bring along, for a model to find their relations."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.registry import is_table, open_table
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.text.messages import abridged
from hf_reprlearn.text.quoting import shortened
from hf_reprlearn.text.schemes import Span

_TYPE_KEYS = ("entity_group", "type", "label", "entity")
_ADVICE = 'Write each entity as [start, end, type], or as {"start", "end", "type"}, with offsets in characters.'


def read_with_entities(inputs: Inputs) -> Groups:
    """Read a table's texts with its column `entities`, or a tagger's predictions with their inputs."""
    if inputs.input_file is not None and is_table(inputs.path, inputs.encoding):
        table = open_table(inputs.path, Hints(encoding=inputs.encoding))
        if {"input", "prediction"} <= set(table.columns):
            (column,) = (inputs.text_column_names or ["text"])[:1]
            return [(_of_prediction(row.cells, column) for row in table.read(["input", "prediction"]))]
    return (map(_with_entities, group) for group in inputs.read(keep_spaces=True))


def _of_prediction(cells: Mapping[str, Any], column: str) -> TextRow:
    if not isinstance(given := cells["input"], Mapping) or column not in given:
        raise UserError(f"The input {given!r:.80} has no {column!r}. Name its text with --text_column_names.")
    return TextRow({"text": given[column], "entities": cells["prediction"]}, given, [column])


def _with_entities(item: Any) -> Any:
    if isinstance(item, TextRow) and item.cells.get("entities") is not None:
        return item._replace(example={"text": item.example, "entities": item.cells["entities"]})
    return item


def given_spans(entities: Any, text: str, types: Sequence[str], ignored: Sequence[str]) -> list[Span]:
    """Check an input's entities, whose types are the model's or `ignored`. A model with one type takes any, or none."""
    if isinstance(entities, str | Mapping) or not hasattr(entities, "__iter__"):
        raise UserError(f"The entities {entities!r:.60} are not a list. {_ADVICE}")
    spans = []
    for entity in entities:
        fields: list[Any] = list(entity) if isinstance(entity, list | tuple) and len(entity) in (2, 3) else []
        if isinstance(entity, Mapping):
            fields = [entity.get("start"), entity.get("end"), *(entity[key] for key in _TYPE_KEYS if key in entity)]
        start, end, name = [*fields, None, None, None][:3]
        if not (isinstance(start, Integral) and isinstance(end, Integral) and 0 <= int(start) < int(end) <= len(text)):
            raise UserError(f"{entity!r:.80} is no span of the text {shortened(text, 40)!r}. {_ADVICE}")
        words, recorded = text[int(start) : int(end)], entity.get("text") if isinstance(entity, Mapping) else None
        about = f"The entity at {start}-{end} of {shortened(text, 40)!r}"
        if isinstance(recorded, str) and recorded.split() != words.split():
            raise UserError(f"{about} is {words!r:.60}, but records {recorded!r:.60}. Count offsets in code points.")
        if len(types) > 1 and name not in (*types, *ignored):
            found = "has no type" if name is None else f"has the type {name!r:.40}, which the model lacks"
            way_out = "" if name is None else ", or leave it out by ignore_labels with given_entities"
            raise UserError(
                f"{about} {found}. Choose from {abridged(types, 20)}{way_out}.{suggestion(str(name), types)}"
            )
        spans.append(Span(int(start), int(end), types[0] if name is None else str(name)))
    return spans
