"""Finding the answers to any number of questions, in passages of any length, with our models or a stock one."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.question_answering import SAVED_AS
from hf_reprlearn.ops.spans import ranked_spans
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.tasks.question_answering.edges import token_edges
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.passages import Window, Windowing, pad_windows, with_tokens

_WINDOWS_AT_ONCE = 512
_CPU_BATCH_TOKENS = 1536  # more gains nothing there, and BERT-base's activations would get fresh pages in every layer
_USUAL_WINDOW, _USUAL_OVERLAP = 384, 128


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How passages are read. The names and defaults are those of the pipeline in transformers 4.

    With `handle_impossible_answer`, no answer is given if its log-probability is more than `null_threshold` above the
    best answer's.
    """

    max_seq_len: int | None = option("The tokens in one window.")
    doc_stride: int | None = option("The tokens that neighbouring windows share.")
    max_question_len: int = option("A question is cut after so many tokens, and its result says so.", 64)
    max_answer_len: int = option("The most tokens in an answer.", 15)
    top_k: int = option("Give so many answers, best first.", 1)
    align_to_words: bool = option("Widen an answer to whole words.", True)
    handle_impossible_answer: bool = option("Allow giving no answer.", False)
    null_threshold: float = option("By how much the log-probability of no answer must lead.", 0.0)

    def __post_init__(self) -> None:
        require_at_least(self, doc_stride=0, max_question_len=1, max_answer_len=1, top_k=1)

    def updated(self, *changes: Mapping[str, Any]) -> Self:
        """Apply each of `changes` in turn, skipping None. A `null_threshold` implies `handle_impossible_answer`."""
        given = {key: value for each in changes for key, value in each.items() if value is not None}
        implied: dict[str, Any] = {"handle_impossible_answer": True} if "null_threshold" in given else {}
        return dataclasses.replace(self, **implied | given)

    def windowing(self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig | None = None) -> Windowing:
        """Return how passages are cut. A window has at most 384 tokens, unless a recipe trained the model."""
        usual = tokenizer.model_max_length if hasattr(config, SAVED_AS) else _USUAL_WINDOW
        length = min(tokenizer.model_max_length, usual) if self.max_seq_len is None else self.max_seq_len
        overlap = min(length // 2, _USUAL_OVERLAP) if self.doc_stride is None else self.doc_stride
        passage_first = tokenizer.padding_side == "left" and not isinstance(config, ReprlearnConfig | None)  # XLNet
        return Windowing(tokenizer, length, overlap, self.max_question_len, passage_first)


def saved_settings(config: PreTrainedConfig) -> dict[str, Any]:
    """Return the `Settings` that training recorded in a config, if any."""
    return getattr(config, SAVED_AS, None) or {}


class Answer(NamedTuple):
    """An answer's probability, its character offsets in the passage, and its text."""

    score: float
    start: int
    end: int
    answer: str


@dataclass
class Findings:
    """The candidate answers that have been found in the windows of one question so far.

    A span scores the product of its start's and its end's probability in its window, against the other tokens of the
    passage there and against no answer. The score of no answer is its lowest over the windows.

    Attributes:
        passage: Its text.
        edges: The `token_edges` of the passage.
        is_truncated: Whether the model read only the start of the question.
    """

    passage: str
    edges: NDArray[np.int64]
    is_truncated: bool = False
    spans: dict[tuple[int, int], float] = field(default_factory=dict)
    log_null: float = 0.0

    def add(self, window: Window, log_null: float, spans: Iterable[tuple[float, int, int]], count: int) -> None:
        """Add one window's log-probability of no answer, and its best `count` answers.

        `spans` gives (score, first token, last token), best first. Many of them may be widened to the same answer.
        """
        self.log_null, shift = min(self.log_null, log_null), window.first - window.at
        places = set()
        for score, first, last in spans:
            place = int(self.edges[first + shift, 0]), int(self.edges[last + shift, 1])
            if place[0] < place[1]:
                self.spans[place] = max(score, self.spans.get(place, -math.inf))
                places.add(place)
                if len(places) == count:
                    break

    @property
    def doubt(self) -> float:
        """How far the log-probability of no answer is above the best answer's."""
        return self.log_null - max(self.spans.values(), default=-1e4)

    def answers(self, settings: Settings) -> list[Answer]:
        """Return the best `top_k`. The empty answer competes if it is allowed, and is given for an empty passage."""
        if not (ranked := [(score, score, place) for place, score in self.spans.items()]):
            return [Answer(0.0, 0, 0, "")]
        if settings.handle_impossible_answer:
            ranked.append((self.log_null - settings.null_threshold, self.log_null, (0, 0)))
        best = sorted(ranked, key=lambda entry: -entry[0])[: settings.top_k]
        return [Answer(math.exp(score), *place, self.passage[slice(*place)]) for _, score, place in best]


Job = tuple[Findings, Window]


def jobs_of(questions: Iterable[Mapping[str, Any]], windowing: Windowing, to_words: bool) -> Iterator[Job]:
    """Stream every window, each with the findings of its question."""
    for _, question, passage in with_tokens(questions, windowing):
        findings = Findings(passage.text, token_edges(passage, to_words), windowing.truncates(question))
        yield from ((findings, window) for window in windowing.windows(question, passage))


def take_in(jobs: Sequence[Job], start_logits: Tensor, end_logits: Tensor, settings: Settings) -> None:
    """Add the best spans under `(windows, length)` logits to the `Findings` of each window's question."""
    at, size, no_answer = torch.tensor([[w.at, w.size, w.no_answer] for _, w in jobs]).T[..., None]
    places = torch.arange(start_logits.size(1))
    inside = (places >= at) & (places < at + size)
    logits = (
        torch.stack([start_logits, end_logits]).float().cpu().masked_fill(~inside & (places != no_answer), -math.inf)
    )
    log_probabilities = logits.log_softmax(2)
    refuse_nan(log_probabilities)
    log_nulls = log_probabilities.sum(0).gather(1, no_answer).squeeze(1).tolist()
    starts, ends = log_probabilities.masked_fill(~inside, -math.inf)
    spans = ranked_spans(starts, ends, settings.max_answer_len, 2 * settings.top_k + 10)
    for (findings, window), log_null, found in zip(jobs, log_nulls, spans, strict=True):
        findings.add(window, log_null, found, settings.top_k)


def read(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    questions: Iterable[Mapping[str, Any]],
    settings: Settings,
) -> Iterator[Findings]:
    """Stream each question's findings in order. Windows of similar length share a batch, whatever their question."""
    waiting = jobs_of(questions, settings.windowing(tokenizer, model.config), settings.align_to_words)
    unfinished = None
    slots = _CPU_BATCH_TOKENS if model.device.type == "cpu" else BATCH_TOKENS
    while jobs := list(islice(waiting, _WINDOWS_AT_ONCE)):
        with evaluating(model):
            for batch in batches_by_length([len(window.row["input_ids"]) for _, window in jobs], slots):
                inputs = pad_windows(tokenizer, [jobs[index][1].row for index in batch])
                output = model(**{name: values.to(model.device) for name, values in inputs.items()})
                take_in([jobs[index] for index in batch], output.start_logits, output.end_logits, settings)
        for findings, _ in jobs:
            if unfinished is not None and findings is not unfinished:
                yield unfinished
            unfinished = findings
    if unfinished is not None:
        yield unfinished
