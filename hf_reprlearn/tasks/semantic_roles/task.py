"""Semantic role labelling: who did what to whom, for each predicate of a sentence."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from datasets import Dataset, Features, Value
from transformers import PreTrainedModel

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column, row_blocks, write_dataset
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.metrics.tagging import precision_recall_f1, scores_by_type
from hf_reprlearn.modeling.auto import AutoModelForSemanticRoles
from hf_reprlearn.modeling.semantic_roles import TASK, SemanticRolesMixin
from hf_reprlearn.options import option, require_at_least, require_probabilities
from hf_reprlearn.tasks.head_settings import TaskWithHeadSettings
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.semantic_roles.card import SemanticRolesCard
from hf_reprlearn.tasks.semantic_roles.collator import RolesCollator
from hf_reprlearn.tasks.semantic_roles.data import RoleReader
from hf_reprlearn.tasks.semantic_roles.pipeline import SemanticRolesPipeline
from hf_reprlearn.tasks.semantic_roles.predictor import Frame, find_frames, pieces_of
from hf_reprlearn.tasks.semantic_roles.propositions import FEATURES
from hf_reprlearn.tasks.training_setup import (
    FromScorer,
    TrainingSetup,
)
from hf_reprlearn.text.schemes import OUTSIDE, spans_from_tags
from hf_reprlearn.tokenization import WordTokenizer

_EXAMPLE = Features({name: FEATURES[name] for name in ("tokens", "predicates", "roles")} | {"length": Value("int64")})


@dataclass(kw_only=True)
class RolesArguments(SourceArguments):
    """The data keys, and the head's. A setting that is not given is the saved model's, or else the paper's."""

    dataset_name: str | None = option("A benchmark (up-ewt, up-ewt-dev) or the id of a Hub data set.")
    role_hidden_size: int | None = option("The width of the alternating LSTM layers (300).")
    num_role_layers: int | None = option("How many there are (8).")
    role_dropout: float | None = option("Dropout on each one's output (0.1).")
    unique_core_roles: bool | None = option("Give a predicate each of ARG0 to ARG5 at most once (true).")
    role_pair_size: int | None = option("The width of a product of each word's vector with the predicate's (0).")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, role_hidden_size=1, num_role_layers=2, role_pair_size=0)
        require_probabilities(self, "role_dropout")


@register_task(aliases=["srl", "semantic-role-labelling"])
class SemanticRoles(TaskWithHeadSettings):
    """Data has the columns `tokens`, `predicates`, `roles` and `document_id`."""

    name = TASK
    class_name_endings = ("ForSemanticRoles",)
    auto_class = AutoModelForSemanticRoles
    arguments_class = RolesArguments
    reader_class = RoleReader
    pipeline_class = SemanticRolesPipeline
    card_class = SemanticRolesCard
    head_class = SemanticRolesMixin

    def labels(self, splits: Splits) -> list[str]:
        """Use only the tags that occur. Data that marks head words has no I tags, so the model gives single words."""
        seen = {tag for roles in iter_column(splits.train, "roles") for tags in roles for tag in tags} - {OUTSIDE}
        return [OUTSIDE, *sorted(seen, key=lambda tag: (tag[2:], tag))]

    def training_setup(
        self, splits: Splits, tokenizer: WordTokenizer, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        def scores(dataset: Dataset) -> dict[str, float]:
            return precision_recall_f1(*_totals(_count(model, tokenizer, dataset, are_given=True)[1]))

        pieces = (piece for rows in row_blocks(splits.train) for piece in pieces_of(rows, tokenizer))
        return TrainingSetup(
            examples=write_dataset(pieces, _EXAMPLE),
            collator=RolesCollator(tokenizer, model.config.labels),
            validation=FromScorer(splits.validation, scores),
        )

    def metric_names(self, splits: Splits) -> list[str]:
        return ["f1", "precision", "recall"]

    def score(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset) -> dict[str, Any]:
        """`f1` scores the arguments of the gold predicates, and `end_to_end` those of the predicted ones."""
        _, given = _count(model, tokenizer, dataset, are_given=True)
        predicates, own = _count(model, tokenizer, dataset, are_given=False)
        return precision_recall_f1(*_totals(given)) | {
            "predicates": precision_recall_f1(*_totals(predicates)) | {"number": predicates[2].total()},
            "end_to_end": precision_recall_f1(*_totals(own)),
            "per_type": scores_by_type(*given),
            "sentences": len(dataset),
        }


_Counts = list[Counter[str]]
"""The numbers of correct, predicted and gold items, by type."""


def _count(model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset, are_given: bool) -> list[_Counts]:
    """Count the predicates, and then the arguments."""
    counts: list[_Counts] = [[Counter() for _ in range(3)] for _ in range(2)]
    for rows in row_blocks(dataset):
        inputs = rows if are_given else [{"tokens": row["tokens"]} for row in rows]
        for row, frames in zip(rows, find_frames(model, tokenizer, inputs), strict=True):
            gold = [
                Frame(at, 1, spans_from_tags(tags)) for at, tags in zip(row["predicates"], row["roles"], strict=True)
            ]
            predicates: list[set[Any]] = [{(frame.predicate, "") for frame in side} for side in (frames, gold)]
            arguments = [{(at, *span) for at, _, spans in side for span in spans} for side in (frames, gold)]
            for own, (found, expected) in zip(counts, (predicates, arguments), strict=True):
                for counter, items in zip(own, (found & expected, found, expected), strict=True):
                    counter.update(item[-1] for item in items)
    return counts


def _totals(counts: _Counts) -> list[int]:
    return [counter.total() for counter in counts]
