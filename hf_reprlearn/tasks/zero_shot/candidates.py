"""The classes to choose from, and the sentence that stands for each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.class_list import read_classes
from hf_reprlearn.options import convert, option
from hf_reprlearn.runtime.texts import check_text, each_input
from hf_reprlearn.text.class_names import as_words

Classes = dict[str, str]
"""For the name of each class, the words that go into the template."""


@dataclass(kw_only=True)
class ZeroShotOptions:
    """The keys that the pipeline and `evaluate` share."""

    candidate_labels: dict | list[str] | str | None = option(
        'The classes: a b c, or "a, b, c", or JSON that maps each to its description.'
    )
    labels_file: str | None = option("Or a file of classes: .json, or one a line, with any description after a tab.")
    hypothesis_template: str | None = option(
        'A sentence with {} for the class. Default: "This example is {}." for an NLI model, or else the class alone.'
    )
    entailment_label: str | None = option("The NLI model's label for entailment, if its name does not say so.")
    similarity_scale: float | None = option("What a sentence encoder's cosines are multiplied by. Default: 20.")
    similarity_midpoint: float | None = option("The cosine that scores 0.5 if classes are independent. Default: 0.2.")


def with_plain_labels(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return these keywords with `candidate_labels` as a plain dict, list or string.

    A `labels_file` is read, and becomes the `candidate_labels`. An array or any other collection becomes a list.
    """
    others = dict(given)
    labels, path = others.pop("candidate_labels", None), others.pop("labels_file", None)
    if path is not None:
        if labels is not None:
            raise UserError("--candidate_labels and --labels_file are both given. Leave one out.")
        labels = read_classes(convert(path, str, "labels_file"), "--labels_file")
    if isinstance(labels, Mapping):
        labels = dict(labels)
    elif isinstance(labels, Iterable) and not isinstance(labels, str):
        labels = list(each_input(labels))
    return others if labels is None else others | {"candidate_labels": labels}


def classes_of(labels: Mapping[Any, Any] | list[str] | str) -> Classes:
    """Read `candidate_labels`. A class without a description stands for itself, and a repeated one counts once."""
    if isinstance(labels, str):
        if labels.lstrip().startswith(('{"', '["')):
            raise UserError(f"candidate_labels {labels!r:.60} begins as JSON, but is not valid JSON.")
        labels = [name.strip() for name in labels.split(",") if name.strip()]
    classes = {}
    for key, description in (labels if isinstance(labels, Mapping) else dict.fromkeys(labels)).items():
        if not (name := check_text(str(key))).strip():
            raise UserError("One of the candidate_labels is empty. Give it a name, or leave it out.")
        if not isinstance(description, str | None):
            raise UserError(f"The description of the class {name!r:.40} is {description!r:.60}. Give one text.")
        classes[name] = check_text(description or "").strip() or as_words(name)
    if not classes:
        raise UserError("candidate_labels is empty. Name at least one class.")
    return classes


def check_template(template: str) -> None:
    """Refuse a template that `str.format` cannot fill with a class."""
    try:
        fields = {field for _, field, _, _ in Formatter().parse(check_text(template)) if field is not None}
        is_usable = fields in ({""}, {"0"}) and template.format("class")
    except (IndexError, KeyError, ValueError):
        is_usable = False
    if not is_usable:
        raise UserError(
            f"The hypothesis_template {template!r:.80} needs one {{}} where the class goes, as in 'This text is about "
            "{}.' Write any other brace twice."
        )
