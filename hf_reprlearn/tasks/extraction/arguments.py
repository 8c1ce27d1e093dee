"""The recipe keys of extraction."""

from dataclasses import dataclass

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_at_least, require_probabilities
from hf_reprlearn.runtime.extraction.spans import check_overlap
from hf_reprlearn.tasks.extraction.benchmarks import BENCHMARKS
from hf_reprlearn.tasks.extraction.data import ExtractionData


@dataclass(kw_only=True)
class ExtractionArguments(ExtractionData):
    """The data keys, and the head's. A limit or a way of decoding that is not given follows from the data."""

    learn_relations: bool = option("Learn the data's relations, if it has any.", True)
    given_entities: bool | None = option("Learn only to relate entities that are given, and not to find them.")
    span_size: int | None = option("The width of the vectors that score a span (150).")
    relation_size: int | None = option("The width of those that score a relation (128).")
    max_span_width: int | None = option("The most words in an entity. By default as in the data, from 16 to 64.")
    max_relation_distance: int | None = option("The most words between related entities. By default 50 to 200.")
    overlap: str | None = option("How entities may overlap: flat, nested or any. By default as in the data.")
    threshold: float | None = option("The score that an entity must exceed. By default validation data decides.")
    relation_threshold: float | None = option("The same for a relation.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, span_size=1, relation_size=1, max_span_width=1, max_relation_distance=0)
        check_overlap(self.overlap)
        require_probabilities(self, "threshold", "relation_threshold")
        if self.given_entities is None and getattr(BENCHMARKS.get(self.dataset_name or ""), "given_entities", False):
            self.given_entities = True
        if self.given_entities and not self.learn_relations:
            raise UserError("With --given_entities and --learn_relations false there is nothing to learn.")
