"""The statistics of a dry run: lengths, unknown words, label counts, duplicates and conflicting labels."""

import hashlib
import json
import logging
from array import array
from collections import Counter
from typing import Any

import numpy as np
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_blocks, iter_column, iter_rows
from hf_reprlearn.text.quoting import shortened
from hf_reprlearn.text.schemes import UNKNOWN_TAG, spans_from_tags

logger = logging.getLogger(__name__)

_TEXT_COLUMNS = (("tokens",), ("text", "text_pair"), ("question", "context"), ("source",))
_LABEL_COLUMNS = (("heads", "relations"), ("tags",), ("label",))  # the values of the last in a group are counted
_MOST_SHOWN = 5
_MOST_CHARACTERS = 200


class Audit:
    """Describes splits in turn, and remembers their examples in order to report overlaps between them.

    Args:
        tokenizer: The model's tokenizer, which gives the window and the vocabulary.
        marks_spans: Whether tags are counted as spans, or word by word.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase | None = None, marks_spans: bool = False) -> None:
        self.tokenizer = tokenizer
        self.marks_spans = marks_spans
        self.first_labels: dict[bytes, bytes] = {}
        self.seen: dict[str, set[bytes]] = {}
        self.conflicts: dict[bytes, str | None] = {}

    def describe(self, name: str, data: Any) -> dict[str, Any]:
        """Return a split's statistics. Numbers and images have only label counts, and running text has none."""
        if not isinstance(data, Dataset):
            labels = getattr(data, "labels", None)
            return {} if labels is None else {"labels": dict(Counter(labels).most_common())}
        if self.tokenizer is None:
            return self._labels(data)
        if not (columns := _text_columns(data)):
            return {}
        return self._lengths(data, columns, self.tokenizer) | self._labels(data) | self.repeats(name, data)

    def conflicting_labels(self) -> dict[str, Any]:
        """The texts that occur with different labels, in one split or in several."""
        return {"texts": len(self.conflicts), "examples": list(filter(None, self.conflicts.values()))}

    def _lengths(self, data: Dataset, columns: list[str], tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        lengths, unknown = array("q"), 0
        for block in iter_blocks(data, columns):
            sides = [block[column] for column in columns]
            for ids in tokenizer(*sides, is_split_into_words=columns == ["tokens"], verbose=False)["input_ids"]:
                lengths.append(len(ids))
                unknown += ids.count(tokenizer.unk_token_id)
        shape = np.percentile(lengths, [0, 50, 95, 100], method="nearest").tolist()
        return {
            "tokens_per_example": dict(zip(("least", "median", "95_percent", "most"), shape, strict=True)),
            "longer_than_window": int((np.asarray(lengths) > tokenizer.model_max_length).sum()),
            "unknown_rate": round(unknown / max(sum(lengths), 1), 4),
        }

    def _labels(self, data: Dataset) -> dict[str, Any]:
        counts, numbers, bare = Counter[str](), array("d"), 0
        if not (columns := _label_columns(data)):
            return {}
        for label in iter_column(data, columns[-1]):
            if isinstance(label, float):
                numbers.append(label)
            elif isinstance(label, list):
                found = [span.type for span in spans_from_tags(label)] if self.marks_spans else label
                counts.update(found)
                bare += not found
            elif label is not None:
                counts[str(label)] += 1
        if numbers:
            return {"labels": {"least": min(numbers), "mean": float(np.mean(numbers)), "most": max(numbers)}}
        return {"labels": dict(counts.most_common())} | ({"without_a_label": bare} if bare else {})

    def repeats(self, name: str, data: Dataset) -> dict[str, Any]:
        """Count a split's duplicates and its overlap with earlier splits. Warn of overlap with the training split."""
        own, shared, columns = set[bytes](), dict.fromkeys(self.seen, 0), _text_columns(data)
        label_columns = _label_columns(data)
        is_per_word = "label" not in label_columns
        for row in iter_rows(data):
            texts = [row[column] if column == "tokens" else row[column].split() for column in columns]
            own.add(key := _digest([texts, row.get("choices")]))
            for other, keys in self.seen.items():
                shared[other] += key in keys
            labels = [row[column] for column in label_columns]
            if not labels or labels[-1] is None or (is_per_word and UNKNOWN_TAG in labels[-1]):
                continue
            meaning = _digest(sorted(labels[0]) if not is_per_word and isinstance(labels[0], list) else labels)
            if self.first_labels.setdefault(key, meaning) != meaning and key not in self.conflicts:
                text = shortened(" | ".join(map(" ".join, texts)), _MOST_CHARACTERS)
                self.conflicts[key] = text if len(self.conflicts) < _MOST_SHOWN else None
        self.seen[name] = own
        if count := shared.get("train"):
            logger.warning("%d of %d %s examples are also in the training data.", count, len(data), name)
        return {"duplicates": len(data) - len(own)} | {f"also_in_{other}": count for other, count in shared.items()}


def _text_columns(data: Dataset) -> list[str]:
    present = ([column for column in columns if column in data.column_names] for columns in _TEXT_COLUMNS)
    return next(filter(None, present), [])


def _label_columns(data: Dataset) -> tuple[str, ...]:
    return next((columns for columns in _LABEL_COLUMNS if set(columns) <= set(data.column_names)), ())


def _digest(value: Any) -> bytes:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=8).digest()
