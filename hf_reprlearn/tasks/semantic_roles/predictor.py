"""Finding a sentence's predicates and their arguments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel

from hf_reprlearn.tasks.batches import encode_words
from hf_reprlearn.tasks.semantic_roles.collator import sentence_pieces
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.text.schemes import Span, spans_from_tags
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization import WordTokenizer

_TOKENS_AT_ONCE = 512  # each predicate then has a copy of its sentence


class Frame(NamedTuple):
    """A predicate's word index, the probability that the word is a predicate, and its arguments."""

    predicate: int
    score: float
    arguments: list[Span]


def find_frames(
    model: PreTrainedModel, tokenizer: WordTokenizer, rows: Sequence[Mapping[str, Any]]
) -> list[list[Frame]]:
    """Return the frames of each row of `tokens`: for its `predicates` if it has any, or else for those predicted."""
    pieces, labels = list(pieces_of(rows, tokenizer)), model.config.labels
    frames: list[list[Frame]] = [[] for _ in rows]
    with evaluating(model):
        for places in batches_by_length([piece["length"] for piece in pieces], _TOKENS_AT_ONCE):
            some = [pieces[at] for at in places]
            batch, starts = encode_words(tokenizer, [piece["tokens"] for piece in some])
            if "predicates" in rows[0]:
                flags = [at in piece["predicates"] for piece in some for at in range(len(piece["tokens"]))]
                batch["is_predicate"] = starts.masked_scatter(starts, torch.tensor(flags))
            output = model(**{name: values.to(model.device) for name, values in batch.items()})
            chances = output.logits.float().softmax(2)[..., 1].cpu()
            for (row, word), tags in zip(output.predicates.tolist(), output.tags.cpu(), strict=True):
                first, spans = some[row]["start"], spans_from_tags([labels[tag] for tag in tags[starts[row]].tolist()])
                arguments = [Span(first + start, first + end, role) for start, end, role in spans]
                frames[some[row]["row"]].append(Frame(first + word, chances[row, starts[row]][word].item(), arguments))
    return [sorted(own) for own in frames]


def pieces_of(rows: Sequence[Mapping[str, Any]], tokenizer: WordTokenizer) -> Iterator[dict[str, Any]]:
    """Cut each sentence into pieces that fit the model's window. A piece has the index of its `row`."""
    for number, sizes in enumerate(tokenizer.count_tokens([row["tokens"] for row in rows])):
        yield from (each | {"row": number} for each in sentence_pieces(rows[number], sizes, tokenizer.word_capacity))
