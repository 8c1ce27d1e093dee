"""The writers that turn a pipeline's results into the text of an output file."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.writing import (
    CHOICES,
    GRAPH,
    LABELS,
    NUMBER,
    conll_lines,
    control_of,
    json_lines,
    label_studio_lines,
    layered_conll_lines,
    table_lines,
)
from hf_reprlearn.formats.files import suffix_of
from hf_reprlearn.formats.spreadsheet import CSV_ENCODING
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.inputs import Groups, example_in
from hf_reprlearn.runtime.output import json_line

logger = logging.getLogger(__name__)

JSON, CONLL, CONLLU, CSV, LABEL_STUDIO, PLAIN = "json", "conll", "conllu", "csv", "label-studio", "plain"

_TEMPLATE_NAMES = {LABELS: "label", CHOICES: "sentiment", NUMBER: "number"}  # in Label Studio's own templates


@dataclass(frozen=True)
class OutputOptions:
    """How predictions are ordered and written.

    Attributes:
        output_format: A key of the pipeline's `writers`.
        least_confident_first: Order the predictions by confidence.
        from_name: The name of Label Studio's control for the labels.
        to_name: The name of Label Studio's `<Text>`.
        with_inputs: In JSON, write a tagger's or a classifier's result beside its input and its confidence.
    """

    output_format: str = JSON
    least_confident_first: bool = False
    from_name: str | None = None
    to_name: str | None = None
    with_inputs: bool = False

    def __post_init__(self) -> None:
        if (self.from_name or self.to_name) and self.output_format != LABEL_STUDIO:
            raise UserError(f"--from_name and --to_name are for --output_format {LABEL_STUDIO}.")

    @classmethod
    def for_file(cls, path: str | os.PathLike[str] | None, output_format: str | None = None, **others: Any) -> Self:
        """Build the options. Without an `output_format`, the file's suffix decides."""
        suffix = suffix_of(path or "")[1:]
        if output_format is None and suffix in ("tsv", "xlsx", "xls", "ods", "parquet"):
            raise UserError(f"--output_file {path}: there is no such format. Name a .csv, .conll or .jsonl file.")
        return cls(output_format or (suffix if suffix in (CSV, CONLL, CONLLU) else JSON), **others)

    @property
    def has_inputs(self) -> bool:
        """Whether the output may repeat the inputs, and so needs all the cells of a table."""
        return self.with_inputs or self.least_confident_first or self.output_format not in (JSON, PLAIN)

    @property
    def encoding(self) -> str:
        return CSV_ENCODING if self.output_format == CSV else "utf-8"

    def refuse_ordering(self, task: str) -> None:
        """Refuse `least_confident_first`, in a writer whose results have no confidence to be ordered by."""
        if self.least_confident_first:
            raise UserError(f"--least_confident_first is for taggers and text classifiers, not for {task}.")

    def write(self, pipeline: Any, groups: Groups) -> Iterator[str]:
        """Predict for the inputs, and stream the pieces of the output."""
        if (name := self.output_format) not in (known := pipeline.writers):
            raise UserError(
                f"A model for {pipeline.task} has no --output_format {name}, only {', '.join(known)}."
                f"{suggestion(name, known)}"
            )
        return known[name](pipeline, groups, self)


Writer = Callable[[Any, Groups, OutputOptions], Iterator[str]]
"""Given a pipeline, the groups that it has read and the options, streams the pieces of the output."""


def line_writer(line_of: Callable[[Any], str]) -> Writer:
    """Return a writer of `line_of(result)` for each input, in order."""

    def write(pipeline: Any, groups: Groups, options: OutputOptions) -> Iterator[str]:
        options.refuse_ordering(pipeline.task)
        return (f"{line_of(result)}\n" for result in pipeline.stream_groups(groups))

    return write


write_json = line_writer(json_line)


def write_annotations(pipeline: Any, groups: Groups, options: OutputOptions) -> Iterator[str]:
    """Write predictions for people to correct. To be ordered, all are held in memory.

    The pipeline has an `annotation_kind`, and its `annotate` turns numbered rows into `Prediction`s.
    """
    kind, name = pipeline.annotation_kind, options.output_format
    if not options.has_inputs:
        return write_json(pipeline, groups, options)
    for unfit in ["top_k"] if name == JSON else ["top_k", "aggregation_strategy", "ignore_labels", "truncation"]:
        if unfit in pipeline.defaults:
            flag = "--least_confident_first" if name == JSON else f"--output_format {name}"
            raise UserError(f"--{unfit} does not go with {flag}. Leave one out.")
    if name == CONLL and control_of(kind) != LABELS:
        raise UserError("CoNLL columns have a tag for each word, and this model labels whole texts. Write CSV.")
    has_places = name in (JSON, CSV) and not options.least_confident_first
    predictions = pipeline.annotate(_numbered_rows(groups, keep_empty=has_places))
    if options.least_confident_first:
        if kind == NUMBER:
            raise UserError("This model predicts a number, with no confidence. Leave --least_confident_first out.")
        predictions = sorted(predictions, key=lambda each: each.confidence or 0)
    if name == LABEL_STUDIO:
        return label_studio_lines(predictions, kind, _label_studio_names(pipeline, options))
    if name == CSV:
        return table_lines(predictions, kind)
    if name == CONLL:
        return layered_conll_lines(predictions) if kind == GRAPH else conll_lines(predictions)
    return json_lines(predictions)


ANNOTATION_WRITERS: dict[str, Writer] = dict.fromkeys((JSON, CONLL, CSV, LABEL_STUDIO), write_annotations)


def _numbered_rows(groups: Groups, keep_empty: bool) -> Iterator[tuple[int, TextRow]]:
    """Number the inputs from 1, empty texts too. An input that is not from a table has no cells."""
    for number, item in enumerate(chain.from_iterable(groups), 1):
        row = item if isinstance(item, TextRow) else TextRow(example_in(item), {})
        text = row.example.get("text") if isinstance(row.example, Mapping) else row.example
        if keep_empty or not isinstance(text, str) or text.strip():
            yield number, row


def _label_studio_names(pipeline: Any, options: OutputOptions) -> dict[str, str]:
    kind = control_of(pipeline.annotation_kind)
    names = {"from_name": options.from_name or _TEMPLATE_NAMES[kind], "to_name": options.to_name or "text"}
    if options.from_name is None:
        control = f'<{kind.title()} name="{names["from_name"]}" toName="{names["to_name"]}">'
        logger.info("These tasks are for a project with %s. --from_name and --to_name give other names.", control)
    source = getattr(pipeline, "model", pipeline).name_or_path  # an export's predictor has no model
    return names | {"model_version": Path(source).name or "hf_reprlearn"}
