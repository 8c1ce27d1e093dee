"""Writing a model's results into spaCy's documents.

A task's folder offers that by a module `spacy_doc.py`, whose `ANNOTATORS` has, for the task's name, what builds a
`DocAnnotator` from a predictor and a `Placement`. Such a module imports no torch, since it also serves exports.
"""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

from spacy.tokens import Doc, Span

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.docbin import RELATIONS
from hf_reprlearn.tasks.registry import task_modules

SCORE = "reprlearn_score"
"""The name of the extension of `Span`. That of `Doc` is `RELATIONS`."""


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where in a document the results go.

    Args:
        spans_key: The key of `doc.spans` that gets all the entities.
        set_ents: Whether those that do not overlap go to `doc.ents` too.
        overwrite_ents: Whether they replace the earlier entities that they overlap. Otherwise the earlier ones stay.
        cats_prefix: What is put before each label in `doc.cats`.
    """

    spans_key: str
    set_ents: bool
    overwrite_ents: bool
    cats_prefix: str


class DocAnnotator(ABC):
    """Runs a task's pipeline, or an export's predictor, on documents.

    Attributes:
        parameters: Those that this asks of the predictor, unless the user has given them.
    """

    parameters: Mapping[str, Any] = {}

    def __init__(self, predictor: Any, placement: Placement) -> None:
        self.predictor, self.placement = predictor, placement

    def __call__(self, docs: Sequence[Doc]) -> None:
        asked = {name: value for name, value in self.parameters.items() if name not in self.predictor.defaults}
        results = self.predictor.stream(list(map(self.input_of, docs)), **asked)
        for doc, result in zip(docs, results, strict=True):
            self.annotate(doc, result)

    def input_of(self, doc: Doc) -> Any:
        """Return what the predictor reads of a document."""
        return doc.text

    @abstractmethod
    def annotate(self, doc: Doc, result: Any) -> None:
        """Write the predictor's result into its document."""

    @abstractmethod
    def score(self, examples: Sequence[Any]) -> dict[str, Any]:
        """Score spaCy's `Example`s, under the names that its own components use."""


def annotator_of(predictor: Any, placement: Placement) -> DocAnnotator:
    """Return the annotator of a predictor's task, or refuse a task that has none."""
    modules = map(importlib.import_module, task_modules("spacy_doc"))
    known = {task: build for module in modules for task, build in module.ANNOTATORS.items()}
    if predictor.task not in known:
        raise UserError(
            f"This is a model for {predictor.task}, whose results have no place in spaCy's Doc. The component runs "
            f"{', '.join(sorted(known))}. For any other task, call `hf_reprlearn.pipeline` on `doc.text`."
        )
    return known[predictor.task](predictor, placement)


class Relation(NamedTuple):
    """A typed relation from one entity to another."""

    head: Span
    label: str
    tail: Span
    score: float


def relations_of(doc: Doc) -> list[Relation]:
    """Return the relations of all the groups of spans. An end takes all of any token that has since been merged."""
    span = partial(doc.char_span, alignment_mode="expand")
    return [
        Relation(cast(Span, span(*head)), label, cast(Span, span(*tail)), score)
        for group in doc.spans.values()
        for head, label, tail, score in group.attrs.get(RELATIONS, ())
    ]


def register_extensions() -> None:
    Span.set_extension(SCORE, default=None, force=True)
    Doc.set_extension(RELATIONS, getter=relations_of, force=True)
