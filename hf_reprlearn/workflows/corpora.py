"""Reading a file of any task into a `Dataset`."""

import os
from typing import Any

from datasets import Dataset

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name
from hf_reprlearn.tasks.classification.examples import load_labelled_file
from hf_reprlearn.tasks.coreference.clusters import load_cluster_file
from hf_reprlearn.tasks.numeric.reading import read_numeric
from hf_reprlearn.tasks.numeric.rows import Wanted
from hf_reprlearn.tasks.question_answering.records import load_question_file
from hf_reprlearn.tasks.semantic_roles.propositions import load_proposition_file
from hf_reprlearn.tasks.tagging.corpus import build_corpus, load_tagged_file
from hf_reprlearn.tasks.tagging.segmented import read_segmented, split_into_characters
from hf_reprlearn.tasks.translation.pairs import load_parallel_file


def load_corpus(path: str | os.PathLike[str], task: str = "token-classification", **options: Any) -> Dataset:
    """Read a file, plain or gzipped. The data is memory-mapped from a temporary file; `save_to_disk` keeps it.

    Args:
        path: The file.
        task: "token-classification" gives `tokens`, `tags` and `document_id`. "text-classification" gives `text`,
            perhaps `text_pair`, and `label`. "multiple-choice" gives `text`, `choices` and `label`.
            "question-answering" gives the columns of `rajpurkar/squad`. "translation" gives `source` and `target`.
            "numeric-autoencoding" gives `features`, and "numeric-classification" also `label`.
            "semantic-role-labeling" gives `tokens`, `predicates`, `roles` and `document_id`. "coreference" gives
            `sentences` and `clusters`. These two also read a folder.
        options: The flags of that task's data, such as `encoding`, `label_column_name` and `tag_scheme`.
    """
    if task == "token-classification":
        return _load_tagged(path, **options)
    if task in ("text-classification", "multiple-choice"):
        options = ({"problem_type": "multiple_choice"} if "choice" in task else {}) | options
        return load_labelled_file(path, **options)
    if task == "question-answering":
        return load_question_file(path, **options)
    if task == "semantic-role-labeling":
        return load_proposition_file(path, **options)
    if task == "coreference":
        return load_cluster_file(path, **options)
    if task == "translation":
        return load_parallel_file(path, **options)
    if task in ("numeric-classification", "numeric-autoencoding"):
        return _load_numeric(path, task == "numeric-classification", **options)
    raise UserError(
        f"load_corpus has no reader for task={task!r}. It reads token-classification, text-classification, "
        "multiple-choice, question-answering, translation, semantic-role-labeling, coreference, "
        "numeric-classification and numeric-autoencoding."
    )


def _load_tagged(
    path: str | os.PathLike[str], segmentation: bool = False, split_characters: bool = False, **options: Any
) -> Dataset:
    if segmentation:
        return build_corpus(read_segmented(path, **options)[1], display_name(path), "bioes")
    corpus = load_tagged_file(path, **options)
    return split_into_characters(corpus, display_name(path)) if split_characters else corpus


def _load_numeric(
    path: str | os.PathLike[str],
    has_classes: bool,
    label_column_name: str | None = None,
    feature_column_names: list[str] | None = None,
    encoding: str | None = None,
    labels_file: str | os.PathLike[str] | None = None,
) -> Dataset:
    rows = read_numeric(path, Wanted(has_classes, label_column_name, feature_column_names, encoding), labels_file)
    return Dataset.from_dict({"features": rows.features} | ({} if rows.labels is None else {"label": rows.labels}))
