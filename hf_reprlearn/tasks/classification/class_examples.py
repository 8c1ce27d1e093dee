"""The names and descriptions of classes, as further training examples."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.nn.classification import MULTI_LABEL
from hf_reprlearn.options import as_list
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledSplits
from hf_reprlearn.text.class_names import as_words
from hf_reprlearn.text.messages import listed

_CODE = re.compile(r"(?i)(label|class|category|cat|topic|type|intent)?[\W\d_]*[a-z]?[\W\d_]*")


def with_class_examples(splits: LabelledSplits, arguments: LabelledArguments) -> Dataset:
    """Return the training rows, with a further row for each class name and each description that the keys ask for.

    A name that is only a code, such as LABEL_1, gives no row.
    """
    problem, given = splits.problem, arguments.class_descriptions
    if not (given or arguments.names_as_examples):
        return splits.training_rows
    splits.require_texts_with_classes("--class_descriptions" if given else "--names_as_examples")
    texts = [
        (name, as_words(name)) for name in problem.labels if arguments.names_as_examples and not _CODE.fullmatch(name)
    ]
    texts += _described(arguments.descriptions(), problem.labels)
    rows = [{"text": text, "label": [name] if problem.type == MULTI_LABEL else name} for name, text in texts]
    return write_dataset(chain(iter_rows(splits.training_rows), rows), splits.training_rows.features)


def _described(descriptions: Any, classes: list[str]) -> Iterator[tuple[str, str]]:
    if not isinstance(descriptions, Mapping):
        raise UserError("--class_descriptions must map each class to its description, or to a list of them.")
    for key, texts in descriptions.items():
        if (name := str(key)) not in classes:
            raise UserError(
                f"--class_descriptions names {name!r:.60}, and the data has {listed(classes)}."
                f"{suggestion(name, classes)} Each class needs an example in the data."
            )
        for text in as_list(texts):
            if not isinstance(text, str):
                raise UserError(f"The description of the class {name!r:.40} is {text!r:.60}. Give a text.")
            if text.strip():
                yield name, text.strip()
