"""Distilling a tagger. The two models meet at words, so their tokenizers may differ."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Features, Value
from transformers import PreTrainedConfig

from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset
from hf_reprlearn.data.documents import document_rows, documents_of_path
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import has_tagged_columns
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.options import given_values, option
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.tasks.distillation.base import DistillationArguments, Distilled, Row
from hf_reprlearn.tasks.distillation.teacher import Rows
from hf_reprlearn.tasks.registry import register_student
from hf_reprlearn.tasks.tagging.corpus import FEATURES
from hf_reprlearn.tasks.tagging.data import TaggingReader
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.tagging.raw_text import has_raw_text
from hf_reprlearn.tasks.tagging.task import TaggingArguments, TokenClassification
from hf_reprlearn.tasks.tagging.windows import split_again
from hf_reprlearn.text.schemes import (
    SEGMENTATION_LABELS,
    UNKNOWN_TAG,
    convert_tags,
    label_set,
    scheme_of,
    split_tag,
)
from hf_reprlearn.text.soft_tags import convert_probabilities
from hf_reprlearn.text.splitting import Splitting

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class DistilledTaggingArguments(DistillationArguments, TaggingArguments):
    """The keys of tagging and of distillation."""

    is_split_into_words: bool = option("For a tagger: the unlabelled text has a tokenised sentence a line.", False)
    unlabeled_column_name: str | None = option("For a tagger: its column, if that is not the --text_column_name.")

    def __post_init__(self) -> None:
        for base in (TaggingArguments, DistillationArguments):
            base.__post_init__(self)
        if self.feature_column_names:
            raise UserError("A teacher and its student read words alone. Pass --feature_column_names null.")
        if self.tag_scheme == "keep":
            raise UserError("--tag_scheme keep does not go with a teacher, whose tags are rewritten. Leave it out.")


@register_student
class DistilledTagging(Distilled[Splits], TokenClassification):
    """The student has the teacher's types of span, in its own scheme, or the teacher's word classes."""

    arguments_class = DistilledTaggingArguments

    arguments: DistilledTaggingArguments

    def _student_tags(self, scheme: str | None) -> set[str]:
        config, labels, name = self.teacher.model.config, self.teacher.labels, self.arguments.teacher
        if getattr(config, "feature_column_names", None):
            raise UserError(f"{name} reads more columns than the words, so it cannot label plain text.")
        for flag, is_set in (
            ("segmentation", labels == SEGMENTATION_LABELS),
            ("split_characters", bool(getattr(config, "split_characters", None))),
        ):
            if is_set != bool(getattr(self.arguments, flag)):
                raise UserError(f"The student must read text as {name} does. Pass --{flag} {str(is_set).lower()}.")
        if not self._converts_scheme:
            return set(labels)
        prefixes = "BIES" if (scheme or scheme_of(labels)) == "bioes" else "BI"
        return set(label_set(f"{prefix}-{kind}" for prefix in prefixes for _, kind in map(split_tag, labels) if kind))

    @property
    def _converts_scheme(self) -> bool:
        return scheme_of(self.teacher.labels) is not None and self.teacher.labels != SEGMENTATION_LABELS

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        """Decide on document context last, since only the unlabelled text may mark documents."""
        return self._scored_as_trained(super().load_splits(seed, datasets, seen))

    def gold_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        as_written = "auto" if scheme_of(self.teacher.labels) else "keep"  # word classes have no scheme
        scheme = self.arguments.tag_scheme if self._converts_scheme else as_written
        arguments = dataclasses.replace(self.arguments, tag_scheme=scheme, document_context=None)
        splits = TokenClassification(arguments=arguments).load_splits(seed, datasets, seen)
        tags = self._student_tags(scheme_of(splits.tags))
        for tag in sorted(splits.tags - tags):
            raise UserError(
                f"{splits.sources['train']} has the tag {tag!r:.60}, which the teacher cannot predict. It has "
                f"{', '.join(self.teacher.labels)!s:.300}. Name other labelled data, or only an --unlabeled_file."
            )
        if absent := {split_tag(tag)[1] for tag in tags} - {split_tag(tag)[1] for tag in splits.tags} - {""}:
            logger.warning(
                "%s marks no %s, and so teaches that there is none where the teacher finds one.",
                splits.sources["train"],
                " or ".join(sorted(absent)),
            )
        vars(self)["shared_splitting"] = super().splitting(self.shared_splitting, splits.train)
        if has_raw_text(splits.train):  # gold rows join unlabelled ones, which have only words
            splitting = self.arguments.fit(self.shared_splitting, ())
            splits = dataclasses.replace(splits, train=split_again(splits.train, splitting, scheme_of(tags) or "bio"))
        return dataclasses.replace(splits, tags=tags)

    @cached_property
    def shared_splitting(self) -> Splitting:
        """How all training text is split: as by the teacher, and after `gold_splits` as the gold spans need."""
        return self.teacher.tokenizer.splitting

    def splitting(self, start: Splitting, train: Dataset) -> Splitting:
        _, cuts, split_into = self.shared_splitting
        return super().splitting(Splitting(start.pattern, start.cuts.union(cuts), split_into), train)

    def starting_names(self, tokenizer: Any) -> Any:
        """A student learns what the teacher predicts without its name list, and then gets that list too."""
        return super().starting_names(tokenizer) or super().starting_names(self.teacher.tokenizer)

    def empty_splits(self, unlabeled: Dataset) -> Splits:
        tags = self._student_tags(None if self.arguments.tag_scheme == "auto" else self.arguments.tag_scheme)
        return Splits(train=unlabeled, validation=None, test=None, tags=tags, sources={}, description={}, digest="")

    def gold_split(self, split: str, splits: Splits, dataset: Dataset | None) -> Dataset:
        arguments = dataclasses.replace(self.arguments, tag_scheme=scheme_of(splits.tags) or "keep")
        dataset = TaggingReader(arguments).load_split(split, dataset)
        source = getattr(arguments, f"{split}_file") or f"The {split} data"
        self._check_tags(dataset, self.labels(splits), source, "the teacher")
        return dataset

    def unlabeled_rows(self, files: list[Path]) -> Iterator[Row]:
        """Raw text is cut into sentences, and those into words by the teacher's rule. Documents count down from -1."""
        arguments, document = self.arguments, 0
        for file in files:
            column = arguments.unlabeled_column_name or (
                arguments.text_column_name if is_table(file, arguments.encoding) else None
            )
            is_split = arguments.is_split_into_words or has_tagged_columns(file)
            lines = document_rows(documents_of_path(file, arguments.encoding, column), str(file), False, not is_split)
            for _, rows in groupby(lines, lambda row: row["document_id"]):
                document -= 1
                for row in rows:
                    as_given = is_split and not arguments.split_characters
                    if words := row["text"].split() if as_given else self.shared_splitting.words(row["text"]).words:
                        yield {"tokens": words, "tags": [UNKNOWN_TAG] * len(words), "document_id": document}

    def features(self, row: Row) -> Features:
        return FEATURES

    def words(self, row: Row) -> list[list[str]]:
        return [row["tokens"]]

    def with_words(self, row: Row, texts: list[list[str]]) -> Row:
        return row | {"tokens": texts[0], "tags": [UNKNOWN_TAG] * len(texts[0])}

    def add_targets(self, rows: list[Row], splits: Splits) -> Iterator[Row]:
        teacher, labels = self.teacher, self.labels(splits)
        in_context = getattr(teacher.model.config, "document_context", False)
        groups = groupby(enumerate(rows), lambda each: each[1]["document_id"] if in_context else each[0])
        passages = [[list(map(self.for_teacher, row["tokens"])) for _, row in group] for _, group in groups]
        answers = np.concatenate(teacher.answer(passages, self._predict)).reshape(-1, 1 + len(teacher.labels))
        index, scheme = {label: at for at, label in enumerate(labels)}, scheme_of(labels)
        for row, answer in zip(rows, _cut(answers, [len(row["tokens"]) for row in rows]), strict=True):
            best, targets = [teacher.labels[int(at)] for at in answer[:, 0]], self.softened(answer[:, 1:])
            if self._converts_scheme and scheme:
                best, targets = convert_tags(best, scheme), convert_probabilities(targets, teacher.labels, labels)
            else:
                targets = targets[:, [teacher.labels.index(label) for label in labels]]
            known = [at for at, tag in enumerate(row["tags"]) if tag != UNKNOWN_TAG]
            gold = np.zeros_like(targets[known])
            gold[range(len(known)), [index[row["tags"][at]] for at in known]] = 1
            targets[known] = self.mixed(targets[known], gold)
            yield row | {"tags": row["tags"] if known else best, "targets": targets.astype("<f4").tobytes()}

    def _predict(self, passages: list[list[list[str]]]) -> list[Rows]:
        """Return, for each word of each passage, the index of the best tag and then every tag's probability."""
        documents = [number for number, sentences in enumerate(passages) for _ in sentences]
        tagger = Tagger(self.teacher.model, self.teacher.tokenizer)
        tagger.calibration = Calibration()  # as for a classifier, only `teacher_temperature` changes the targets
        best, marginals = tagger.distributions(list(chain.from_iterable(passages)), documents)
        return _cut(np.column_stack([best, marginals]), [sum(map(len, sentences)) for sentences in passages])

    def aligned_targets(self, windows: Dataset, splits: Splits, config: PreTrainedConfig) -> Dataset:
        """Windows hold every word once and in order, so the sentences' targets are cut as the words are."""
        order = [self.labels(splits).index(label) for label in config.labels]
        sentences = (
            np.frombuffer(each, "<f4").reshape(-1, len(order)) for each in iter_column(splits.train, "targets")
        )
        words = chain.from_iterable(each[:, order] for each in sentences)
        rows = (
            row | {"targets": np.stack([next(words) for _ in row["tokens"]]).tobytes()} for row in iter_rows(windows)
        )
        return write_dataset(rows, Features(windows.features | {"targets": Value("binary")}))

    def teacher_scores(self, dataset: Dataset) -> dict[str, Any]:
        if self._converts_scheme and (scheme := scheme_of(self.teacher.labels)):
            rows = (row | {"tags": convert_tags(row["tags"], scheme)} for row in iter_rows(dataset))
            dataset = write_dataset(rows, dataset.features)
        task = TokenClassification(
            arguments=TaggingArguments(**given_values(self.arguments, ["strict", "split_at_spaces", "names_file"]))
        )
        return task.score(self.teacher.model, self.teacher.tokenizer, dataset)


def _cut(rows: Rows, lengths: list[int]) -> list[Rows]:
    return np.split(rows, list(accumulate(lengths))[:-1])
