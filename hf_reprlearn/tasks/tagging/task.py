"""Tagging: one tag for each word, as in named entities, chunks and parts of speech."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from datasets import Dataset
from tqdm.auto import tqdm
from transformers import AutoModelForTokenClassification, EvalPrediction, PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.arrow import iter_column, iter_rows, sorted_by, write_dataset
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.metrics.calibration import Answers
from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.metrics.trainer import TaggingMetrics
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.growing import grown_labels
from hf_reprlearn.modeling.token_classification import TASK
from hf_reprlearn.options import given_values, option
from hf_reprlearn.runtime.entities import tag_names
from hf_reprlearn.runtime.name_constraints import listed_tags
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.calibration import Fit, calibrate_run, calibration_scores
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.tagging.calibration import Block, Judge, fit_tagger
from hf_reprlearn.tasks.tagging.card import TaggingCard
from hf_reprlearn.tasks.tagging.collator import TaggingCollator
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from hf_reprlearn.tasks.tagging.linear_head import head_fit
from hf_reprlearn.tasks.tagging.pipeline import TaggingPipeline
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.tagging.raw_scoring import RawSpanScorer
from hf_reprlearn.tasks.tagging.raw_text import annotated_texts, has_raw_text
from hf_reprlearn.tasks.tagging.windows import has_context, split_again, window_corpus, without_context
from hf_reprlearn.tasks.training_setup import FromLogits, TrainingSetup
from hf_reprlearn.text.name_list import NAME_LIST, NO_LIST, save_names
from hf_reprlearn.text.schemes import (
    OUTSIDE,
    SEGMENTATION_LABELS,
    UNKNOWN_TAG,
    are_untyped,
    as_span_tags,
    convert_tags,
    label_set,
    scheme_of,
    span_tags,
    split_tag,
)
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.word_types import TypedSentences, in_parts
from hf_reprlearn.text.words import CHARACTER_PATTERN
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

_SENTENCES_AT_ONCE = 1000
_PREFIXES: dict[str | None, str] = {"bio": "BI", "bioes": "BIES"}


@dataclass(kw_only=True)
class TaggingArguments(DataArguments):
    """The data keys, and those of tagging alone."""

    document_context: bool | None = option(
        "Read the neighbouring sentences of a document together. By default a model is scored as it was trained."
    )
    strict: bool = option("Count only well-formed spans, instead of following conlleval.", False)
    allow_unseen_tags: bool = option("Score tags that the model cannot predict as errors, instead of stopping.", False)
    names_file: str | None = option("Names or patterns to find for certain. Training saves them. 'none' drops a list.")


@register_task(aliases=["ner"])
class TokenClassification(Task[Splits]):
    """Data has the columns `tokens`, `tags` and `document_id`, and `raw` if it came with character spans."""

    name = TASK
    class_name_endings = ("ForTokenClassification",)
    auto_class = AutoModelForTokenClassification
    arguments_class = TaggingArguments
    reader_class = TaggingReader
    pipeline_class = TaggingPipeline
    card_class = TaggingCard

    arguments: TaggingArguments

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        splits = super().load_splits(seed, datasets, seen)
        if len(labels := self.labels(splits)) < 2:
            raise UserError(
                f"Every word of {splits.sources['train']} has the tag {labels[0]!r}, so there is nothing to learn. "
                "Check --label_column_name."
            )
        for split, dataset in (("validation", splits.validation), ("test", splits.test)):
            if dataset is not None:
                self._check_tags(dataset, labels, splits.sources[split], "the training data")
        return self._scored_as_trained(splits)

    def _scored_as_trained(self, splits: Splits) -> Splits:
        """If the training split marks no documents, remove the document boundaries from the other splits too."""
        if not self.arguments.document_context or has_context(splits.train):
            return splits
        logger.info("%s marks no documents, so sentences are read one at a time.", splits.sources["train"])
        scored = {name: data for name in ("validation", "test") if (data := getattr(splits, name)) is not None}
        apart = {name: without_context(data) for name, data in scored.items() if not has_raw_text(data)}
        return dataclasses.replace(splits, **apart)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        labels = list(model.config.id2label.values())
        arguments = self._as_trained(model.config, labels)
        scheme = scheme_of(labels)
        if scheme is None and arguments.tag_scheme == "auto":  # the model predicts "PER" or "B" as it is written
            arguments = dataclasses.replace(arguments, tag_scheme="keep")
        if scheme and arguments.tag_scheme != "keep":
            if arguments.tag_scheme not in ("auto", scheme):
                raise UserError(
                    f"The model predicts {scheme.upper()} tags, so --tag_scheme {arguments.tag_scheme} does not fit. "
                    "Leave that out, and the data is converted."
                )
            arguments = dataclasses.replace(arguments, tag_scheme=scheme)
        dataset = TaggingReader(arguments).load_split(split, dataset)
        if has_raw_text(dataset) and (as_spans := span_tags(labels, is_stock=True)):
            labels = list(as_spans.values())
        self._check_tags(dataset, labels, getattr(arguments, f"{split}_file") or f"The {split} data", "the model")
        return dataset

    def _as_trained(self, config: PreTrainedConfig, labels: list[str]) -> TaggingArguments:
        """Return the arguments, with those that were not given taken from the model's config."""
        keys = ("split_characters", "feature_column_names")
        saved: dict[str, Any] = {
            key: getattr(config, key, None) for key in keys if getattr(self.arguments, key) is None
        }
        arguments = dataclasses.replace(self.arguments, segmentation=labels == SEGMENTATION_LABELS, **saved)
        _check_columns(arguments, config)
        return arguments

    def adapt_splits(self, splits: Splits, saved: PreTrainedConfig, grow: bool) -> Splits:
        """Convert span tags to the saved tagger's scheme. Partly labelled data cannot be converted to BIOES."""
        known, own = label_names(saved), scheme_of(splits.tags)
        is_fixed = self.arguments.tag_scheme == "keep" or not self.grows_labels
        if (scheme := scheme_of(known)) in (None, own) or own is None or is_fixed:
            return splits
        named = {name: data for name in ("train", "validation", "test") if (data := getattr(splits, name)) is not None}
        is_partial = any(UNKNOWN_TAG in tags for data in named.values() for tags in iter_column(data, "tags"))
        tags = {f"{prefix}-{name}" for _, name in map(split_tag, splits.tags) if name for prefix in _PREFIXES[scheme]}
        fits = grown_labels(known, label_set(tags)) is not None if grow else tags <= set(known)
        if not fits or self.arguments.segmentation or (is_partial and scheme == "bioes"):
            return splits
        logger.info("The tags are read as %s, which the model predicts.", scheme.upper())
        for name, data in named.items():
            rows = (row | {"tags": convert_tags(row["tags"], scheme)} for row in iter_rows(data))
            named[name] = write_dataset(rows, data.features)
        return dataclasses.replace(splits, tags=tags | {OUTSIDE}, **named)

    def new_model(
        self, model_class: Any, tokenizer: WordTokenizer, splits: Splits, settings: dict[str, Any]
    ) -> PreTrainedModel:
        if not hasattr(model_class, "for_corpus"):
            return super().new_model(model_class, tokenizer, splits, settings)
        settings = settings | {"feature_column_names": self.arguments.feature_column_names}
        return model_class.for_corpus(tokenizer, iter_rows(splits.train), self.labels(splits), **settings)

    def prepare(self, model: PreTrainedModel, tokenizer: WordTokenizer, train: Dataset) -> None:
        """Check that the model reads the data's columns and units, and fit the tokenizer's splitting to it."""
        _check_columns(self.arguments, model.config)
        by_character = model.config.split_characters or tokenizer.splitting.pattern == CHARACTER_PATTERN
        if by_character and not self.arguments.split_characters:
            raise UserError("The model that this run starts from tags characters. Pass --split_characters.")
        self.arguments.save_splitting(tokenizer, self.splitting(tokenizer.splitting, train))

    def splitting(self, start: Splitting, train: Dataset) -> Splitting:
        """Return how the trained model is to split raw text, given how it does so at the start."""
        texts = (text for text, _ in annotated_texts(train)) if has_raw_text(train) else ()
        return self.arguments.fit_for_model(start, texts)

    def _is_raw(self, dataset: Dataset) -> bool:
        """Whether a split's words are to be found in its raw text."""
        return has_raw_text(dataset) and not self.arguments.is_tokenised

    def labels(self, splits: Splits) -> list[str]:
        if self.arguments.segmentation:
            return list(SEGMENTATION_LABELS)
        # Tags that were kept as they are written may use other letters than the B, I, E and S of `label_set`.
        labels = label_set(splits.tags)
        return labels if splits.tags <= set(labels) else sorted(splits.tags | {OUTSIDE})

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        in_context = bool(self.arguments.document_context) and has_context(splits.train)
        return {"document_context": in_context} | given_values(self.arguments, ["split_characters"])

    def keys_from_config(self, config: PreTrainedConfig) -> dict[str, Any]:
        return {"document_context": config.document_context} if self.arguments.document_context else {}

    def examples(self, dataset: Dataset, tokenizer: WordTokenizer, config: PreTrainedConfig) -> Dataset:
        """Cut a split into windows that fit the model."""
        if self._is_raw(dataset):
            dataset = split_again(dataset, tokenizer.splitting, scheme_of(config.labels) or "bio")
        windows = window_corpus(dataset, tokenizer, bool(self.arguments.document_context))
        known = {UNKNOWN_TAG, *config.labels}  # the loss cannot name the others; the final scores count them
        if not self.arguments.allow_unseen_tags or all(map(known.issuperset, iter_column(windows, "tags"))):
            return windows
        return windows.map(lambda row: {"tags": [tag if tag in known else UNKNOWN_TAG for tag in row["tags"]]})

    def training_setup(
        self, splits: Splits, tokenizer: WordTokenizer, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        self.prepare(model, tokenizer, splits.train)
        self._save_names(model.config.labels, tokenizer)
        labels, validation = model.config.labels, self.examples(splits.validation, tokenizer, model.config)

        def of_raw_text(_: EvalPrediction) -> dict[str, float]:  # the batches then serve only for the loss
            scores = self._scores(Tagger(model, tokenizer, names_file=NO_LIST), splits.validation)
            return {name: scores[name] for name in ("precision", "recall", "f1", "accuracy")}

        metrics = of_raw_text if has_raw_text(splits.validation) else TaggingMetrics(labels, self.arguments.strict)
        examples, collator = self.examples(splits.train, tokenizer, model.config), TaggingCollator(tokenizer, labels)
        return TrainingSetup(
            examples=examples,
            collator=collator,
            fit_head=None if self.arguments.streaming else head_fit(model, collator, examples),
            validation=FromLogits(sorted_by(validation, "length"), metrics, TaggingMetrics.best_tags),
            data_size=splits.description["train"]["sentences"],
            calibrate=partial(calibrate_run, self, model, tokenizer, splits),
        )

    def starting_names(self, tokenizer: WordTokenizer) -> Any:
        """Return the settings of the name list that a run keeps, unless it is given another."""
        return tokenizer.init_kwargs.get(NAME_LIST)

    def _save_names(self, labels: list[str], tokenizer: WordTokenizer) -> None:
        """Store a name list in the tokenizer: that of `--names_file`, or else the one that the run starts with.

        The list is for prediction. Neither training nor the choice of a checkpoint uses it.
        """
        file, kept = self.arguments.names_file, self.starting_names(tokenizer)
        save_names(tokenizer.init_kwargs, None)
        if file is None and kept and span_tags(labels, is_stock=False):
            tokenizer.init_kwargs[NAME_LIST] = kept
            logger.info("The model takes over a saved name list. Pass --names_file %s to drop it.", NO_LIST)
        tags = listed_tags(file, labels, tokenizer)
        save_names(tokenizer.init_kwargs, tags.names if tags else None)

    def calibrate(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset | None) -> Fit:
        tagger = Tagger(model, tokenizer)
        if dataset is None:
            return fit_tagger(tagger, ())
        if self._is_raw(dataset):
            dataset = split_again(dataset, tagger.tokenizer.splitting, scheme_of(tagger.labels) or "bio")
        return fit_tagger(tagger, _blocks(dataset, self._in_context(tagger, dataset)))

    def _in_context(self, tagger: Tagger, dataset: Dataset) -> bool:
        asked = self.arguments.document_context
        return (tagger.document_context if asked is None else asked) and has_context(dataset)

    def metric_names(self, splits: Splits) -> list[str]:
        return (
            ["f1", "precision", "recall", "accuracy", "loss"]
            if scheme_of(self.labels(splits))
            else ["accuracy", "loss"]
        )

    def score(self, model: PreTrainedModel, tokenizer: WordTokenizer, dataset: Dataset) -> dict[str, Any]:
        tagger = Tagger(model, tokenizer, names_file=self.arguments.names_file)
        return self._scores(tagger, dataset) | ({"listed_names": tagger.names.names.size} if tagger.names else {})

    def _scores(self, tagger: Tagger, dataset: Dataset) -> dict[str, Any]:
        if has_raw_text(dataset):
            return RawSpanScorer(dataset, None, self.arguments).scores(tagger)
        context, predictions, answers = self._in_context(tagger, dataset), list[list[str]](), []
        for sentences, documents, gold in _blocks(dataset, context):
            constraint = tagger.constraint(typed := TypedSentences.of(sentences))
            decoded = tagger.tag_ids(typed, documents, constraint=constraint)
            predictions += in_parts(tag_names(decoded.tags, tagger.labels, constraint), typed.lengths.tolist())
            answers.append(Judge(tagger, gold)(decoded))
        references = list(iter_column(dataset, "tags"))
        if len(given := set(chain.from_iterable(predictions))) == 1 < len(set(chain.from_iterable(references))):
            logger.warning(
                "The model tags every word %s. If that lasts, it needs more data, more epochs or another learning "
                "rate.",
                *given,
            )
        spans = scheme_of(tagger.labels) is not None or None
        scores = score_tags(predictions, references, strict=self.arguments.strict, spans=spans)
        if not spans and (as_spans := _joined_tags(tagger, references)):
            found, expected = (
                [convert_tags([as_spans.get(tag, tag) for tag in tags], "bio") for tags in side]
                for side in (predictions, references)
            )
            scores = score_tags(found, expected, spans=True) | scores
        scores |= calibration_scores(Answers(*map(np.concatenate, zip(*answers, strict=True))), tagger.model.config)
        return scores | {"document_context": context, "sentences": len(references), "words": sum(map(len, references))}

    def _check_tags(self, dataset: Dataset, labels: Sequence[str], source: str, owner: str) -> None:
        """Refuse a tag that can never be predicted. A span tag counts as known if its type is."""
        known = {UNKNOWN_TAG, *labels}
        types = {split_tag(label)[1] for label in labels} - {""} if self.arguments.tag_scheme != "keep" else set()
        unseen: dict[str, int] = {}
        for number, tags in enumerate(iter_column(dataset, "tags"), 1):
            for tag in set(tags) - known:
                if split_tag(tag)[1] not in types:
                    unseen.setdefault(tag, number)
        if not unseen:
            return
        tag = min(unseen, key=lambda tag: (unseen[tag], tag))
        found = f"{source}, sentence {unseen[tag]}, has the tag {tag!r}, which {owner} does not have"
        found += f" ({len(unseen)} such tags in all)." if len(unseen) > 1 else "."
        if not self.arguments.allow_unseen_tags:
            hint = suggestion(tag, labels)
            raise UserError(f"{found}{hint} Correct it, or pass --allow_unseen_tags to score it as an error.")
        logger.warning("%s It is scored as an error.", found)


def _joined_tags(tagger: Tagger, references: list[list[str]]) -> dict[str, str] | None:
    """Map a stock tagger's bare tags to span tags, as `predict` does, if the references use "O" as spans do."""
    counts = Counter(tag for tags in references for tag in tags if tag != UNKNOWN_TAG)
    is_stock = bool(tagger.tokenizer.init_kwargs.get("as_stock"))
    if span_tags(tagger.labels, is_stock) and (are_untyped(tagger.labels) or 2 * counts[OUTSIDE] > counts.total()):
        return as_span_tags({UNKNOWN_TAG, *tagger.labels, *counts})
    return None


def _check_columns(arguments: TaggingArguments, config: PreTrainedConfig) -> None:
    given, read = len(arguments.feature_column_names or ()), len(getattr(config, "feature_column_names", None) or ())
    if given != read:
        hint = "" if hasattr(config, "feature_column_names") else " Only --model_type feature-crf reads any."
        raise UserError(f"--feature_column_names has {given} column(s), and the model reads {read}.{hint}")


def _blocks(dataset: Dataset, in_context: bool) -> Iterator[Block]:
    """Stream runs of rows that are large enough to batch well, and split no document."""
    start = end = 0
    with tqdm(total=len(dataset), desc="Scoring", unit=" sentences", leave=False, disable=None) as progress:
        for _, document in groupby(iter_column(dataset, "document_id")):
            end += sum(1 for _ in document)
            if end - start >= _SENTENCES_AT_ONCE or end == len(dataset):
                rows = dataset[start:end]
                yield rows["tokens"], rows["document_id"] if in_context else None, rows["tags"]
                progress.update(end - start)
                start = end
