"""The fast way from texts to the vectors of a static model: no padding, no offsets, and no tensor for each token."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import models, normalizers, pre_tokenizers

from hf_reprlearn.ops import token_sums
from hf_reprlearn.ops.recurrence.network import aligned
from hf_reprlearn.ops.team import run_in_team
from hf_reprlearn.ops.token_sums import Bytes, Floats, Integers, WordPieces
from hf_reprlearn.runtime.texts import check_text, in_buffers
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.words import SPACE_PATTERN
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts

Leftovers = list[tuple[int, str]]
"""Rows, each with the words of its text that have to go through the tokenizer."""

_TEXTS_IN_A_JOB = 512


class StaticSums:
    """Maps texts to the sums of their tokens' rows in a copy of `table`, `(tokens, size)`, at length 1.

    Under BERT's kind of tokenizer a kernel reads the ASCII words itself, on torch's threads. All other words go through
    the tokenizer, each distinct one once, while the other threads begin to add.
    """

    def __init__(self, table: Floats, tokenizer: WordTokenizer) -> None:
        self.table, self.tokenizer = aligned(*table.shape), tokenizer
        self.table[:] = table  # whose rows are read much faster from here than from a mapped file
        self.pieces = _word_pieces(tokenizer, table) if _reads_as_bert(tokenizer) else None

    def __call__(self, texts: Sequence[str]) -> Floats:
        sums = aligned(len(texts), self.table.shape[1])
        jobs: list[Callable[[], Any]]
        if self.pieces is None:
            sums.fill(0)
            jobs, left = [], list(enumerate(map(check_text, texts)))
        else:
            firsts = range(0, len(texts), _TEXTS_IN_A_JOB)
            found = run_in_team([partial(self._find_pieces, sums, texts, first) for first in firsts])
            jobs, left = [job for job, _ in found], [each for _, own in found for each in own]
        jobs.insert(0, partial(self._tokenize, left))
        for rows, ids, edges in run_in_team(jobs)[0]:
            own = sums[rows]
            token_sums.sum_rows(own, self.table, ids, edges, True, np.ones(len(rows), bool))
            sums[rows] = own
        return sums

    def _find_pieces(self, sums: Floats, texts: Sequence[str], first: int) -> tuple[Callable[[], Any], Leftovers]:
        """Tokenize one job's texts in the kernel. Return the job that sums those tokens, and the other words."""
        own = slice(first, first + _TEXTS_IN_A_JOB)
        try:
            data, edges = _joined(texts[own])
        except (TypeError, UnicodeEncodeError):
            data, edges = _joined(list(map(check_text, texts[own])))  # which names the fault
        ids, id_edges, is_finished = token_sums.find_pieces(self.pieces, data, edges)
        left = ((at, data[edges[at] : edges[at + 1]].tobytes()) for at in np.flatnonzero(~is_finished).tolist())
        job = partial(token_sums.sum_rows, sums[own], self.table, ids, id_edges, False, is_finished)
        return job, [(first + at, b" ".join(words.split()).decode()) for at, words in left]

    def _tokenize(self, left: Leftovers) -> list[tuple[list[int], Integers, Integers]]:
        """Return blocks of rows, each with its tokens and the edges between them."""
        blocks = []
        for some in in_buffers(left, lambda each: len(each[1])):
            encoded = EncodedTexts(self.tokenizer, [{"text": text} for _, text in some], truncate=False)
            blocks.append(([row for row, _ in some], encoded.columns["input_ids"], encoded.starts))
        return blocks


def _joined(texts: Sequence[str]) -> tuple[Bytes, Integers]:
    """Return the UTF-8 bytes of all the texts, and the edges between them."""
    data = np.frombuffer(bytearray("\0".join([*texts, ""]), "utf-8"), np.uint8)
    ends: NDArray[Any] = (data == 0).nonzero()[0]
    if len(ends) > len(texts):  # a text has that byte too
        ends = np.cumsum([len(text.encode()) + 1 for text in texts]) - 1
    data[ends] = ord(" ")
    return data, np.concatenate([[0], ends + 1])


def _reads_as_bert(tokenizer: WordTokenizer) -> bool:
    backend = tokenizer.backend_tokenizer
    return (
        isinstance(backend.model, models.WordPiece)
        and isinstance(backend.normalizer, normalizers.BertNormalizer)
        and isinstance(backend.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and tokenizer.splitting[:2] == Splitting(SPACE_PATTERN)[:2]
        and not tokenizer.init_kwargs.get("case_fallback")
    )


def _word_pieces(tokenizer: WordTokenizer, table: Floats) -> WordPieces:
    """Build the kernel's table. A byte that may begin an added token, such as [MASK], is left to the tokenizer."""
    backend = tokenizer.backend_tokenizer
    model, vocabulary = backend.model, backend.get_vocab(with_added_tokens=False)
    added = [token.content for token in backend.get_added_tokens_decoder().values()]
    openings = {tokenizer.normalize(token).strip()[:1].lower() for token in added}
    kinds, normal = np.full(256, token_sums.FOREIGN, np.uint8), np.arange(256, dtype=np.uint8)
    kinds[list(b" \t\n\r")] = token_sums.SPACE
    for character in string.ascii_letters + string.digits + string.punctuation:
        if character.lower() not in openings:
            kinds[ord(character)] = token_sums.LETTER if character.isalnum() else token_sums.PUNCTUATION
            normal[ord(character)] = ord(tokenizer.normalize(character))

    slots = 1 << (3 * len(vocabulary)).bit_length()
    special_ids = np.array(tokenizer.encodings([[]], is_split=True, truncate=False)[0].ids, np.int64)
    special_ids = special_ids[table[special_ids].any(axis=1)]  # their rows are zeros, until a model is tuned
    unknown_id, longest = vocabulary[model.unk_token], model.max_input_chars_per_word
    hashes, ids = np.zeros(slots, np.uint64), np.zeros(slots, np.int32)
    pieces = WordPieces(kinds, normal, hashes, ids, unknown_id, longest, special_ids)
    for is_first, prefix in ((True, ""), (False, model.continuing_subword_prefix)):
        tokens = [token for token in vocabulary if token.isascii() and token.startswith(prefix)]
        spelt = [token.removeprefix(prefix) for token in tokens]
        data, edges = np.frombuffer(bytearray("".join(spelt), "ascii"), np.uint8), np.cumsum([0, *map(len, spelt)])
        token_sums.insert_pieces(
            pieces, data, edges, np.array([vocabulary[each] for each in tokens], np.int64), is_first
        )
    return pieces
