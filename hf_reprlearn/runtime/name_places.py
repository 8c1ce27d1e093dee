"""From the characters that a name list has matched to words, which are cut, and sentences, which are joined, to fit."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from hf_reprlearn.runtime.spans import Integers
from hf_reprlearn.text.name_index import edges_of
from hf_reprlearn.text.name_list import Matches, NameList
from hf_reprlearn.text.split_texts import SplitTexts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.word_types import TypedSentences


def place_names(names: NameList, split: SplitTexts, splitting: Splitting | None) -> tuple[SplitTexts, Matches]:
    """Find the listed names, without overlaps, and return the texts with the first word and the stop of each name.

    Sentences that a name crosses become one. A name does not cross a line break at which a sentence ends.

    Args:
        names: The list.
        split: The texts.
        splitting: The rules for the parts of a word in which a name starts or ends. With None words are never cut, and
            such a name is not found.
    """
    found = names.find(split.texts)
    if not len(found.starts):
        return split, found
    text, offsets = "\n".join(split.texts), _through_all(split)
    firsts, stops = _words_of(found, offsets)
    found, firsts, stops = found.only(firsts < stops), firsts[firsts < stops], stops[firsts < stops]
    is_whole = (offsets[firsts, 0] >= found.starts) & (offsets[stops - 1, 1] <= found.ends)
    is_kept = is_whole | (splitting is not None)
    openings = split.sentences.lengths.cumsum()  # the first word of each next sentence
    crossed = openings.searchsorted(firsts, "right"), openings.searchsorted(stops)
    for at in (crossed[0] < crossed[1]).nonzero()[0].tolist():
        gaps = (text[offsets[word - 1, 1] : offsets[word, 0]] for word in openings[crossed[0][at] : crossed[1][at]])
        is_kept[at] &= all(len(f"-{gap}-".splitlines()) == 1 for gap in gaps)
    found = found.only(is_kept).without_overlaps()
    if splitting is not None and not is_whole.all():
        split = _with_cuts(split, text, offsets, np.union1d(found.starts, found.ends), splitting)
        offsets = _through_all(split)
    firsts, stops = _words_of(found, offsets)
    found = Matches(firsts, stops, found.types).only(firsts < stops)
    return _with_joins(split, found), found


def as_texts(sentences: TypedSentences) -> SplitTexts:
    """Make a text of each sentence, with spaces between its words."""
    types, indices, lengths = sentences
    sizes = np.fromiter(map(len, types), np.int64, len(types))[indices]
    before = np.concatenate([[0], (sizes + 1).cumsum()])
    starts = before[:-1] - before[lengths.cumsum() - lengths].repeat(lengths)
    texts = list(map(" ".join, sentences.lists()))
    return SplitTexts(texts, np.ones_like(lengths), sentences, np.column_stack([starts, starts + sizes]))


def _through_all(split: SplitTexts) -> Integers:
    """Return the words' offsets as `NameList.find` counts."""
    return split.offsets + edges_of(split.texts)[:-1].repeat(split.counts).repeat(split.sentences.lengths)[:, None]


def _words_of(found: Matches, offsets: Integers) -> tuple[Integers, Integers]:
    return offsets[:, 1].searchsorted(found.starts, "right"), offsets[:, 0].searchsorted(found.ends)


def _with_cuts(split: SplitTexts, text: str, offsets: Integers, edges: Integers, splitting: Splitting) -> SplitTexts:
    """Cut the words that have one of these `edges` inside them."""
    holders = offsets[:, 0].searchsorted(edges) - 1
    is_inside = (holders >= 0) & (edges < offsets[holders, 1])
    cuts: dict[int, list[int]] = defaultdict(list)
    for word, edge in zip(holders[is_inside].tolist(), edges[is_inside].tolist(), strict=True):
        cuts[word].append(edge)
    if not cuts:
        return split
    types, indices, lengths = split.sentences
    types, known = list(types), {word: at for at, word in enumerate(types) if type(word) is str}
    sizes, rows = np.ones(len(indices), np.int64), list[tuple[int, int, int]]()
    for word, own in cuts.items():
        (first, last), before = offsets[word].tolist(), len(rows)
        shift = int(split.offsets[word, 0]) - first
        for start, end in pairwise([first, *own, last]):
            for part, (a, b) in zip(*splitting.words(text[start:end]), strict=True):
                if known.setdefault(part, len(types)) == len(types):
                    types.append(part)
                rows.append((known[part], shift + start + a, shift + start + b))
        sizes[word] = len(rows) - before
    is_cut = np.zeros(len(indices), bool)
    is_cut[list(cuts)] = True
    table = np.column_stack([indices, split.offsets]).repeat(sizes, axis=0)
    table[is_cut.repeat(sizes)] = np.array(rows, np.int64).reshape(-1, 3)
    sentences = TypedSentences(types, table[:, 0].copy(), np.add.reduceat(sizes, lengths.cumsum() - lengths))
    return split._replace(sentences=sentences, offsets=table[:, 1:])


def _with_joins(split: SplitTexts, found: Matches) -> SplitTexts:
    """Join each sentence that opens inside a name to the one before."""
    lengths = split.sentences.lengths
    openings = lengths.cumsum() - lengths
    is_joined = found.starts.searchsorted(openings) > found.ends.searchsorted(openings, "right")
    if not is_joined.any():
        return split
    owners = np.arange(len(split.texts)).repeat(split.counts)
    sentences = split.sentences._replace(lengths=np.add.reduceat(lengths, (~is_joined).nonzero()[0]))
    return split._replace(counts=np.bincount(owners[~is_joined], minlength=len(split.texts)), sentences=sentences)
