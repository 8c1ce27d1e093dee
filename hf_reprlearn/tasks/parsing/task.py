"""Dependency parsing: each word's head, its relation to that head, and its part of speech."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from datasets import Dataset
from transformers import PreTrainedModel

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_at_least, require_probabilities
from hf_reprlearn.runtime.parsing.predictor import check_decoding
from hf_reprlearn.tasks.head_settings import TaskWithHeadSettings
from hf_reprlearn.tasks.parsing.card import ParsingCard
from hf_reprlearn.tasks.parsing.collator import ParsingCollator, fitting_examples
from hf_reprlearn.tasks.parsing.data import TreebankReader
from hf_reprlearn.tasks.parsing.head import TASK, AutoModelForDependencyParsing, DependencyParsingMixin
from hf_reprlearn.tasks.parsing.pipeline import ParsingPipeline
from hf_reprlearn.tasks.parsing.predictor import parser_of
from hf_reprlearn.tasks.parsing.scoring import SCORES, all_scores, with_gold_words
from hf_reprlearn.tasks.parsing.segmentation import LEARNT, RULES, learn_segmentation
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import FromScorer, TrainingSetup
from hf_reprlearn.text.messages import listed
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.text.sentences import SPLIT_RULES, check_split_rule

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class ParsingArguments(SourceArguments):
    """The data keys, and the head's. A setting that is not given is the saved model's, or else the paper's."""

    dataset_name: str | None = option(f"A benchmark ({', '.join(TreebankReader.benchmarks)}) or a Hub data set's id.")
    arc_size: int | None = option("The width of the vectors that score an arc (500).")
    relation_size: int | None = option("The width of those that score its relation (100).")
    parser_dropout: float | None = option("Dropout on both (0.33).")
    decoding: str | None = option("mst, or eisner for trees without crossing arcs (mst).")
    split_into: str | None = option(f"Find sentences by a rule ({', '.join(SPLIT_RULES)}), and not as learnt.")
    segmentation_by: str | None = option("What splits raw text: rules, or learnt. By default the treebank decides.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, arc_size=1, relation_size=1)
        require_probabilities(self, "parser_dropout")
        check_decoding(self.decoding)
        check_split_rule(self.split_into)
        if self.segmentation_by not in (None, RULES, LEARNT):
            raise UserError(f"--segmentation_by {self.segmentation_by} is unknown. Choose from {RULES}, {LEARNT}.")


@register_task(aliases=["parsing", "dependency-parser"])
class DependencyParsing(TaskWithHeadSettings):
    """Give each word of a sentence its head, its relation to that head and its part of speech."""

    name = TASK
    class_name_endings = ("ForDependencyParsing",)
    auto_class = AutoModelForDependencyParsing
    arguments_class = ParsingArguments
    reader_class = TreebankReader
    pipeline_class = ParsingPipeline
    card_class = ParsingCard
    head_class = DependencyParsingMixin
    scoring_settings = ("decoding",)

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """A step has about equally many words, whether its sentences are short or long."""
        return {"max_tokens_per_batch": None if values.get("per_device_train_batch_size") else 800}

    def labels(self, splits: Splits) -> list[str]:
        if not (relations := names_in(splits.train, "relations")):
            raise UserError(f"No word of {splits.sources['train']} has a head and a relation. Name a treebank.")
        return sorted(relations)

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        return {"parser_settings": self.given_settings | {"tags": self.tags(splits)}}

    def tags(self, splits: Splits) -> list[str]:
        """Name the parts of speech."""
        return sorted(names_in(splits.train, "tags"))

    def sized_for(self, model: Any, tokenizer: Any, splits: Splits) -> Any:
        """A saved parser gains the parts of speech that it lacks. If most of them are new, it drops the others."""
        known, wanted = model.settings.tags, self.tags(splits)
        if new := [tag for tag in wanted if tag not in known]:
            is_another_set = 2 * len(new) > len(wanted)
            logger.info("The parts of speech %s %s.", "are now" if is_another_set else "gain", listed(new))
            model.set_tags(wanted if is_another_set else known + new)
        return model

    def training_setup(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        self.prepare_segmentation(splits, tokenizer, model, seed)
        return TrainingSetup(
            examples=fitting_examples(splits.train, tokenizer),
            collator=ParsingCollator(tokenizer, model.config.labels, model.settings.tags),
            validation=FromScorer(splits.validation, lambda rows: with_gold_words(parser_of(model, tokenizer), rows)),
        )

    def prepare_segmentation(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> None:
        learn_segmentation(model, tokenizer, splits.train, self.arguments.segmentation_by, seed)

    def metric_names(self, splits: Splits) -> list[str]:
        return list(SCORES)

    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset) -> dict[str, Any]:
        return all_scores(parser_of(model, tokenizer), dataset, self.arguments.decoding)


def names_in(dataset: Dataset, column: str) -> set[str]:
    return {name for names in iter_column(dataset, column) for name in names} - {UNKNOWN_TAG}
