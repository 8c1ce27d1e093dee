"""Sentence embeddings: trained on pairs of texts, and scored by their cosines."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Features, Value
from numpy.typing import NDArray
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_column, iter_rows, row_blocks, sorted_by, write_dataset
from hf_reprlearn.data.labels.problems import PAIRS
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.columns import PreferredColumns
from hf_reprlearn.metrics.classification import score_numbers
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.sequence_classification import SIMILARITY
from hf_reprlearn.nn.classification import REGRESSION, SINGLE_LABEL
from hf_reprlearn.options import field_types, fill, option
from hf_reprlearn.runtime.classes import pair_cosines
from hf_reprlearn.runtime.whole_texts import unit_rows
from hf_reprlearn.tasks.classification.arguments import ONLY_FOR_CLASSIFIERS, LabelledArguments
from hf_reprlearn.tasks.classification.collator import PairCollator
from hf_reprlearn.tasks.classification.data import (
    LabelledReader,
    LabelledSplits,
)
from hf_reprlearn.tasks.classification.predictor import columns_of
from hf_reprlearn.tasks.classification.task import NO_CLASSES, TextClassification
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.similarity.card import SimilarityCard
from hf_reprlearn.tasks.similarity.pipeline import SimilarityPipeline
from hf_reprlearn.tasks.similarity.predictor import SentenceEncoder
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tasks.training_setup import FromLogits, TrainingSetup

_FEATURES = Features(text=Value("string"), text_pair=Value("string"), label=Value("string"))


@dataclass(kw_only=True)
class SimilarityArguments(LabelledArguments):
    """The training data is labelled pairs, as in SNLI, or pairs of texts that belong together, or both."""

    test_file: list[str] | str | None = option("Files of pairs with scores, as STS-B has.")  # type: ignore[assignment]
    pairs_file: str | None = option("Pairs of texts that belong together, to train on beside labelled pairs.")
    positive_label: str = option("The class whose pairs also count as belonging together.", "entailment")


@register_task()
class SentenceSimilarity(TextClassification):
    """A siamese classifier (Conneau et al. 2017), with in-batch negatives if `in_batch_weight` is set."""

    name = SIMILARITY
    class_name_endings = ()
    arguments_class = SimilarityArguments
    pipeline_class = SimilarityPipeline
    card_class = SimilarityCard
    unused_keys = set()
    refused_keys = ONLY_FOR_CLASSIFIERS

    arguments: SimilarityArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        if values.get("head", "pooled") != "pooled" or values.get("model_type") == "bow":
            raise UserError("Sentence embeddings need an encoder under the head 'pooled'.")
        if values.get("pairs_file") and not values.get("in_batch_weight"):
            raise UserError("--pairs_file is learnt through in-batch negatives. Add --in_batch_weight 1.")
        if values.get("class_weights"):
            raise UserError("--class_weights are for a classifier, and this recipe learns sentence embeddings.")
        sampling = {"train_sampling_strategy": "random"} if values.get("in_batch_weight") else {}
        return super().defaults(values) | sampling

    @classmethod
    def model_class(cls, models: Mapping[type, Any]) -> Any:
        return TextClassification.model_class(models)

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        return False

    def _labelled_arguments(self, **changes: Any) -> LabelledArguments:
        values = {key: getattr(self.arguments, key) for key in field_types(LabelledArguments)}
        return fill(LabelledArguments, values | {"test_file": None} | changes)

    def load_splits(
        self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN
    ) -> LabelledSplits:
        tests = {"the test Dataset": self._scored(None, datasets["test"])} if datasets.get("test") else {}
        tests |= {Path(path).name: self._scored(path) for path in self._test_files()}
        splits: Any = LabelledReader(self._labelled_arguments(), with_tests=False).load_splits(seed, datasets, seen)
        if not splits.problem.is_pair or splits.problem.type not in (SINGLE_LABEL, PAIRS):
            raise UserError(
                f"{splits.sources['train']} must have pairs of texts, either with classes such as entailment, or "
                "without labels (--problem_type pairs). Pairs with scores go in --test_file."
            )
        if self.arguments.pairs_file is not None:
            splits = self._with_pairs(splits, self.arguments.pairs_file, seed)
        names = ["test", *(f"test_{number}" for number in range(2, len(tests) + 1))]
        description = splits.description | {
            name: {"source": source} for name, source in zip(names, tests, strict=False)
        }
        named = dict(zip(names, tests.values(), strict=False))
        return dataclasses.replace(splits, test=named.pop("test", None), more_tests=named, description=description)

    def _with_pairs(self, splits: LabelledSplits, path: str, seed: int) -> LabelledSplits:
        """Add a file's pairs to the training data, without labels."""
        arguments = LabelledArguments(train_file=path, encoding=self.arguments.encoding, problem_type=PAIRS)
        pairs = LabelledReader(arguments).load_split(
            "train", preferred=PreferredColumns(self.arguments.text_column_names)
        )
        both = {"train": pairs, "validation": pairs}  # for their size and digest, with none of them held out
        more = LabelledReader(LabelledArguments(problem_type=PAIRS)).load_splits(seed, both)
        rows = ({"label": None} | row for row in chain(iter_rows(splits.train), iter_rows(more.train)))
        return dataclasses.replace(
            splits,
            train=write_dataset(rows, _FEATURES),
            digest=splits.digest + more.digest,
            description=splits.description | {"pairs": more.description["train"] | {"source": Path(path).name}},
        )

    def _test_files(self) -> list[str]:
        files = self.arguments.test_file or []
        return [files] if isinstance(files, str) else files

    def _scored(self, path: str | None, dataset: Dataset | None = None) -> Dataset:
        limit = self.arguments.max_predict_samples
        arguments = LabelledArguments(test_file=path, encoding=self.arguments.encoding, max_predict_samples=limit)
        return _scored_pairs(arguments, "test", dataset, self.arguments.text_column_names)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        if len(files := self._test_files()) > 1:
            raise UserError("`evaluate` scores one --test_file at a time.")
        arguments, columns = self._labelled_arguments(test_file=next(iter(files), None)), columns_of(model.config)
        if arguments.problem_type == PAIRS:
            return LabelledReader(arguments).load_split(split, dataset, preferred=columns)
        if arguments.problem_type not in (None, REGRESSION):
            raise UserError("Sentence embeddings give no classes. To score the head, add --task text-classification.")
        return _scored_pairs(arguments, split, dataset, columns.texts)

    def config_settings(self, splits: LabelledSplits) -> dict[str, Any]:
        return {"task": self.name, "problem_type": SINGLE_LABEL, "is_pair": True} | self._data_settings(splits)

    def labels(self, splits: LabelledSplits) -> list[str]:
        return splits.problem.labels or NO_CLASSES

    def training_setup(
        self, splits: LabelledSplits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        labels, positive = label_names(model.config), self.arguments.positive_label
        if labels == NO_CLASSES and not model.config.in_batch_weight:
            raise UserError("Pairs without labels are learnt through in-batch negatives. Add --in_batch_weight 1.")
        if model.config.in_batch_weight and positive not in labels and labels != NO_CLASSES:
            raise UserError(
                f"--positive_label {positive} is not a class of the data.{suggestion(positive, labels)} Name the one "
                f"whose texts belong together: {', '.join(labels)!s:.200}."
            )
        return TrainingSetup(
            examples=self.examples(splits.train, tokenizer, model.config),
            collator=PairCollator(tokenizer, labels, positive, self.truncates(model.config)),
            validation=FromLogits(sorted_by(self.examples(splits.validation, tokenizer, model.config), "length")),
            data_size=sum(splits.description.get(name, {}).get("sentences", 0) for name in ("train", "pairs")),
        )

    def metric_names(self, splits: LabelledSplits) -> list[str]:
        return ["loss"]

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        """Give correlations for scored pairs, accuracy for labelled pairs, and else the accuracy of retrieval."""
        if dataset.features.get("label") == Value("string"):
            return super().score(model, tokenizer, dataset)
        runner, is_scored = SentenceEncoder(model, tokenizer).runner, "label" in dataset.features
        compare = pair_cosines if is_scored else _retrieves_partner
        blocks = (compare(runner, rows, self.arguments.truncation) for rows in row_blocks(dataset))
        values, is_cut = map(np.concatenate, zip(*blocks, strict=True))
        if is_scored:
            scores = score_numbers(values, list(iter_column(dataset, "label")))
            del scores["mse"]  # a cosine is on another scale
        else:
            scores = {"accuracy": float(np.mean(values))}
        return scores | self.counts(dataset, int(is_cut.sum()))


def _scored_pairs(
    arguments: LabelledArguments, split: str, dataset: Dataset | None, texts: Sequence[str] | None
) -> Dataset:
    need = "Sentence embeddings are scored on pairs of texts that each have a number, as STS-B has."
    try:
        examples = LabelledReader(arguments, REGRESSION).load_examples(
            split, dataset, preferred=PreferredColumns(texts)
        )
    except UserError as error:
        if isinstance(error.__cause__, OSError):
            raise
        raise UserError(
            f"{error} {need} `evaluate` also takes classes with --task text-classification, and pairs that all belong "
            "together with --problem_type pairs."
        ) from error
    if examples.problem.type != REGRESSION or not examples.problem.is_pair:
        raise UserError(need)
    return examples.dataset


def _retrieves_partner(
    runner: TextRunner, pairs: Sequence[Mapping[str, str]], truncation: bool
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return whether each first text is nearest to its own second text among these pairs, and which pairs were cut."""
    sides = ([{"text": pair[name]} for pair in pairs] for name in ("text", "text_pair"))
    (first, first_cut), (second, second_cut) = (runner.read(side, truncation) for side in sides)
    nearest = (unit_rows(first) @ unit_rows(second).T).argmax(1)
    found = [pairs[at]["text_pair"] == pair["text_pair"] for at, pair in zip(nearest, pairs, strict=True)]
    return np.array(found), first_cut | second_cut
