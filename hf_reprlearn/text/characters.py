"""Character ids in ELMo's scheme (Peters et al. 2018): UTF-8 bytes, so that no character is ever unknown.

A word is a row of fixed width: a begin mark, its bytes, an end mark, then filler. Every id is one more than its byte or
mark, which leaves a row of zeros for a position that holds no word.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

NUM_CHAR_IDS = 262
BEGIN_OF_SENTENCE, END_OF_SENTENCE, BEGIN_OF_WORD, END_OF_WORD, FILLER = range(257, 262)
WORD_WIDTH = 50


def character_ids(words: Sequence[str], width: int = WORD_WIDTH) -> NDArray[np.int64]:
    """Return the ids of each word, `(words, width)`. Bytes past `width - 2` are left out."""
    spellings = [word.encode()[: width - 2] for word in words]
    lengths = np.array([len(spelling) for spelling in spellings], dtype=np.int64)
    ids = np.full((len(words), width), FILLER, dtype=np.int64)
    ids[:, 0] = BEGIN_OF_WORD
    ids[:, 1:][np.arange(width - 1) < lengths[:, None]] = np.frombuffer(b"".join(spellings), np.uint8) + np.int64(1)
    ids[np.arange(len(words)), lengths + 1] = END_OF_WORD
    return ids


def sentence_marks(width: int = WORD_WIDTH) -> NDArray[np.int64]:
    """Return the ids of ELMo's <S> and </S>, `(2, width)`. Each is a word of one character, which is no byte."""
    ids = character_ids(["<", ">"], width)
    ids[:, 1] = BEGIN_OF_SENTENCE, END_OF_SENTENCE
    return ids
