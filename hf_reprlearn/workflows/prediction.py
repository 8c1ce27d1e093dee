"""Running a model on texts or on a file: the Python twins of `reprlearn predict`."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.storage.files import output_files, write_text_atomically
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.pipeline_loading import pipeline
from hf_reprlearn.tasks.writers import OutputOptions


def predict(
    model: ModelSource,
    texts: str | Iterable[Any] | None = None,
    *,
    input_file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    text_column_names: list[str] | None = None,
    **options: Any,
) -> Iterator[Any]:
    """Run a model on texts or on a file, and stream its predictions.

    Args:
        model: A folder, a Hub id or a loaded model, ours or stock.
        texts: One input, or any iterable of them.
        input_file: In place of `texts`, a file whose lines or rows are read as `reprlearn predict` reads them.
        encoding: The file's encoding, if it is not UTF-8.
        text_column_names: The table's one or two columns of text.
        **options: Arguments of `pipeline`, such as `device`, and the parameters of the model's pipeline.

    Returns:
        An iterator with one prediction for each input, in order. The task's pipeline describes their form.

    Examples:
        >>> for entities in hf_reprlearn.predict("my-tagger", ["Angela Merkel visited Lisbon.", "Paris thanked Ada"]):
        ...     print([(entity["word"], entity["entity_group"]) for entity in entities])
        [('Angela Merkel', 'PER'), ('Lisbon', 'LOC')]
        [('Paris', 'LOC'), ('Ada', 'PER')]
    """
    run, groups = _open(model, texts, Inputs((), input_file, encoding, text_column_names), options)
    return run.stream_groups(groups)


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
    """Run a model on texts or on a file, and write its predictions to a file.

    A tagger's or a classifier's predictions are written beside their inputs, for people to correct. Any other model's
    are written as `reprlearn predict` writes them. An empty text keeps its place in JSON and CSV, unless the texts are
    reordered.

    Args:
        model: A folder, a Hub id or a loaded model, ours or stock.
        output_file: The file to write.
        texts: One input, or any iterable of them.
        input_file: In place of `texts`, a file whose lines or rows are read as `reprlearn predict` reads them.
        output_format: "conll", "csv", "label-studio" or "json". By default as the file's name says, or else JSON lines.
        least_confident_first: Sort the texts by the model's confidence, the lowest first.
        from_name: The name of Label Studio's control for the labels.
        to_name: The name of Label Studio's `<Text>` element.
        encoding: The encoding of `input_file`, if it is not UTF-8.
        text_column_names: The table's one or two columns of text.
        overwrite: Replace the output file if it exists.
        **options: Arguments of `pipeline`, such as `device`, and the parameters of the model's pipeline.

    Examples:
        >>> hf_reprlearn.write_predictions("my-tagger", "tagged.conll", ["Paris thanked Ada"])
        >>> hf_reprlearn.load_corpus("tagged.conll")[0]["tags"]
        ['B-LOC', 'O', 'B-PER']
    """
    form = {"least_confident_first": least_confident_first, "from_name": from_name, "to_name": to_name}
    output = OutputOptions.for_file(output_file, output_format, with_inputs=True, **form)
    files = [input_file, *(options[key] for key in options if key.endswith("_file"))]
    with (
        output_files({"output_file": output_file}, overwrite, [model, options.get("tokenizer"), *files]),
        write_text_atomically(output_file, output.encoding) as stream,
    ):
        file = Inputs((), input_file, encoding, text_column_names, keep_cells=True)
        run, groups = _open(model, texts, file, options)
        stream.writelines(output.write(run, groups))


def _open(model: ModelSource, texts: Any, file: Inputs, options: dict[str, Any]) -> tuple[TaskPipeline, Groups]:
    """Build the pipeline, and have it read the file unless there are `texts`."""
    if (texts is None) == (file.input_file is None):
        raise UserError("Give either texts or an input_file.")
    if texts is not None and file.text_column_names:
        raise UserError("text_column_names is for an input_file.")
    run = pipeline(model=model, **options)
    if texts is None:
        return run, run.read(file)
    return run, [[texts] if run.is_one(texts) else texts]
