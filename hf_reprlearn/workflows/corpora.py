"""Reading a file of any task into a `Dataset`."""

import os
from typing import Any

from datasets import Dataset

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.registry import task_named


def load_corpus(path: str | os.PathLike[str], task: str = "token-classification", **options: Any) -> Dataset:
    """Read a data file, plain or gzipped, as a `datasets.Dataset`.

    The data is memory-mapped from a temporary file. `save_to_disk` keeps it.

    Args:
        path: The file.
        task: "token-classification" gives `tokens`, `tags` and `document_id`. "text-classification" gives `text`,
            perhaps `text_pair`, and `label`. "multiple-choice" gives `text`, `choices` and `label`.
            "question-answering" gives the columns of `rajpurkar/squad`. "translation" gives `source` and `target`.
            "numeric-autoencoding" gives `features`, and "numeric-classification" also `label`.
            "image-pretraining" gives `pixels`, `checksum` and `name`, and "image-classification" also `label`.
            "semantic-role-labeling" gives `tokens`, `predicates`, `roles` and `document_id`. "coreference" gives
            `sentences` and `clusters`. These two and the image tasks also read a folder.
            "field-generation" gives `fields`, in the order of `field_names`, and the body as `text`.
        **options: The flags of that task's data, such as `encoding`, `label_column_name` and `tag_scheme`.

    Returns:
        The data set, with the columns of the task.

    Examples:
        >>> row = hf_reprlearn.load_corpus("train.conll")[0]
        >>> row["tokens"], row["tags"]
        (['Angela', 'Merkel', 'visited', 'Lisbon', '.'], ['B-PER', 'I-PER', 'O', 'B-LOC', 'O'])
    """
    if (reader_class := task_named(task).reader_class) is None:
        raise UserError(f"load_corpus has no reader for task={task!r}. Name the task of the one file.")
    return reader_class.load_file(path, **options)
