"""`reprlearn predict`."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, redirect_stdout
from typing import Any

import torch
from transformers import Pipeline

from hf_reprlearn.commands.flags import add_drawing_flags, add_loading_flags
from hf_reprlearn.commands.inputs import PREDICTS, Inputs, add_text_arguments, checked_lines
from hf_reprlearn.commands.numeric import numeric_groups
from hf_reprlearn.commands.output import json_line, print_group
from hf_reprlearn.commands.translating import OWN_FLAGS, add_translation_flags, print_translations
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import STDIN, display_name
from hf_reprlearn.formats.json import read_jsonl
from hf_reprlearn.storage.files import output_files, write_text_atomically
from hf_reprlearn.tasks.autoencoding.pipeline import AutoencodingPipeline
from hf_reprlearn.tasks.classification.pipeline import ClassificationPipeline
from hf_reprlearn.tasks.classification.predictor import columns_of
from hf_reprlearn.tasks.classification.submission import write_glue_submission
from hf_reprlearn.tasks.language_modeling.pipeline import GenerationPipeline
from hf_reprlearn.tasks.multi_task.pipeline import TextsPipeline
from hf_reprlearn.tasks.question_answering.pipeline import QuestionAnsweringPipeline
from hf_reprlearn.tasks.question_answering.records import questions_of, read_questions
from hf_reprlearn.tasks.tagging.pipeline import TaggingPipeline
from hf_reprlearn.tasks.translation.pipeline import TranslationPipeline
from hf_reprlearn.tasks.translation.predictor import one_line
from hf_reprlearn.workflows.preannotation import FORMATS, OutputForm, input_rows, written_predictions
from hf_reprlearn.workflows.prediction import pipeline

_READING = {
    "max_answer_len": "the most tokens in an answer",
    "max_seq_len": "the tokens in one window",
    "doc_stride": "the tokens that neighbouring windows share",
    "null_threshold": "by how much no answer must lead",
}
_TABLE_READERS = ClassificationPipeline | AutoencodingPipeline | TextsPipeline
_SUBMISSION = {"submission_dir", "task_name", "data_dir", "rename_labels"}
_FORM = ("output_format", "least_confident_first", "from_name", "to_name")
_LOADING = {"model", "device", "revision", "trust_remote_code"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reprlearn predict",
        description=PREDICTS,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("model", metavar="MODEL", help="a folder or a Hub id, ours or stock")
    add_text_arguments(parser)
    parser.add_argument("--input_file", help="one text a line, a table, or Label Studio's tasks; plain or gzipped")
    parser.add_argument("--output_file", help="write there; a name that ends in .csv or .conll sets the format")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file, or the submission's")
    parser.add_argument("--output_format", choices=FORMATS, help="json, or for a tagger or a classifier one of these")
    parser.add_argument("--least_confident_first", action="store_true", help="order the texts, for annotators")
    parser.add_argument("--from_name", help="the name of Label Studio's <Labels>, <Choices> or <Number>")
    parser.add_argument("--to_name", help="the name of its <Text> (default: text)")
    parser.add_argument("--task", help="by default the model's; sentence-similarity gives any encoder's cosines")
    parser.add_argument("--head_name", help="run only this head of a multi-task model")
    parser.add_argument("--singletons", action=argparse.BooleanOptionalAction, help="give clusters of one mention")
    parser.add_argument("--top_k", type=int, help="give so many labels, answers or tokens")
    parser.add_argument("--context", help="the passage, if each TEXT is a question about it")
    parser.add_argument(
        "--handle_impossible_answer", action=argparse.BooleanOptionalAction, help="allow giving no answer"
    )
    for name, meaning in _READING.items():
        parser.add_argument(f"--{name}", help=f"in question answering, {meaning}")
    parser.add_argument("--submission_dir", help="write GLUE's submission file for --task_name there instead")
    parser.add_argument("--task_name", help="that GLUE task")
    parser.add_argument("--data_dir", help="its original files, if they are not to come from the Hub")
    parser.add_argument("--rename_labels", nargs="+", help="the model's name for its classes: entailment=LABEL_2 ...")
    add_drawing_flags(parser)
    add_loading_flags(parser)
    add_translation_flags(parser)
    return parser


def main(argv: Sequence[str]) -> None:
    options = vars(_parser().parse_intermixed_args(argv))
    texts, path, encoding = options.pop("texts"), options.pop("input_file", None), options.pop("encoding", None)
    overwrite = options.pop("overwrite", False)
    if options.keys() & _SUBMISSION:
        if texts or path or not {"submission_dir", "task_name"} <= options.keys() <= _SUBMISSION | _LOADING:
            raise UserError("A submission takes --submission_dir, --task_name and perhaps --data_dir, and no texts.")
        print(json.dumps([str(file) for file in write_glue_submission(overwrite=overwrite, **options)]))
        return
    inputs = Inputs(texts, path, encoding, options.pop("text_column_names", None), options.pop("text_pair", None))
    # torch keeps the CPU code that it generates for each shape of batch. Its default of 1,024 shapes takes 400 MB.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    output_file = options.pop("output_file", None)
    form = OutputForm.for_file(output_file, **{name: options.pop(name) for name in _FORM if name in options})
    with output_files({"output_file": output_file}, overwrite, [options["model"], path]), ExitStack() as printing:
        if output_file is not None:
            stream = printing.enter_context(write_text_atomically(output_file, form.encoding))
            printing.enter_context(redirect_stdout(stream))
        if form.is_plain:
            _predict(inputs, options)
        else:
            _preannotate(inputs, form, options)


def _predict(inputs: Inputs, options: dict[str, Any]) -> None:
    """Print what the pipeline returns."""
    context, seed = options.pop("context", None), options.pop("seed", None)
    of_translators = {name: options.pop(name) for name in OWN_FLAGS if name in options}
    model = pipeline(**options)
    if seed is not None:
        torch.manual_seed(seed % 2**63)
    if isinstance(model, TranslationPipeline) and context is None:
        print_translations(model, inputs, **of_translators)
        return
    is_plain = isinstance(model, GenerationPipeline) and of_translators.pop("plain", False)
    if of_translators:
        raise UserError(f"--{min(of_translators)} is for a model that translates.")
    for group in _groups(model, inputs, context):
        print_group(map(_written if is_plain else json_line, model(iter(group))))


def _preannotate(inputs: Inputs, form: OutputForm, options: dict[str, Any]) -> None:
    form.check(options, "context", "seed", *OWN_FLAGS)
    model = pipeline(**options)
    pair = inputs.pair(getattr(model, "is_pair", None))
    texts = inputs.texts if pair is None else [pair]
    path = None if texts else inputs.path or STDIN
    rows = input_rows(model, texts, path, inputs.encoding, inputs.columns)
    sys.stdout.writelines(written_predictions(model, rows, form))


def _groups(model: Pipeline, inputs: Inputs, context: str | None) -> Iterable[Iterable[Any]]:
    """Read the inputs as this kind of model takes them."""
    if inputs.second is None and not inputs.columns:
        if model.tokenizer is None and context is None:
            return numeric_groups(model.model, inputs)
        if isinstance(model, QuestionAnsweringPipeline):
            return _questions(inputs, context)
    if context is not None:
        raise UserError("--context is for a model that answers questions.")
    if isinstance(model, TaggingPipeline):
        return inputs.to_tag()
    heads = (each for each in getattr(model, "heads", {}).values() if isinstance(each, ClassificationPipeline))
    return inputs.examples(
        is_pair=getattr(model, "is_pair", None),
        preferred=columns_of(next(heads, model).model.config) if isinstance(model, _TABLE_READERS) else None,
        check=model.preprocess if isinstance(model, ClassificationPipeline) else None,
    )


def _written(found: list[dict[str, str]]) -> str:
    return "\n".join(one_line(each["generated_text"]) for each in found)


def _questions(inputs: Inputs, context: str | None) -> Iterable[Iterable[Any]]:
    """With a context, each text or line is a question. Without one, standard input has lines of JSON."""
    if context is not None:
        return ([{"question": text, "context": context} for text in group] for group in inputs.lines())
    if inputs.texts:
        raise UserError("Give questions with a --context, or JSON lines with `question` and `context`.")
    if inputs.path is None or inputs.path == STDIN:
        return checked_lines(inputs.lines(), _json_questions)
    return [read_questions(inputs.path, inputs.encoding)]


def _json_questions(number: int, line: str) -> list[Any]:
    name = display_name(STDIN)
    records = read_jsonl([(number, line)], name)
    return [found for _, record in records for found in questions_of(f"{name}, line {number}", record)]
