"""Extractive question answering: the span of a passage that answers a question, or none."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm
from transformers import (
    AutoModelForQuestionAnswering,
    EvalPrediction,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from hf_reprlearn.data.arrow import iter_column, iter_rows
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.answers import best_threshold, character_f1, groups_of, is_unspaced, score_answers
from hf_reprlearn.modeling.question_answering import SAVED_AS, TASK
from hf_reprlearn.nn.pointers import span_loss
from hf_reprlearn.options import field_types, given_values, option, output_option
from hf_reprlearn.storage.files import write_atomically
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.question_answering.card import QuestionAnsweringCard
from hf_reprlearn.tasks.question_answering.data import (
    QuestionData,
    QuestionReader,
)
from hf_reprlearn.tasks.question_answering.edges import token_edges
from hf_reprlearn.tasks.question_answering.pipeline import QuestionAnsweringPipeline
from hf_reprlearn.tasks.question_answering.predictor import Findings, Settings, read, saved_settings, take_in
from hf_reprlearn.tasks.question_answering.reach import answer_cuts, answer_settings, are_many
from hf_reprlearn.tasks.question_answering.windows import WindowCollator, labelled_windows
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import FromLogits, TrainingSetup, length_order
from hf_reprlearn.text.cuts import WordCuts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.tokenization.passages import Window, with_tokens

logger = logging.getLogger(__name__)

_SCORED_LENGTH = {"max_answer_len": 30}  # as in the example script of transformers; its pipeline had 15
_FILES = ("predictions_file", "null_odds_file")


@dataclass(kw_only=True)
class QuestionArguments(QuestionData):
    """The data keys, and how passages are read. A key that is not given keeps its value from the model's training."""

    max_seq_len: int | None = option("The tokens in one window, if fewer than the model takes.")
    doc_stride: int | None = option(
        "The tokens that neighbouring windows share: 128, or half a window if that is less."
    )
    max_question_len: int | None = option("A question is cut after so many tokens (64).")
    max_answer_len: int | None = option("The most tokens in an answer (30).")
    handle_impossible_answer: bool | None = option("Allow giving no answer. By default, if a question has none.")
    null_threshold: float | None = option("By how much no answer must lead. Training chooses it on validation data.")
    predictions_file: str | None = output_option(
        "In `evaluate`, write each id's answer there, for the official script."
    )
    null_odds_file: str | None = output_option("In `evaluate`, write by how much no answer leads for each id.")

    def __post_init__(self) -> None:
        super().__post_init__()
        Settings(**self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """The given keys that are fields of `Settings`."""
        return given_values(self, (key for key in field_types(Settings) if hasattr(self, key)))


@register_task()
class QuestionAnswering(Task[Splits]):
    """Data has the columns of `rajpurkar/squad`."""

    name = TASK
    class_name_endings = ("ForQuestionAnswering",)
    auto_class = AutoModelForQuestionAnswering
    arguments_class = QuestionArguments
    reader_class = QuestionReader
    pipeline_class = QuestionAnsweringPipeline
    card_class = QuestionAnsweringCard
    refused_keys = dict.fromkeys(_FILES, "is for `reprlearn evaluate`, after training")
    needs_words = False

    arguments: QuestionArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"normalize_digits": False}

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        return True

    def _settings(self, config: PreTrainedConfig, dataset: Dataset) -> Settings:
        has_impossible = not all(_references(dataset))
        saved = saved_settings(config)
        allowed = {"handle_impossible_answer": has_impossible or saved.get("handle_impossible_answer")}
        return Settings().updated(_SCORED_LENGTH, saved, allowed, self.arguments.settings)

    def load_splits(self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN) -> Splits:
        splits = super().load_splits(seed, datasets, seen)
        sizes = splits.description["train"]
        if sizes["unanswerable"] + sizes["answers_not_found"] == sizes["sentences"]:
            raise UserError(f"No question of {sizes['source']} has an answer that is a piece of its passage.")
        if count := sizes["unanswerable"]:
            logger.warning(
                "%d of %d training questions have no answer, so the model learns to give none.",
                count,
                sizes["sentences"],
            )
        return splits

    def texts(self, dataset: Dataset) -> Iterable[str]:
        """Yield each passage once, and not once for each of its questions, which would inflate its words' counts."""
        passages = (context for context, _ in groupby(iter_column(dataset, "context")))
        return chain(passages, iter_column(dataset, "question"))

    def word_cuts(self, dataset: Dataset, splitting: Splitting) -> WordCuts:
        return answer_cuts(dataset, splitting)

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        allowed = {"handle_impossible_answer": True} if splits.description["train"]["unanswerable"] else {}
        return {"is_pair": True, SAVED_AS: allowed | self.arguments.settings}

    def training_setup(
        self, splits: Splits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        settings = self._settings(model.config, splits.train)
        examples = labelled_windows(splits.train, settings.windowing(tokenizer, model.config))
        limit = settings.max_answer_len if self.arguments.max_answer_len is None else None
        needed = answer_settings(splits.train, examples, limit)
        setattr(model.config, SAVED_AS, _SCORED_LENGTH | saved_settings(model.config) | needed)
        validation = self._validation(splits.validation, tokenizer, model.config)
        return TrainingSetup(
            examples=examples,
            collator=_LabelCollator(tokenizer),
            validation=validation,
            loss=_loss,
            data_size=splits.description["train"]["sentences"],
            calibrate=partial(self._calibrate, model, tokenizer, splits.validation),
        )

    def _validation(self, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> FromLogits:
        """The windows' positions in their passages are computed once, and kept without their tokens."""
        settings = self._settings(config, dataset)
        windowing = settings.windowing(tokenizer, config)
        order = length_order(examples := labelled_windows(dataset, windowing))
        passages = [
            (
                passage.text,
                token_edges(passage, settings.align_to_words),
                [window._replace(row={}) for window in windowing.windows(question, passage)],
            )
            for _, question, passage in with_tokens(iter_rows(dataset), windowing)
        ]
        metrics = partial(self._validation_scores, settings, dataset, passages, order)
        return FromLogits(examples.select(order), metrics, keeps_order=True)

    def metric_names(self, splits: Splits) -> list[str]:
        return ["f1", "exact_match", "loss"]

    def _calibrate(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> None:
        """Choose the threshold for giving no answer on the validation split, and save it in the config."""
        settings, chosen = self._settings(model.config, dataset), {}
        if self._can_choose_threshold(settings, dataset):
            guesses = _guesses(read(model, tokenizer, iter_rows(dataset), settings))
            chosen = {"handle_impossible_answer": True, "null_threshold": _threshold(guesses, _references(dataset))}
        elif settings.handle_impossible_answer and self.arguments.null_threshold is None:
            logger.warning("Every validation question has an answer, so no threshold for giving none is chosen.")
        setattr(model.config, SAVED_AS, saved_settings(model.config) | chosen)

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        settings = self._settings(model.config, dataset)
        findings = _warning_of_cuts(read(model, tokenizer, iter_rows(dataset), settings))
        guesses = _guesses(tqdm(findings, "Scoring", len(dataset), leave=False, disable=None))
        answers = _decided(guesses, settings)
        columns: list[list[Any]] = [answers, [doubt for _, doubt in guesses]]
        for key, values in zip(_FILES, columns, strict=True):
            if (path := getattr(self.arguments, key)) is not None:
                with write_atomically(path) as stream:
                    stream.write(json.dumps(dict(zip(iter_column(dataset, "id"), values, strict=True))).encode())
        threshold = {"null_threshold": settings.null_threshold} if settings.handle_impossible_answer else {}
        return _scores(answers, _references(dataset)) | threshold | {"examples": len(dataset)}

    def _can_choose_threshold(self, settings: Settings, dataset: Dataset) -> bool:
        """Return whether no threshold was given, and the split has unanswerable questions to choose one by."""
        return (
            settings.handle_impossible_answer
            and self.arguments.null_threshold is None
            and not all(_references(dataset))
        )

    def _validation_scores(
        self,
        settings: Settings,
        dataset: Dataset,
        passages: Sequence[tuple[str, NDArray[np.int64], list[Window]]],
        order: NDArray[np.int64],
        prediction: EvalPrediction,
    ) -> dict[str, float]:
        findings = [Findings(text, edges) for text, edges, _ in passages]
        jobs = [(own, window) for own, (*_, windows) in zip(findings, passages, strict=True) for window in windows]
        starts, ends = (torch.from_numpy(logits) for logits in prediction.predictions[:2])
        for rows in torch.arange(len(order)).split(256):
            take_in([jobs[index] for index in order[rows.numpy()]], starts[rows], ends[rows], settings)
        guesses, references = _guesses(findings), _references(dataset)
        if self._can_choose_threshold(settings, dataset):
            settings = settings.updated({"null_threshold": _threshold(guesses, references)})
        scores = _scores(_decided(guesses, settings), references)
        return {name: scores[name] for name in ("f1", "exact_match")}


class _LabelCollator(WindowCollator):
    """Stacks start, end and length as `labels`. The trainer counts labels, and the loss masks padding by length."""

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        batch = super().__call__(rows)
        starts, ends = batch.pop("start_positions"), batch.pop("end_positions")
        lengths = torch.where(starts < 0, starts, batch["attention_mask"].sum(1))
        return batch | {"labels": torch.stack([starts, ends, lengths], dim=1)}


def _loss(outputs: Any, labels: Tensor, num_items_in_batch: Tensor | None = None) -> Tensor:
    padding = torch.arange(outputs.start_logits.size(1), device=labels.device) >= labels[:, 2:].abs()
    starts, ends = (logits.float().masked_fill(padding, -1e4) for logits in (outputs.start_logits, outputs.end_logits))
    return span_loss(starts, ends, labels[:, :2], None if num_items_in_batch is None else num_items_in_batch * 2 / 3)


def _references(dataset: Dataset) -> list[list[str]]:
    return [answers["text"] for answers in iter_column(dataset, "answers")]


def _warning_of_cuts(findings: Iterable[Findings]) -> Iterator[Findings]:
    """Pass the findings on, and then warn if any question was truncated."""
    count = 0
    for each in findings:
        count += each.is_truncated
        yield each
    if count:
        logger.warning("%d questions were cut at --max_question_len, or at half a window.", count)


def _guesses(findings: Iterable[Findings]) -> list[tuple[str, float]]:
    """Return each question's best span, and the margin by which giving no answer scores higher."""
    return [(each.answers(Settings())[0].answer, each.doubt) for each in findings]


def _decided(guesses: Sequence[tuple[str, float]], settings: Settings) -> list[str]:
    limit = settings.null_threshold if settings.handle_impossible_answer else np.inf
    return ["" if doubt > limit else text for text, doubt in guesses]


def _threshold(guesses: Sequence[tuple[str, float]], references: Sequence[Sequence[str]]) -> float:
    spoken, silent = (
        score_answers([text * speaks for text, _ in guesses], references, version_2=True)[:, 1] for speaks in (1, 0)
    )
    return best_threshold([doubt for _, doubt in guesses], spoken - silent)


def _scores(answers: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Data that has a question without an answer is scored as SQuAD 2.0, and any other as 1.1.

    The official F1 counts the words between spaces, so answers in a script that has none also get `character_f1`.
    """
    has_answer = np.array(list(map(bool, references)))
    scores, result = score_answers(answers, references, version_2=not has_answer.all()), dict[str, float]()
    for prefix, chosen in groups_of(has_answer):
        if not (prefix and has_answer.all()):
            exact, f1 = scores[chosen].mean(0).tolist()
            result |= {f"{prefix}f1": f1, f"{prefix}exact_match": exact}
    if are_many(sum(any(map(is_unspaced, texts)) for texts in references), int(has_answer.sum())):
        result["character_f1"] = 100 * float(np.mean(list(map(character_f1, answers, references))))
    return result


def window_questions(
    dataset: Dataset, tokenizer: PreTrainedTokenizerBase, max_seq_len: int | None = None, doc_stride: int | None = None
) -> Dataset:
    """Cut questions and their passages into the rows that `WindowCollator` takes, for a stock `Trainer`.

    Args:
        dataset: Questions in SQuAD's layout.
        tokenizer: The model's tokenizer.
        max_seq_len: The tokens in one window. By default the tokenizer's window, and at most 384.
        doc_stride: The tokens that neighbouring windows share. By default half a window, and at most 128.

    Returns:
        A row for each window, with its `input_ids`, `start_positions`, `end_positions` and `length`. A window that
            lacks the answer is labelled as having none.
    """
    questions = QuestionReader(QuestionData()).load_split("train", dataset)
    return labelled_windows(questions, Settings(max_seq_len=max_seq_len, doc_stride=doc_stride).windowing(tokenizer))
