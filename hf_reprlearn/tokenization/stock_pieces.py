"""Text without spaces as a stock tagger was trained on it: in its tokenizer's own pieces, and not in characters.

XLM-R reads "王明在北京工作。" as "▁王 明 在北京 工作 。". Each of those pieces is then a word, with one tag.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Self

from hf_reprlearn.text.cuts import UNSPACED_SCRIPTS, WordCuts
from hf_reprlearn.text.splitting import SplitText
from hf_reprlearn.text.typography import UNSPACED_CHARACTER, Offsets
from hf_reprlearn.text.words import Words
from hf_reprlearn.tokenization.word_rules import WordRules

BY_CHARACTER = WordCuts(scripts=UNSPACED_SCRIPTS)
"""The cuts that a text needs before `in_pieces` joins its characters."""

_LONGEST_RUN = 200  # in words; the cost of a run grows with its square


class Piece(str):
    """A word whose token `ids` are known. They depend on its neighbours, so it cannot be encoded alone."""

    ids: tuple[int, ...]

    def having(self, ids: list[int]) -> Self:
        self.ids = tuple(ids)
        return self


def in_pieces(split: SplitText, tokenizer: WordRules) -> SplitText:
    """Replace the words of each run that has a script without spaces by the tokenizer's pieces of that run."""
    if not UNSPACED_CHARACTER.search(split.text):
        return split
    sentences = []
    for sentence in split.sentences:
        found = [each for run in _runs(split.text, sentence.offsets) for each in _pieces(split.text, run, tokenizer)]
        sentences.append(Words([word for word, _ in found], [offsets for _, offsets in found]))
    return SplitText(split.text, sentences)


def _runs(text: str, offsets: list[Offsets]) -> Iterator[list[Offsets]]:
    """Group the words between which there is no white space."""
    run = offsets[:1]
    for before, word in pairwise(offsets):
        if len(run) == _LONGEST_RUN or any(map(str.isspace, text[before[1] : word[0]])):
            yield run
            run = []
        run.append(word)
    yield run


def _pieces(text: str, run: list[Offsets], tokenizer: WordRules) -> Iterator[tuple[str, Offsets]]:
    """A piece ends after a word if the run up to there has the first tokens of the whole run.

    Offsets would say so too, but tokenizers 1, which an export may meet, gives none.
    """
    words = [text[start:end] for start, end in run]
    if not UNSPACED_CHARACTER.search("".join(words)):
        yield from zip(words, run, strict=True)
        return
    beginnings = [[each] for each in tokenizer.visible(list(accumulate(words)))]
    found = [
        [token for token, word in zip(each.ids, each.word_ids, strict=True) if word is not None]
        for each in tokenizer.encodings(beginnings, is_split=True, truncate=False)
    ]
    whole, ends = found[-1], [(0, -1)]  # each piece's end, as a count of tokens and its last word
    for at, ids in enumerate(found):
        if ids == whole[: len(ids)]:
            while len(ends) > 1 and ends[-1][0] >= len(ids):  # unknown characters share one token
                ends.pop()
            ends.append((len(ids), at))
    for (first_token, before), (end_token, last) in pairwise(ends):
        start, end = run[before + 1][0], run[last][1]
        yield Piece(text[start:end]).having(whole[first_token:end_token]), (start, end)
