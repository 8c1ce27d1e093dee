"""Scoring a trained model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.locations import canonical_split
from hf_reprlearn.data.seen import SeenExamples
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.spreadsheet import write_records
from hf_reprlearn.hub.repo_card import card_for_copy
from hf_reprlearn.options import (
    check_keys,
    convert_all,
    field_types,
    fill,
    option,
    output_option,
    output_paths,
    pop_arguments,
    under_known_names,
)
from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.storage.folders import locked
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_model, load_tokenizer
from hf_reprlearn.tasks.pipeline_loading import file_opener
from hf_reprlearn.tasks.registry import all_tasks, task_named
from hf_reprlearn.tasks.scoring import ERROR_COLUMNS
from hf_reprlearn.training.output.folder import replace_model
from hf_reprlearn.workflows.conversion import check_model_folder

_SPLITS = ("train", "validation", "test")


@dataclass(kw_only=True)
class EvaluationArguments:
    """The keys of `evaluate`, beside those of the model's task."""

    split: str | None = option(
        "train, validation or test. By default the one whose file is given, or else test, or GLUE's dev."
    )
    task: str | None = option(
        "By default the model's. sentence-similarity scores any encoder's cosines, and zero-shot the classes' names."
    )
    head_name: str | None = option("Score only this head of a multi-task model, with the flags of its task.")
    errors_file: str | None = output_option("Write the wrong answers there, the surest first: .csv, or JSON lines.")
    calibrate: bool = option("First fit the temperature and thresholds on this data, by default validation.", False)
    output_dir: str | None = option("With --calibrate, the folder for the calibrated model.")
    overwrite: bool = option("Replace the files to write, if they exist.", False)
    device: str | None = option("Where the model runs, such as cpu or cuda:1. By default the best there is.")
    model_revision: str | None = option("The branch, tag or commit of a model on the Hub.")
    trust_remote_code: bool = option("Run code that comes with a model from the Hub.", False)


def evaluate(
    model: ModelSource, dataset: Dataset | None = None, *, tokenizer: TokenizerSource | None = None, **options: Any
) -> dict[str, Any]:
    """Score a model, ours or stock, on labelled data. The task comes from the model.

    Args:
        model: A folder, a Hub id, a loaded model, or a file of word vectors.
        dataset: Data in memory. Otherwise `options` name it: `test_file`, or `dataset_name`, `data_dir` and `split`.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        **options: The flags of `reprlearn evaluate`. With `calibrate`, a loaded model is changed in place.

    Returns:
        The task's metrics by name, such as a tagger's `precision`, `recall` and `f1`.

    Examples:
        >>> scores = hf_reprlearn.evaluate("my-tagger", test_file="test.conll")
        >>> scores["f1"]
        1.0
    """
    check_keys(options, evaluation_keys())
    model = expand_home(model)
    own: EvaluationArguments = pop_arguments(EvaluationArguments, dict(options))
    outputs = output_paths(options, EvaluationArguments, *(task.arguments_class for task in all_tasks().values()))
    files = (options[key] for key in options if key.endswith("_file") and key not in outputs)
    with output_files(outputs, own.overwrite, [model, tokenizer, *files]), _holding_output_dir(model, own):
        return _evaluate(model, dataset, tokenizer, own, options)


@contextmanager
def _holding_output_dir(model: ModelSource, own: EvaluationArguments) -> Iterator[None]:
    """Check that a calibration will be kept, and lock the folder for it if there is one."""
    is_name = isinstance(model, str | os.PathLike)
    source = os.fspath(model) if isinstance(model, str | os.PathLike) else getattr(model, "name_or_path", "")
    if own.calibrate and is_exported(source):
        raise UserError(f"{source} is an exported model. Calibrate its original, and export that.")
    if own.output_dir is None:
        if own.calibrate and (is_name or own.head_name):
            raise UserError("--calibrate writes a copy of the model. Name its folder with --output_dir.")
        yield
    elif not own.calibrate:
        raise UserError("--output_dir is for the model that --calibrate writes. The scores are printed.")
    else:
        with locked(folder := Path(own.output_dir).expanduser()):
            check_model_folder(source or os.devnull, folder, own.overwrite)
            yield


