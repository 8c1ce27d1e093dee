"""Distilling a parser. The student learns the teacher's marginals of arcs (Kuncoro et al. 2016), relations and tags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Features
from scipy.special import softmax
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.data.documents import document_rows, documents_of_path
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.dependency_trees import UNKNOWN_HEAD
from hf_reprlearn.ops.trees.matrix_tree import arc_marginals
from hf_reprlearn.options import option
from hf_reprlearn.runtime.parsing.parser import Parser
from hf_reprlearn.runtime.parsing.trees import DECODERS, TreeScorer, with_one_root
from hf_reprlearn.runtime.texts import in_buffers, join_words
from hf_reprlearn.runtime.word_features import Floats, lengths_of
from hf_reprlearn.tasks.distillation.base import DistillationArguments, Distilled, Row
from hf_reprlearn.tasks.parsing.collator import CHOICES
from hf_reprlearn.tasks.parsing.data import FEATURES, PARAGRAPH_GAP, TreebankReader
from hf_reprlearn.tasks.parsing.predictor import parser_of
from hf_reprlearn.tasks.parsing.task import DependencyParsing, ParsingArguments, names_in
from hf_reprlearn.tasks.registry import register_student
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.text.typography import Offsets

_ANSWER = (-1, 2, 3, CHOICES)


@dataclass(kw_only=True)
class DistilledParsingArguments(DistillationArguments, ParsingArguments):
    """The keys of parsing and of distillation."""

    unlabeled_column_name: str | None = option("For a parser: the column of a table that has the unlabelled text.")

    def __post_init__(self) -> None:
        for base in (ParsingArguments, DistillationArguments):
            base.__post_init__(self)
        if self.segmentation_by:
            raise UserError("A student splits raw text as its teacher does. Leave --segmentation_by out.")


@register_student
class DistilledParsing(Distilled[Splits], DependencyParsing):
    """The student has the teacher's relations, parts of speech and segmenter."""

    arguments_class = DistilledParsingArguments

    @cached_property
    def parser(self) -> Parser:
        """The `Parser` that runs the teacher."""
        return parser_of(self.teacher.model, self.teacher.tokenizer)

    @property
    def _label_sets(self) -> dict[str, Sequence[str]]:
        return {"relations": self.parser.relations, "tags": self.parser.settings["tags"]}

    def labels(self, splits: Splits) -> list[str]:
        return list(self.parser.relations)

    def tags(self, splits: Splits) -> list[str]:
        return list(self._label_sets["tags"])

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        own = super().config_settings(splits)["parser_settings"]
        return {"parser_settings": {"split_into": self.parser.settings["split_into"]} | own}

    def prepare_segmentation(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> None:
        settings = self.parser.settings
        model.set_segmentation(self.parser.arrays().get("segmenter"), settings["segmenter"], settings["multiwords"])

    def gold_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        splits = DependencyParsing(arguments=self.arguments).load_splits(seed, datasets, seen)
        for column, known in self._label_sets.items():
            for name in sorted(names_in(splits.train, column) - set(known)) if known else ():
                raise UserError(
                    f"{splits.sources['train']} has {name!r:.60} among its {column}, which the teacher cannot predict. "
                    "Name other labelled data, or only an --unlabeled_file."
                )
        return splits

    def empty_splits(self, unlabeled: Dataset) -> Splits:
        return Splits(train=unlabeled, validation=None, test=None, tags=set(), sources={}, description={}, digest="")

    def gold_split(self, split: str, splits: Splits, dataset: Dataset | None) -> Dataset:
        return TreebankReader(self.arguments).load_split(split, dataset)

    def unlabeled_rows(self, files: list[Path]) -> Iterator[Row]:
        """Each line is raw text, which the teacher splits into sentences and words."""
        arguments, numbers = self.arguments, count(-1, -1)
        for file in files:
            documents = documents_of_path(file, arguments.encoding, arguments.unlabeled_column_name)
            for texts in in_buffers(row["text"] for row in document_rows(documents, str(file), False, False)):
                for text, sentences in zip(texts, self.parser.find_words(texts), strict=True):
                    yield from (_unlabeled_row(text, *sentence, next(numbers)) for sentence in sentences)

    def features(self, row: Row) -> Features:
        return FEATURES

    def words(self, row: Row) -> list[list[str]]:
        return [row["tokens"]]

    def with_words(self, row: Row, texts: list[list[str]]) -> Row:
        text, words = join_words(texts[0])
        return _unlabeled_row(text, *words, row["document_id"])

    def add_targets(self, rows: list[Row], splits: Splits) -> Iterator[Row]:
        """Add the teacher's choices as `targets`. A gold label takes the place of the last choice.

        A word without a gold head, relation or part of speech gets the teacher's best one as its label.
        """
        inputs = [[list(map(self.for_teacher, row["tokens"])), row["heads"]] for row in rows]
        for row, answer in zip(rows, self.teacher.answer(inputs, self._predict), strict=True):
            ids, weights = answer.reshape(_ANSWER).swapaxes(0, 1).copy()  # each (words, 3, CHOICES)
            gold = np.column_stack([row["heads"], *(_ids(row[key], names) for key, names in self._label_sets.items())])
            is_known = gold >= 0
            weights[is_known, -1], ids[is_known, -1] = 0, gold[is_known]
            weights = self.softened(weights)
            weights[is_known] = self.mixed(weights[is_known], np.eye(CHOICES, dtype=np.float32)[-1])
            best = np.where(is_known, gold, ids[..., 0]).astype(int).T.tolist()
            named = zip(self._label_sets.items(), best[1:], strict=True)
            labels = {key: [names[at] if names else UNKNOWN_TAG for at in own] for (key, names), own in named}
            yield row | labels | {"heads": best[0], "targets": np.stack([ids, weights], 1).astype("<f4").tobytes()}

    def _predict(self, inputs: list[Any]) -> list[Floats]:
        """Return the teacher's likeliest heads, relations and tags for each sentence of (words, gold heads).

        A word's first head is that of the best tree. Its relations are scored against that, or against its gold head.
        """
        sentences, gold = [words for words, _ in inputs], np.array(list(chain(*(heads for _, heads in inputs))))
        scorer = TreeScorer(self.parser.arrays(), self.parser.relations)
        features, lengths = self.parser.features(sentences), lengths_of(sentences)
        decode = DECODERS[self.parser.settings["decoding"]]
        answers = np.empty((len(features), *_ANSWER[1:]), np.float32)
        for words, before, scores in scorer.arc_scores(features, lengths):
            found = _likeliest(arc_marginals(scores), decode(scores))
            found[:, :, 0] += np.where(found[:, :, 0] > 0, before[..., None], 0)
            answers[words, :, 0] = found
        heads = answers[:, 0, 0, 0] = with_one_root(answers[:, 0, 0, 0].astype(np.int64), lengths)
        relations = scorer.relation_scores(features, lengths, np.where(gold < 0, heads, gold))
        for at, scores in enumerate((relations, scorer.tag_scores(features)), 1):
            answers[:, :, at] = _likeliest(softmax(scores, axis=1)) if scores.size else [[-1], [1]]
        return np.split(answers, lengths.cumsum()[:-1])

    def aligned_targets(self, examples: Dataset, splits: Splits, config: PreTrainedConfig) -> Dataset:
        """Renumber the teacher's labels as the student's, which differ if the student starts from a saved parser."""
        own = (config.labels, config.parser_settings["tags"])
        orders = [
            np.array([*_ids(theirs, ours), -1]) for theirs, ours in zip(self._label_sets.values(), own, strict=True)
        ]

        def aligned(row: Row) -> Row:
            targets = np.frombuffer(row["targets"], "<f4").reshape(_ANSWER).copy()
            for at, order in enumerate(orders, 1):
                targets[:, 0, at] = order[targets[:, 0, at].astype(int)]
            return row | {"targets": targets.tobytes()}

        is_same = list(own) == list(self._label_sets.values())
        return examples if is_same else write_dataset(map(aligned, iter_rows(examples)), examples.features)


def _unlabeled_row(text: str, words: list[str], offsets: list[Offsets], document: int) -> Row:
    first, unknown = offsets[0][0], [UNKNOWN_TAG] * len(words)
    starts, ends = ([place - first for place in side] for side in zip(*offsets, strict=True))
    row = {"tokens": words, "tags": unknown, "heads": [UNKNOWN_HEAD] * len(words), "relations": unknown}
    row |= {"text": text[first : offsets[-1][1]], "starts": starts, "ends": ends}
    return row | {"gap": PARAGRAPH_GAP, "document_id": document}


def _ids(names: Sequence[str], known: Sequence[str]) -> list[int]:
    places = {name: at for at, name in enumerate(known)}
    return [places.get(name, -1) for name in names]


def _likeliest(probabilities: Any, first: Any = None) -> Any:
    """Return `(..., 2, CHOICES)`: the indices along the last axis, from the `first` on, and their probabilities."""
    ranks = probabilities if first is None else probabilities + 2 * np.eye(probabilities.shape[-1])[first]
    ids = np.argsort(-ranks, axis=-1, kind="stable")[..., :CHOICES]
    found = np.zeros((*ids.shape[:-1], 2, CHOICES), np.float32)
    found[..., : ids.shape[-1]] = np.stack([ids, np.take_along_axis(probabilities, ids, -1)], -2)
    return found
