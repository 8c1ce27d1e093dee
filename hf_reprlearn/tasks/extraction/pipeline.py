"""The pipeline of entities and relations."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.extraction.predictor import (
    Entities,
    ExportedExtractionPredictor,
    ExtractionParameters,
    ExtractionPredictor,
    Text,
)
from hf_reprlearn.runtime.extraction.spans import SETTINGS_FIELD
from hf_reprlearn.tasks.display import TextEntities
from hf_reprlearn.tasks.extraction.annotation import ExtractionAnnotator
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.word_features import features_of, features_plan
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS


class ExtractionPipeline(TaskPipeline, ExtractionAnnotator, ExtractionPredictor):
    """Finds entities that may overlap, and their relations, in raw text of any length.

    A text gives what a tagger gives: a list of `{"entity_group", "score", "word", "start", "end"}`, here ordered by
    start and then the longest first. If the model has relations, each entity also lists the `relations` of which it is
    the head, as `{"relation", "tail", "score"}`, where `tail` is an index into the same list.

    An input may instead be `{"text": ..., "entities": [[start, end, type], ...]}`, or have a tagger's result as its
    `entities`. Those come back in their order, with their relations.

    Keyword Args:
        overlap (str): "flat" for entities that never overlap, "nested" if one may lie within another, or "any". This
            and the next two are by default as the model was trained.
        threshold (float): The score that an entity must exceed.
        relation_threshold (float): The score that a relation must exceed.
        ignore_labels (list[str]): Entity types to leave out.
        given_entities (bool): Require that each input brings its entities, which a text may do as `<e1>` and `<e2>`
            marks.
        split_into (str | Callable): What a text is split into, as for a tagger. No relation crosses from one part to
            another.
        is_split_into_words (bool): Take the words as given: in a list, or between the spaces of a string.
    """

    writers = ANNOTATION_WRITERS
    export_plan = staticmethod(partial(features_plan, ExportedExtractionPredictor))

    def __init__(self, model: Any, tokenizer: Any, **options: Any) -> None:
        self.features = features_of(model, tokenizer, SETTINGS_FIELD)
        super().__init__(model, tokenizer, **options)

    def normalize_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        """Accept a tagger's `aggregation_strategy`, where it asks for entities."""
        given = dict(given)
        if (strategy := given.pop("aggregation_strategy", None)) not in (None, "first", "simple"):
            raise UserError(f"aggregation_strategy={strategy!r}: this model scores whole spans, and tags no words.")
        return super().normalize_parameters(given)

    def run(self, items: Iterator[Text], parameters: ExtractionParameters) -> Iterator[Entities]:
        return (TextEntities(entities, split.text) for split, entities in self.in_detail(items, parameters))

    @staticmethod
    def scorer(task: Any, model: Any, dataset: Any) -> Any:
        return task.scorer(model, dataset)
