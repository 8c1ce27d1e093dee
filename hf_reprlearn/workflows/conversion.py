"""`convert`: a whole encoder, one head of a multi-task model, or what a task's `conversion_class` makes of a source."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_reprlearn.data.seen import SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.repo_card import card_for_copy
from hf_reprlearn.options import convert_all, field_types, fill, option
from hf_reprlearn.storage.contents import model_files, own_files
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.storage.folders import check_not_in_the_way, check_not_source, entries, locked
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.loading import load_model
from hf_reprlearn.tasks.pipeline_loading import pipelines_with
from hf_reprlearn.training.output.checkpoints import checkpoints, is_ours
from hf_reprlearn.training.output.folder import replace_model
from hf_reprlearn.workflows.model_conversion import convert_encoder, model_types, published_type

_OF_ANY_MODEL = ("output_dir", "overwrite", "model_revision")


@dataclass(kw_only=True)
class ConversionArguments:
    """The flags of `reprlearn convert`, beside those of the tasks."""

    output_dir: str | None = option("The model's folder to write.")
    overwrite: bool = option("Replace the file, or the model in the folder.", False)
    model_type: str | None = option("Convert the whole encoder: to this architecture of ours, or back to stock.")
    head_name: str | None = option("Save this head of a multi-task model, with the encoder, as an ordinary model.")
    model_revision: str | None = option("The branch, tag or commit of a model on the Hub.")

    def __post_init__(self) -> None:
        if self.model_type not in (None, *model_types()):
            raise UserError(f"--model_type {self.model_type} is not one of {', '.join(model_types())}.")


def conversion_classes() -> list[type]:
    """Return the dataclasses whose fields are the flags of `convert`.

    A task's class names in `chosen_by` the flag that chooses it. The one that has no such flag is the default. With
    `keeps_weights`, the source's card and the record of its training examples go along.
    """
    of_tasks = [pipeline.conversion_class for _, pipeline in pipelines_with("conversion_class")]
    return [ConversionArguments, *sorted(of_tasks, key=lambda each: getattr(each, "chosen_by", ""))]


def convert(source: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Convert word vectors or a model to another form, as `reprlearn convert` does.

    Args:
        source: A word2vec, GloVe or fastText file, a folder with ELMo's files, or a model's folder or Hub id.
        **options: The flags of `reprlearn convert`. Give either `output_dir`, for a model's folder, or `output_file`,
            for a word2vec file. Others include `model_type`, `head_name`, `static` and `max_words`.

    Returns:
        A summary with the `source` and what was made of it, such as the number of `words` and their `dimensions`.

    Examples:
        >>> summary = hf_reprlearn.convert("vectors.txt", output_dir="my-vectors")
        >>> summary["format"], summary["words"], summary["dimensions"]
        ('glove', 4, 3)
    """
    values, source = convert_all(options, field_types(*conversion_classes())), os.fspath(expand_home(source))
    if (values.get("output_dir") is None) == (values.get("output_file") is None):
        raise UserError("Give either --output_dir, for a model, or --output_file, for a word2vec file.")
    arguments, by_task = fill(ConversionArguments, values), _task_conversion(values)
    if arguments.output_dir is None:
        with output_files({"output_file": values["output_file"]}, arguments.overwrite, [source]):
            return _convert(source, None, arguments, by_task, options)
    with locked(folder := Path(arguments.output_dir).expanduser()):
        check_model_folder(source, folder, arguments.overwrite)
        return _convert(source, folder, arguments, by_task, options) | {"output_dir": str(folder)}


def _task_conversion(values: dict[str, Any]) -> Any:
    """Return the task's conversion that a flag chooses, or else the default. Refuse the flags of any other."""
    _, default, *others = conversion_classes()
    for other in others:
        flag, own = other.chosen_by, field_types(other).keys()  # type: ignore[attr-defined]
        if values.get(flag):
            if unfit := values.keys() - {*_OF_ANY_MODEL, *own}:
                raise UserError(f"--{min(unfit)} does not go with --{flag}, which writes a model into an --output_dir.")
            return fill(other, values)
        if unfit := values.keys() & own - {flag}:
            raise UserError(f"--{min(unfit)} is for --{flag}. Add that, or leave it out.")
    return fill(default, values)


def _convert(
    source: str, folder: Any, arguments: ConversionArguments, by_task: Any, options: dict[str, Any]
) -> dict[str, Any]:
    revision, seen, card = arguments.model_revision, None, None
    if arguments.head_name is not None:
        if unfit := options.keys() - {*_OF_ANY_MODEL, "head_name"}:
            raise UserError(f"--{min(unfit)} does not go with --head_name. One head goes into an --output_dir.")
        made: Any = load_model(source, device="cpu", head_name=arguments.head_name, revision=revision)
        summary, seen = {"task": made.task.name, "class": type(made.model).__name__}, SeenExamples.load(source)
    elif model_type := arguments.model_type or published_type(source):
        if unfit := options.keys() - {*_OF_ANY_MODEL, "model_type"}:
            raise UserError(f"--{min(unfit)} is for word vectors. A whole encoder goes into an --output_dir.")
        made, seen = convert_encoder(source, model_type, revision), SeenExamples.load(source)
        summary = {"format": made.format, "class": type(made.model).__name__, "parameters": made.model.num_parameters()}
    else:
        summary, made = by_task(source, revision)
        if getattr(by_task, "keeps_weights", False):
            seen, card = SeenExamples.load(source), card_for_copy(source, revision, f"convert --{by_task.chosen_by}")
    if made is not None:
        replace_model(folder, made.model, made.tokenizer, seen, card=card)
    return {"source": source} | summary


def check_model_folder(source: str, folder: Path, overwrite: bool) -> None:
    """Refuse a folder that cannot take a model which is made from `source`."""
    check_not_source(folder, "the source,", source, (folder / name for name in own_files(folder)))
    check_not_in_the_way(folder, model_files(folder))
    if any(map(is_ours, checkpoints(folder))):
        raise UserError(f"{folder} holds a run's checkpoints, which could still be resumed. Name another folder.")
    if entries(folder) and not overwrite:
        raise UserError(f"{folder} is not empty. Choose another name, or pass --overwrite to replace the model in it.")
