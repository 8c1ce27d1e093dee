"""Batches of trees for a recursive network. `ops.brackets` explains their depths and slots."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hf_reprlearn.formats.brackets import TREE
from hf_reprlearn.nn.classification import SINGLE_LABEL
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.classification.collator import ClassificationCollator
from hf_reprlearn.text.phrase_trees import Phrase, PhraseTree, class_finder, parse_tree

Offsets = Sequence[tuple[int, int]]


class TokenTree(NamedTuple):
    """A tree over the tokens of its text.

    Attributes:
        input_ids: The tokens.
        offsets: The characters of each. A special token has none.
        phrases: Those of the tree below its root, counted in tokens.
    """

    input_ids: list[int]
    offsets: Offsets
    phrases: list[Phrase]


def token_trees(tokenizer: PreTrainedTokenizerBase, trees: Sequence[PhraseTree]) -> list[TokenTree]:
    """Tokenize each tree's text as any raw text is. A leaf of several tokens, such as "and/or", becomes a phrase."""
    encoded = tokenizer([tree.text for tree in trees], return_offsets_mapping=True, verbose=False)
    found = []
    for tree, ids, offsets in zip(trees, encoded["input_ids"], encoded["offset_mapping"], strict=True):
        ends = list(accumulate((end for _, end in offsets), max))
        count = ends.index(ends[-1]) + 1 if ends else 0  # closing special tokens are in no phrase but the root
        labels: dict[tuple[int, int], str | None] = {}
        for start, end, label in tree.in_characters()[1:]:
            span = bisect_right(ends, start, hi=count), bisect_right(ends, end, hi=count)
            if 0 < span[1] - span[0] < len(ids) and labels.get(span) is None:
                labels[span] = label
        found.append(TokenTree(ids, offsets, [Phrase(*span, label) for span, label in labels.items()]))
    return found


def encode_tree(tree: TokenTree, classes: Sequence[str]) -> dict[str, NDArray[np.int64]]:
    """Return a tree's `input_ids`, `tree_depths` and `phrase_classes`. A label that is not among `classes` is none."""
    length, find = len(tree.input_ids), class_finder(classes)
    changes, slots, first_ends = [0] * length, np.full((length, 2), IGNORE_INDEX), dict[int, int]()
    for start, end, label in reversed(tree.phrases):  # each after its first part
        changes[start] += 1
        changes[end - 1] -= 1
        if (place := find(label)) is not None:
            slots[first_ends.get(start, start + 1) - 1, int(end - start > 1)] = place
        first_ends[start] = end
    ids, depths = np.array(tree.input_ids, np.int64), np.cumsum(changes, dtype=np.int64)
    return {"input_ids": ids, "tree_depths": depths, "phrase_classes": slots}


def padded(rows: Sequence[Mapping[str, Any]], pad_token_id: int) -> dict[str, Tensor]:
    """Pad what `encode_tree` returns on the right, to one token or more, and add the `attention_mask`."""
    lengths = np.array([len(row["input_ids"]) for row in rows])
    mask = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    batch = {"attention_mask": mask.astype(np.int64)}
    fillers: dict[str, Any] = {"input_ids": pad_token_id, "tree_depths": 0, "phrase_classes": [IGNORE_INDEX] * 2}
    for name, filler in fillers.items():
        batch[name] = np.full((*mask.shape, *np.shape(filler)), filler, np.int64)
        batch[name][mask] = np.concatenate([np.reshape(row[name], (-1, *np.shape(filler))) for row in rows])
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def tree_of(row: Mapping[str, Any]) -> PhraseTree:
    """Return a row's tree. A row that has none is one flat phrase."""
    return parse_tree(row[TREE]) if row.get(TREE) else PhraseTree([row["text"]], [Phrase(0, 1, None)])


class TreeCollator(ClassificationCollator):
    """Batches bracketed trees for a recursive network. It takes the arguments of `ClassificationCollator`.

    A tree is never cut, however long it is. Rows without trees are batched as `ClassificationCollator` does, and the
    model then brackets them itself. `Trainer` needs `remove_unused_columns=False` for this collator.
    """

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        """Make a batch.

        Args:
            rows: Each has a bracketed `tree`, as `load_corpus(path, "text-classification")` gives it, and may have a
                `label`, which is by default its root's.

        Returns:
            `input_ids`, `attention_mask` and `tree_depths`, each `(batch, length)`, the `labels`, and with one class
                per text `phrase_classes`, `(batch, length, 2)`.
        """
        if "tree_depths" in rows[0]:  # as `encoded` has made them
            return self._batch(rows)
        return self._batch(self.encoded(rows)) if any(row.get(TREE) for row in rows) else super().__call__(rows)

    def encoded(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Parse and tokenize the rows' trees ahead of training. The collator takes the results in place of the rows."""
        trees = list(map(tree_of, rows))
        return [
            encode_tree(tokens, list(self.label_ids)) | {"label": row.get("label", tree.label)}
            for row, tree, tokens in zip(rows, trees, token_trees(self.tokenizer, trees), strict=True)
        ]

    def _batch(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        batch = padded(rows, self.tokenizer.pad_token_id)
        if self.problem_type != SINGLE_LABEL:
            del batch["phrase_classes"]
        return batch | {"labels": self.targets([row["label"] for row in rows])}
