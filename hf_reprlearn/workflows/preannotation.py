"""A tagger's or a classifier's predictions, written for people to correct."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any, Self

from transformers import Pipeline

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.writing import (
    CHOICES,
    LABELS,
    NUMBER,
    Prediction,
    conll_lines,
    json_lines,
    label_studio_lines,
    table_lines,
)
from hf_reprlearn.formats.files import suffix_of
from hf_reprlearn.formats.spreadsheet import CSV_ENCODING
from hf_reprlearn.formats.texts import TextRow, read_text_rows
from hf_reprlearn.storage.files import output_files, write_text_atomically
from hf_reprlearn.tasks.classification.pipeline import ClassificationPipeline
from hf_reprlearn.tasks.classification.predictor import columns_of
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.tagging.pipeline import TaggingPipeline
from hf_reprlearn.text.heads import MULTI_LABEL, REGRESSION
from hf_reprlearn.text.schemes import convert_tags
from hf_reprlearn.workflows.prediction import pipeline

logger = logging.getLogger(__name__)

JSON, CONLL, CSV, LABEL_STUDIO = FORMATS = ("json", "conll", "csv", "label-studio")

_TEMPLATE_NAMES = {LABELS: "label", CHOICES: "sentiment", NUMBER: "number"}  # in Label Studio's own templates


@dataclass(frozen=True)
class OutputForm:
    """How predictions are ordered and written."""

    output_format: str = JSON
    least_confident_first: bool = False
    from_name: str | None = None
    to_name: str | None = None

    def __post_init__(self) -> None:
        if (name := self.output_format) not in FORMATS:
            raise UserError(f"--output_format {name} is not one of {', '.join(FORMATS)}.{suggestion(name, FORMATS)}")
        if (self.from_name or self.to_name) and name != LABEL_STUDIO:
            raise UserError(f"--from_name and --to_name are for --output_format {LABEL_STUDIO}.")

    @classmethod
    def for_file(cls, path: str | os.PathLike[str] | None, output_format: str | None = None, **others: Any) -> Self:
        suffix = suffix_of(path or "")[1:]
        if output_format is None and suffix in ("tsv", "xlsx", "xls", "ods", "parquet", "conllu"):
            raise UserError(f"--output_file {path}: there is no such format. Name a .csv, .conll or .jsonl file.")
        return cls(output_format or (suffix if suffix in (CSV, CONLL) else JSON), **others)

    def check(self, options: Collection[str], *also_unfit: str) -> None:
        """Refuse those options of a pipeline that change what this form is made from."""
        unfit = [*also_unfit, "top_k"]
        if self.output_format != JSON:
            unfit += ["aggregation_strategy", "ignore_labels"]
        if given := [name for name in unfit if name in options]:
            raise UserError(f"--{given[0]} does not go with {self}. Leave one out.")

    @property
    def is_plain(self) -> bool:
        """Whether this is only what the pipeline returns, in the order of the input."""
        return self.output_format == JSON and not self.least_confident_first

    @property
    def encoding(self) -> str:
        return CSV_ENCODING if self.output_format == CSV else "utf-8"

    def __str__(self) -> str:
        is_ordered = self.least_confident_first and self.output_format == JSON
        return "--least_confident_first" if is_ordered else f"--output_format {self.output_format}"


def write_predictions(
    model: ModelSource,
    output_file: str | os.PathLike[str],
    texts: str | Iterable[Any] | None = None,
    *,
    input_file: str | os.PathLike[str] | None = None,
    output_format: str | None = None,
    least_confident_first: bool = False,
    from_name: str | None = None,
    to_name: str | None = None,
    encoding: str | None = None,
    text_column_names: list[str] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Write what a tagger or a classifier predicts for `texts`, or for the lines or rows of `input_file`.

    Args:
        output_format: "conll", "csv", "label-studio" or "json". By default as the file's name says, or else JSON lines.
        least_confident_first: Order the texts so that those which most need a person's eye come first.
        from_name: The name of Label Studio's control for the labels.
        to_name: The name of its <Text>.
        overwrite: Replace the output file if it exists.
        options: These go to `pipeline`.
    """
    if (texts is None) == (input_file is None):
        raise UserError("Give either texts or an input_file.")
    names = {"from_name": from_name, "to_name": to_name}
    form = OutputForm.for_file(output_file, output_format, least_confident_first=least_confident_first, **names)
    form.check(options)
    with (
        output_files({"output_file": output_file}, overwrite, [model, options.get("tokenizer"), input_file]),
        write_text_atomically(output_file, form.encoding) as stream,
    ):
        run = pipeline(model=model, **options)
        rows = input_rows(run, texts, input_file, encoding, text_column_names)
        stream.writelines(written_predictions(run, rows, form))


