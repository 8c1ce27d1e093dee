"""Label Studio's exports "JSON" and "JSON-MIN", as flat records: a task's data, and each control's answer."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.json import is_full_task, task_data

Record = dict[str, Any]

RELATION_KEY = "<relations>"
"""The key of a record's relations. No control can have this name."""

_WHOLE_TEXT = ("choices", "taxonomy", "rating", "number")
_OTHER_SPANS = ("hypertextlabels", "paragraphlabels")


class Export(NamedTuple):
    """An export as flat records. A control is one of the questions in Label Studio's labelling interface.

    Attributes:
        records: Each annotated task's number, with its data and its answers.
        span_controls: The controls that mark spans, each with the key of the text that it applies to, if known.
        text_controls: Likewise, the controls that label a whole text.
    """

    records: list[tuple[int, Record]]
    span_controls: dict[str, str | None]
    text_controls: dict[str, str | None]


def read_export(
    records: Iterable[tuple[int, Record]], source: str, unit: str, repairs: Repairs, keeps_relations: bool = False
) -> Export:
    """Take one annotation of each task that has any. Spans are lists of {"start", "end", "text", "labels"}.

    A control that the annotation does not use has an empty list. Predictions and drafts are never read.
    """
    export = Export([], {}, {})
    for _, rows in groupby(records, lambda row: (row[1].get("id", row[0]), is_full_task(row[1]) and row[0])):
        numbers, tasks = zip(*rows, strict=True)
        place = f"{source}, {unit} {numbers[0]}"
        with one_row:
            try:
                data, answers = (
                    _full_answers(tasks[0], export, place, keeps_relations)
                    if is_full_task(tasks[0])
                    else _minimal_answers(tasks, export)
                )
            except (LookupError, TypeError, AttributeError) as error:
                found = f"{place} is not a task as Label Studio exports it ({error!r:.60})."
                raise UserError(f"{found} Export again.") from error
            if not answers:
                repairs.add("cancelled" if _annotations(tasks[0]) else "unannotated", place)
                continue
            if len(set(map(_comparable, answers))) > 1:
                repairs.add("disagreed", place)
            export.records.append((numbers[0], {"data": data, "answer": answers[0]}))
    if not export.records:
        raise UserError(f"No task of {source} has an annotation. Submit some in Label Studio, and export again.")
    unused = {name: list[Any]() for name in (*export.span_controls, *export.text_controls)}
    return export._replace(records=[(at, each["data"] | unused | each["answer"]) for at, each in export.records])


def _annotations(task: Record) -> list[Record]:
    return (task.get("annotations") or task.get("completions") or []) if is_full_task(task) else []


def _full_answers(task: Record, export: Export, place: str, keeps_relations: bool) -> tuple[Record, list[Record]]:
    """Return the data and the answers of a "JSON" task: any ground truth first, then from the latest on."""
    done = [each for each in _annotations(task) if not (each.get("was_cancelled") or each.get("skipped"))]
    done.sort(key=lambda each: (bool(each.get("ground_truth")), str(each.get("updated_at") or each.get("created_at"))))
    answers = []
    for annotation in reversed(done):
        answer: Record = {}
        results = annotation["result"] or ()
        regions = {result.get("id") for result in results if result.get("type") == "labels"}
        for result in results:
            kind, name = result.get("type"), str(result.get("from_name") or "label")
            shown = str(result.get("to_name") or "") or None
            if kind in _OTHER_SPANS:
                raise UserError(f"{place} has {kind}, whose offsets are not those of plain text. Use <Text>, <Labels>.")
            is_region = kind in (None, "taxonomy") and result.get("id") not in regions  # and not a question about one
            if kind == "labels" or (is_region and "start" in result.get("value", ())):
                answer.setdefault(name, []).append(_span(result["value"]))
                export.span_controls.setdefault(name, shown)
            elif kind in _WHOLE_TEXT and "start" not in result["value"]:  # or it is about one span
                answer[name] = _answer(result["value"], kind)
                export.text_controls.setdefault(name, shown)
        if keeps_relations and (relations := list(_relations(results))):
            answer[RELATION_KEY] = relations
        answers.append(answer)
    return task["data"], answers


def _relations(results: Sequence[Record]) -> Iterator[Record]:
    """Give each relation its regions in place of their ids, which differ from annotator to annotator.

    The arrow "left" points at `from_id`, and "bi" is a relation in each direction.
    """
    regions: dict[str, Record] = {}
    for result in results:
        if isinstance(value := result.get("value"), dict) and isinstance(value.get("labels") or [], list):
            place: Record = {"start": value.get("start"), "end": value.get("end"), "labels": []}
            regions.setdefault(str(result.get("id")), place)["labels"] += value.get("labels") or []
    for result in (each for each in results if each.get("type") == "relation"):
        ends = [regions.get(str(result.get(key)), {"start": None, "end": None}) for key in ("from_id", "to_id")]
        for head, tail in {"left": [ends[::-1]], "bi": [ends, ends[::-1]]}.get(str(result.get("direction")), [ends]):
            yield {"head_span": head, "child_span": tail, "labels": result.get("labels")}


def _minimal_answers(rows: Iterable[Record], export: Export) -> tuple[Record, list[Record]]:
    """Read a "JSON-MIN" task. It has a row for each annotation, latest first, with the data, `id` and the answers."""
    answers = [task_data(row) for row in rows if row["annotation_id"] not in (None, "")]
    for answer in answers:
        names = list(answer)
        for name, value in answer.items():
            if isinstance(value, dict) and "choices" in value:
                answer[name] = value["choices"]
            elif value and isinstance(value, list) and isinstance(value[0], dict):
                if any("labels" in each for each in value) or value[0].keys() >= {"start", "taxonomy"}:
                    answer[name] = list(map(_span, value))
                    export.span_controls.setdefault(name, None)
                elif kind := next((kind for kind in _WHOLE_TEXT if kind in value[0]), None):
                    answer[name] = _answer(value[0], kind)
            if "id" in names[1 : names.index(name)] and name not in export.span_controls:
                export.text_controls.setdefault(name, None)
    return {}, answers


def _answer(value: Record, kind: str) -> Any:
    """Return a control's answer. Each path that is chosen in a taxonomy is one choice, such as "Bank / Card"."""
    return [" / ".join(path) for path in value[kind]] if kind == "taxonomy" else value[kind]


def _span(value: Record) -> Record:
    return value | {"labels": _answer(value, "taxonomy")} if "taxonomy" in value else value


def _comparable(answer: Record) -> str:
    """Return a key that is equal for answers that differ only in their order."""
    items = {name: value if isinstance(value, list) else [value] for name, value in answer.items()}
    return json.dumps({name: sorted(json.dumps(x, sort_keys=True) for x in own) for name, own in sorted(items.items())})