def _evaluate(
    model: ModelSource,
    dataset: Dataset | None,
    tokenizer: TokenizerSource | None,
    own: EvaluationArguments,
    options: dict[str, Any],
) -> dict[str, Any]:
    split = own.split or _split_of_file(options) or ("validation" if own.calibrate else None)
    split = split and (split if split.endswith("_mismatched") else canonical_split(split))
    if opener := file_opener(model):
        opened = opener.load_embedder(model, None, None)
        model, tokenizer = opened.model, opened.tokenizer
    outline, loaded, its_tokenizer = load_model(
        model,
        tokenizer,
        own.device,
        task_named(own.task) if own.task else None,
        head_name=own.head_name,
        revision=own.model_revision,
        trust_remote_code=own.trust_remote_code,
    )
    task_class = task_named(outline.name)
    known = field_types(EvaluationArguments, task_class.arguments_class)
    options = under_known_names(options, known)
    if unknown := options.keys() - known:
        key = min(unknown)
        raise UserError(f"--{key} is not a known key of {task_class.name}, this model's task.{suggestion(key, known)}")
    values = convert_all(options, known)
    if (limit := values.get("max_eval_samples")) is not None:  # whichever split is scored
        values = {"max_train_samples": limit, "max_predict_samples": limit} | values
    task = task_class(arguments=fill(task_class.arguments_class, values))
    data = task.load_split(split or task.default_split, loaded, dataset)
    if own.calibrate:
        fields, obstacle = task.calibrate(loaded, its_tokenizer, data)
        if obstacle:
            raise UserError(f"--calibrate fitted nothing, because {obstacle}.")
        loaded.config.update(fields)
    if own.output_dir is not None:
        _save(model, tokenizer, loaded, own)
    if own.errors_file is not None:
        if (scorer_of := getattr(task_class.pipeline_class, "scorer", None)) is None:
            raise UserError(f"--errors_file is for taggers and text classifiers, and this model's task is {task.name}.")
        scorer = scorer_of(task, loaded, data)
        write_records(own.errors_file, ERROR_COLUMNS, scorer.errors(scorer.predict(loaded, its_tokenizer)))
    return task.score(loaded, its_tokenizer, data)


def _save(source: ModelSource, tokenizer: TokenizerSource | None, model: Any, own: EvaluationArguments) -> None:
    """Write a calibrated model. Its tokenizer is loaded again, so that a stock one is saved unwrapped."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else source.name_or_path
    of_model: dict[str, Any] = {"revision": own.model_revision, "trust_remote_code": own.trust_remote_code}
    options = of_model if tokenizer is None else {}
    as_saved = load_tokenizer(name if tokenizer is None else tokenizer, model.config, needs_words=False, **options)
    seen = card = None
    if isinstance(source, str | os.PathLike):
        seen = SeenExamples.load(name)
        card = None if own.head_name else card_for_copy(name, own.model_revision, "evaluate --calibrate")
    replace_model(Path(str(own.output_dir)).expanduser(), model, as_saved, seen, card=card)


def evaluation_keys() -> dict[str, Any]:
    """Return the types of every task's options. Which of them apply is known only once the model is loaded."""
    return field_types(EvaluationArguments, *(task.arguments_class for task in all_tasks().values()))


def _split_of_file(options: dict[str, Any]) -> str | None:
    given = [split for split in _SPLITS if options.get(f"{split}_file")]
    if len(given) > 1:
        raise UserError(f"--{given[0]}_file and --{given[1]}_file are both given. Give one, or choose with --split.")
    return given[0] if given else None
