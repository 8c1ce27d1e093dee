"""How the fields of a document become one run of tokens: "topic: sport<|endoffield|>headline: ...".

Zellers et al. 2019 add a start and an end token for each field. Here a field starts with its name, which a pretrained
model can already read, and one new token ends every field. A field can begin only after that token, and text that
spells it is encoded as ordinary text, so no text can pass for another field.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from tokenizers import AddedToken
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.batches import encoded_rows, padded, source_inputs
from hf_reprlearn.tasks.text_runner import TEXT_SETTINGS

END_OF_FIELD = "<|endoffield|>"


class Piece(NamedTuple):
    """A field, or a part of a long one.

    Attributes:
        field: Its place in the standard order.
        ids: Its tokens.
        begins: Whether they are the field's first.
        ends: Whether they are its last. If not, the end token only separates, and is not predicted.
    """

    field: int
    ids: list[int]
    begins: bool
    ends: bool


class Tokens(NamedTuple):
    """A run of `ids`, and for each its `label`: the id itself if it is to be predicted, or else -100."""

    ids: list[int]
    labels: list[int]


def saved_settings(config: PreTrainedConfig) -> dict[str, Any]:
    """Return the `fields`, the `block_size` and the `truncation` with which a model was trained, if it was.

    Fields that were read from columns of other names have those in `columns`.
    """
    settings = getattr(config, TEXT_SETTINGS, None) or {}
    return settings if "fields" in settings else {}


def add_end_token(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
    """Add `END_OF_FIELD`, unless it is there. Its vector starts midway between a line break and the end of a text."""
    if tokenizer.eos_token_id is None:
        raise UserError("The tokenizer has no end token, which a language model needs. Name another model.")
    if END_OF_FIELD in tokenizer.get_added_vocab():
        return
    alike = [*tokenizer("\n", add_special_tokens=False)["input_ids"][-1:], tokenizer.eos_token_id]
    tokenizer.add_tokens(AddedToken(END_OF_FIELD, special=True), special_tokens=True)
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    with torch.no_grad():
        for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
            for weights in layer.parameters():
                weights[tokenizer.convert_tokens_to_ids(END_OF_FIELD)] = weights[alike].mean(0)


def fair_shares(lengths: Sequence[int], room: int) -> list[int]:
    """Cut the longest of these lengths first, until they add up to at most `room`."""
    shares = list(lengths)
    for done, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], room // (len(lengths) - done))
        room -= shares[index]
    return shares


class Layout:
    """Encodes documents, and arranges their fields.

    Args:
        tokenizer: One that has `END_OF_FIELD`.
        names: The fields in their standard order, the body last.
        block_size: The most tokens in a run.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, names: Sequence[str], block_size: int) -> None:
        self.tokenizer, self.names, self.block_size = tokenizer, list(names), block_size
        self.end_id = tokenizer.convert_tokens_to_ids(END_OF_FIELD)
        self.opening = [] if tokenizer.bos_token_id in (None, tokenizer.eos_token_id) else [tokenizer.bos_token_id]
        self.starts = self.ids_of([f"{name}:" for name in names])
        self.restarts = self.ids_of([f"{name}..." for name in names])  # before a later part of a long field
        self.overheads = [max(map(len, each)) + 1 for each in zip(self.starts, self.restarts, strict=True)]
        if block_size < (least := len(self.opening) + sum(self.overheads) + len(names)):
            raise UserError(
                f"{len(names)} fields with these names need {least} tokens or more, and there is room for "
                f"{max(block_size, 0)}. Raise --block_size, or in writing lower --max_new_tokens."
            )

    def ids_of(self, texts: Sequence[str]) -> list[list[int]]:
        """Encode texts without any special token."""
        return [ids for _, ids, _ in encoded_rows(({"text": text} for text in texts), self.tokenizer)]

    def encode(self, documents: Sequence[Sequence[str]]) -> list[list[list[int]]]:
        """Return the ids of each field of each document. A missing field is empty, as a text and as ids."""
        ids = iter(self.ids_of([text and f" {text}" for fields in documents for text in fields]))
        return [list(islice(ids, len(self.names))) for _ in documents]

    def decode(self, ids: Sequence[int]) -> str:
        """Return a field's text, without a last character of which only some bytes are there."""
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False).rstrip("\ufffd").strip()

    def first_block(self, fields: Sequence[list[int]]) -> list[Piece]:
        """Return as much of the beginning of each field as fits one block. Only the longest fields are cut."""
        shares = fair_shares(list(map(len, fields)), self.block_size - len(self.opening) - sum(self.overheads))
        return [Piece(at, ids[: shares[at]], True, shares[at] == len(ids)) for at, ids in enumerate(fields) if ids]

    def later_blocks(self, fields: Sequence[list[int]]) -> Iterator[list[Piece]]:
        """Yield a block for each later part of a field that `first_block` cuts.

        Each is a copy of the first block, in which that part replaces the beginning of the field.
        """
        first = self.first_block(fields)
        for cut in first:
            ids, size = fields[cut.field], len(cut.ids)
            for start in range(size, len(ids), size):
                part = Piece(cut.field, ids[start : start + size], False, start + size >= len(ids))
                yield [part if each is cut else each for each in first]

    def join(self, given: Sequence[Piece], predicted: Sequence[Piece]) -> Tokens:
        """Return the tokens of the `given` pieces and then of the `predicted` ones. No name is predicted."""
        ids, labels = list(self.opening), [IGNORE_INDEX] * len(self.opening)
        for at, piece in enumerate([*given, *predicted]):
            name = (self.starts if piece.begins else self.restarts)[piece.field]
            ids += [*name, *piece.ids, self.end_id]
            if at >= len(given):
                labels += [*[IGNORE_INDEX] * len(name), *piece.ids, *[self.end_id] * piece.ends]
            labels += [IGNORE_INDEX] * (len(ids) - len(labels))
        return Tokens(ids, labels)

    def batch(self, runs: Sequence[Tokens]) -> dict[str, torch.Tensor]:
        """Return `(batch, length)` inputs, padded on the right, and as `labels` the token after each."""
        labels = padded([run.labels[1:] for run in runs], IGNORE_INDEX)
        return source_inputs([run.ids[:-1] for run in runs], self.tokenizer.pad_token_id) | {"labels": labels}
