"""Coreference: finding a document's mentions, and which of them name the same thing."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from datasets import Dataset, Features, Value
from transformers import PreTrainedModel

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.coreference import score_clusters
from hf_reprlearn.modeling.auto import AutoModelForCoreference
from hf_reprlearn.modeling.coreference import TASK, CoreferenceMixin
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.coreference.card import CoreferenceCard
from hf_reprlearn.tasks.coreference.clusters import FEATURES
from hf_reprlearn.tasks.coreference.collator import CoreferenceCollator, document_parts
from hf_reprlearn.tasks.coreference.data import CoreferenceReader
from hf_reprlearn.tasks.coreference.pipeline import CoreferencePipeline
from hf_reprlearn.tasks.coreference.predictor import Clusters, find_clusters
from hf_reprlearn.tasks.head_settings import TaskWithHeadSettings
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import (
    FromScorer,
    TrainingSetup,
)
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)


_MOST = {"max_span_width": 100, "mentions_per_word": 2, "max_antecedents": 2000}


def same_string_clusters(words: Sequence[str], mentions: Sequence[tuple[int, int]]) -> Clusters:
    """The baseline that joins all mentions of the same words, in any case."""
    clusters = defaultdict(list)
    for first, last in mentions:
        clusters[" ".join(words[first : last + 1]).casefold()].append((first, last))
    return list(clusters.values())


@dataclass(kw_only=True)
class CoreferenceArguments(SourceArguments):
    """The data keys, and the head's. A setting that is not given is the saved model's, or else the paper's."""

    dataset_name: str | None = option("A benchmark (litbank) or the id of a Hub data set.")
    max_document_words: int = option("Training cuts a longer document into parts.", 1000)
    max_span_width: int | None = option("The most words in a mention (10).")
    span_size: int | None = option("The width of a span's vector (256).")
    scorer_size: int | None = option("That of the layers that score spans and pairs (150).")
    mentions_per_word: float | None = option("How many spans are kept for each word (0.4).")
    max_antecedents: int | None = option("How many kept spans a mention looks back over (250).")
    singletons: bool | None = option("Give clusters of one mention. By default, if the training data has many.")
    keep_likely_spans: bool | None = option("Beyond --mentions_per_word, keep spans that are likely to be mentions.")

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = dict.fromkeys(
            ("max_document_words", "max_span_width", "span_size", "scorer_size", "max_antecedents"), 1
        )
        require_at_least(self, mentions_per_word=0.01, **sizes)
        for key, most in _MOST.items():
            if (getattr(self, key) or 0) > most:
                raise UserError(f"--{key} {getattr(self, key)} is too large. Give {most} or less.")


@register_task(aliases=["coref", "coreference-resolution"])
class Coreference(TaskWithHeadSettings):
    """Data has the columns `sentences` and `clusters`. An example is a document."""

    name = TASK
    class_name_endings = ("ForCoreference",)
    auto_class = AutoModelForCoreference
    arguments_class = CoreferenceArguments
    reader_class = CoreferenceReader
    pipeline_class = CoreferencePipeline
    card_class = CoreferenceCard
    head_class = CoreferenceMixin
    min_validation_examples = 5  # a document has many links

    def texts(self, dataset: Dataset) -> Iterable[list[str]]:
        return chain.from_iterable(iter_column(dataset, "sentences"))

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        """Predict singletons if over 5% of the training clusters are. OntoNotes has none but for a few slips."""
        sizes = [len(cluster) for clusters in iter_column(splits.train, "clusters") for cluster in clusters]
        return {self.head_class.settings_field: {"singletons": 20 * sizes.count(1) > len(sizes)} | self.given_settings}

    def _count_wide_mentions(self, model: PreTrainedModel, splits: Splits) -> None:
        spans = (span for clusters in iter_column(splits.train, "clusters") for cluster in clusters for span in cluster)
        too_wide = [last - first >= model.settings.max_span_width for first, last in spans]
        splits.description["train"] |= {"mentions": len(too_wide), "too_wide": sum(too_wide)}
        if any(too_wide):
            logger.info("%d of %d training mentions are over --max_span_width.", sum(too_wide), len(too_wide))

    def training_setup(
        self, splits: Splits, tokenizer: WordTokenizer, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        def scores(dataset: Dataset) -> dict[str, float]:
            found = self.score(model, tokenizer, dataset)
            return {"f1": found["f1"], "mention_f1": found["mention_f1"], "same_string_f1": found["same_string"]["f1"]}

        self._count_wide_mentions(model, splits)
        parts = (document_parts(tokenizer, row, self.arguments.max_document_words) for row in iter_rows(splits.train))
        return TrainingSetup(
            examples=write_dataset(chain.from_iterable(parts), Features(FEATURES | {"length": Value("int64")})),
            collator=CoreferenceCollator(tokenizer, model.settings.max_span_width),
            validation=FromScorer(splits.validation, scores),
        )

    def metric_names(self, splits: Splits) -> list[str]:
        return ["f1", "mention_f1"]

    def score(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset) -> dict[str, Any]:
        """Singletons count wherever the data or the model has them. `same_string` joins the model's own mentions."""
        found, expected, baseline = [], [], []
        for row in iter_rows(dataset):
            found.append(clusters := find_clusters(model, tokenizer, row["sentences"]))
            expected.append([list(map(tuple, cluster)) for cluster in row["clusters"]])
            alike = same_string_clusters(list(chain(*row["sentences"])), list(chain(*clusters)))
            baseline.append(alike if model.settings.singletons else _linked([alike])[0])
        return score_clusters(found, expected) | {
            "without_singletons": score_clusters(_linked(found), _linked(expected)),
            "same_string": score_clusters(baseline, expected),
            "documents": len(dataset),
        }


def _linked(documents: Sequence[Any]) -> list[Clusters]:
    return [[cluster for cluster in clusters if len(cluster) > 1] for clusters in documents]
