"""A tagger's emissions straight from word types, on the CPU backend. No batch is padded and no tensor is made."""

from functools import partial

import numpy as np

from hf_reprlearn.modeling.cpu_backend import CpuBackend
from hf_reprlearn.ops.recurrence import Floats, Integers, Sequences, Weights
from hf_reprlearn.runtime.windows import _CONTEXT_SHARE
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.text.word_types import TypedSentences, ranges
from hf_reprlearn.tokenization.word_rules import WordRules

_SPELLING_SETTINGS = ("case_fallback", "normalize_typography", "word_width")


def reads_whole_words(tokenizer: WordRules) -> bool:
    """Whether every word is one token, and a text has no others. An added token would be found inside words too."""
    backend = tokenizer.backend_tokenizer
    is_whole = tokenizer.is_word_level and tokenizer.split_special_tokens and not tokenizer.init_kwargs.get("as_stock")
    if not is_whole or backend.num_special_tokens_to_add(False):
        return False
    return all(token.special for token in backend.get_added_tokens_decoder().values())


def word_scores(
    backend: CpuBackend, weights: Weights, tokenizer: WordRules, passages: TypedSentences, batch_tokens: int
) -> Floats | None:
    """Return `(words, tags)`, read in the windows of `runtime.windows`, or None if torch has to compute them."""
    types, indices, lengths = passages
    if weights.spelling and "char_ids" not in tokenizer.model_input_names:
        return None
    kept = None
    if lengths.max(initial=0) > (capacity := tokenizer.word_capacity):
        starts, ends, keep_starts, keep_ends = _windows(lengths, capacity).T
        lengths = ends - starts
        indices = indices[ranges(starts, lengths)]
        kept = ranges(lengths.cumsum() - lengths + keep_starts - starts, keep_ends - keep_starts)
    sequences = Sequences(types, partial(_encode, tokenizer), _vocabulary(tokenizer), indices, lengths)
    try:
        scores = backend.run(weights, sequences, batch_tokens)
    except _SplitWordError:
        return None
    return scores if scores is None or kept is None else scores[kept]


class _SplitWordError(Exception):
    """A word got no token, or several."""


def _windows(lengths: Integers, capacity: int) -> Integers:
    """Return the fields of each `Window`, `(windows, 4)`, with the words numbered through all the passages."""
    cuts = [cut_windows([1] * length, capacity, capacity // _CONTEXT_SHARE) for length in lengths.tolist()]
    firsts = (lengths.cumsum() - lengths).repeat([len(cut) for cut in cuts])
    return np.array([window for cut in cuts for window in cut], np.int64) + firsts[:, None]


def _encode(tokenizer: WordRules, words: list[str]) -> tuple[Integers, Integers]:
    (encoding,) = tokenizer.encodings([tokenizer.visible(words)], is_split=True, truncate=False)
    if encoding.word_ids != list(range(len(words))):
        raise _SplitWordError
    char_ids = tokenizer.spelling_tables(words).get("char_ids")
    return np.array(encoding.ids, np.int64), np.empty((len(words), 0), np.int64) if char_ids is None else char_ids[:-1]


def _vocabulary(tokenizer: WordRules) -> object:
    """Return a value that changes with the ids of a word, as it does when words are added."""
    backend = tokenizer.backend_tokenizer
    normalizer = None if backend.normalizer is None else backend.normalizer.__getstate__()
    settings = [tokenizer.init_kwargs.get(name) for name in _SPELLING_SETTINGS]
    return backend, backend.get_vocab_size(with_added_tokens=False), normalizer, tokenizer.unk_token, settings