def input_rows(
    run: Pipeline,
    texts: str | Iterable[Any] | None,
    path: str | os.PathLike[str] | None,
    encoding: str | None,
    columns: list[str] | None,
) -> Iterator[tuple[int, TextRow]]:
    """Number the inputs from 1, and leave out those that have no text."""
    to_tag = isinstance(run, TaggingPipeline)
    if path is not None:
        rows = read_text_rows(path, encoding, columns, columns_of(run.model.config), to_tag)
    else:
        rows = (TextRow(each, {}) for each in ([texts] if isinstance(texts, str | Mapping) else texts or ()))
    for number, row in enumerate(rows, 1):
        if isinstance(row.example, str) and not row.example.strip():
            continue
        if to_tag and not row.cells:
            text = run.preprocess(row.example, not isinstance(row.example, str))[0]
            row = TextRow(text, {"text": text})
        elif not to_tag and not (row.cells and isinstance(row.example, Mapping)):
            row = TextRow(example := run.preprocess(row.example), example, list(example))
        if to_tag or row.example["text"].strip():
            yield number, row


def written_predictions(run: Pipeline, rows: Iterable[tuple[int, TextRow]], form: OutputForm) -> Iterator[str]:
    """Stream the parts of a file. To be ordered by confidence, all predictions are held in memory."""
    if isinstance(run, TaggingPipeline):
        kind, predictions = LABELS, _tagged(run, rows)
    elif type(run) is ClassificationPipeline:
        kind, predictions = NUMBER if run.problem_type == REGRESSION else CHOICES, _classified(run, rows)
    else:
        raise UserError(f"{form} is for taggers and text classifiers, and this model's task is {run.task}.")
    if form.output_format == CONLL and kind != LABELS:
        raise UserError("CoNLL columns have a tag for each word, and this model labels whole texts. Write CSV.")
    if form.least_confident_first:
        if kind == NUMBER:
            raise UserError("This model predicts a number, with no confidence. Leave --least_confident_first out.")
        predictions = iter(sorted(predictions, key=lambda each: each.confidence or 0))
    if form.output_format == LABEL_STUDIO:
        return label_studio_lines(predictions, kind, _names(run, kind, form))
    if form.output_format == CSV:
        return table_lines(predictions, kind)
    return conll_lines(predictions) if form.output_format == CONLL else json_lines(predictions)


def _tagged(run: TaggingPipeline, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
    """A text is as sure as its least sure word."""
    rows, copies = tee(rows)
    for (words, tagged, entities), (number, row) in zip(
        run.with_tags(row.example for _, row in rows), copies, strict=True
    ):
        tags = convert_tags(tagged.tags, "bio") if run.marks_spans else tagged.tags
        confidence = min([1.0, *(tagged.probabilities or ())])
        yield Prediction(number, row, entities, confidence, list(zip(words.words, tags, strict=True)))


def _classified(run: ClassificationPipeline, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
    """A set of labels is as sure as the least sure of its decisions."""
    rows, copies = tee(rows)
    for ranked, (number, row) in zip(run((row.example for _, row in rows), top_k=None), copies, strict=True):
        if run.problem_type == MULTI_LABEL:
            chosen = [each for each in ranked if each["score"] > 0.5]
            yield Prediction(number, row, chosen, min(max(each["score"], 1 - each["score"]) for each in ranked))
        else:
            yield Prediction(number, row, ranked[0], None if run.problem_type == REGRESSION else ranked[0]["score"])


def _names(run: Pipeline, kind: str, form: OutputForm) -> dict[str, str]:
    names = {"from_name": form.from_name or _TEMPLATE_NAMES[kind], "to_name": form.to_name or "text"}
    if form.from_name is None:
        control = f'<{kind.title()} name="{names["from_name"]}" toName="{names["to_name"]}">'
        logger.info("These tasks are for a project with %s. --from_name and --to_name give other names.", control)
    return names | {"model_version": Path(run.model.name_or_path).name or "hf_reprlearn"}
