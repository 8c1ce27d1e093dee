"""Turning questions into the windows that a model is trained on."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from datasets import Dataset, Features, List, Value
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.question_answering.answers import NOT_FOUND
from hf_reprlearn.tasks.question_answering.reach import are_many
from hf_reprlearn.tokenization.passages import Tokens, Window, Windowing, pad_windows, with_tokens

logger = logging.getLogger(__name__)

_COLUMNS = {"input_ids": "int32", "token_type_ids": "int8", "spellings": "string"}
_NOTES = {
    "inexact": "have an answer that begins or ends inside a token, and get the tokens that cover it",
    "lost": "have no answer that is in the passage and fits a window, and add nothing to the loss",
    "truncated": "are cut, since they are longer than --max_question_len or than half a window",
}


def labelled_windows(dataset: Dataset, windowing: Windowing) -> Dataset:
    """Return every question's windows in order, with `start_positions`, `end_positions` and `length`.

    The first answer that the passage has is the one learnt. A window without all of it is taught to give no answer.
    """
    counts: Counter[str] = Counter()

    def rows() -> Iterator[dict[str, Any]]:
        for row, question, passage in with_tokens(iter_rows(dataset), windowing):
            windows, span = list(windowing.windows(question, passage)), _span(row["answers"], passage, counts)
            is_lost = bool(row["answers"]["text"]) and not any(_holds(window, span) for window in windows)
            counts["lost"] += is_lost
            counts["truncated"] += windowing.truncates(question)
            for window in windows:
                start = end = IGNORE_INDEX if is_lost else window.no_answer
                if span and _holds(window, span):
                    start, end = (window.at + token - window.first for token in span)
                yield window.row | {
                    "start_positions": start,
                    "end_positions": end,
                    "length": len(window.row["input_ids"]),
                }

    lists = {name: List(Value(_COLUMNS[name])) for name in windowing.columns}
    numbers = dict.fromkeys(["start_positions", "end_positions", "length"], Value("int64"))
    windows = write_dataset(rows(), Features(lists | numbers))
    for name, count in (+counts).items():
        logger.log(
            logging.WARNING if name != "inexact" or are_many(count, len(dataset)) else logging.INFO,
            "%d of %d questions %s.",
            count,
            len(dataset),
            _NOTES[name],
        )
    return windows


def _span(answers: Mapping[str, list[Any]], passage: Tokens, counts: Counter[str]) -> tuple[int, int] | None:
    for text, start in zip(answers["text"], answers["answer_start"], strict=True):
        if start != NOT_FOUND and (span := passage.covering(start, start + len(text))):
            covered = passage.text[passage.offsets[span[0], 0] : passage.offsets[span[1], 1]]
            counts["inexact"] += covered.strip() != text.strip()
            return span
    return None


def _holds(window: Window, span: tuple[int, int] | None) -> bool:
    return span is not None and window.first <= span[0] and span[1] < window.first + window.size


class WindowCollator:
    """Batches the rows of `window_questions` for a question-answering model.

    `Trainer` needs `remove_unused_columns=False` for this collator.

    Args:
        tokenizer: The model's tokenizer.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch, padded on the right.

        Args:
            rows: Rows of `window_questions`.

        Returns:
            The model's inputs, `(batch, length)`, and `start_positions` and `end_positions`, `(batch,)`.
        """
        positions = {name: torch.tensor([row[name] for row in rows]) for name in ("start_positions", "end_positions")}
        return pad_windows(self.tokenizer, rows) | positions
