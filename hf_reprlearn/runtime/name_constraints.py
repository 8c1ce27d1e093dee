"""Making a tagger obey a name list: the tags that contradict it are ruled out before the sentence is decoded.

The best path is then the best of those that agree with the list, and every probability is conditional on the list. A
type that the model lacks is decoded as "O", and is given its own tags afterwards.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.name_files import read_name_list
from hf_reprlearn.runtime.spans import Booleans, Floats, Integers, SpanReader, sentence_breaks
from hf_reprlearn.text.messages import listed
from hf_reprlearn.text.name_list import Matches, NameList
from hf_reprlearn.text.schemes import OUTSIDE, scheme_of, span_tags, split_tag
from hf_reprlearn.text.word_types import numbered, ranges

logger = logging.getLogger(__name__)

_INNER, _FIRST, _LAST, _ONLY = range(4)  # a word's place in a name
_PREFIXES = ("I", "BI", "EI", "SBEI")  # for each place, the first of these that a type has


class _Rule(NamedTuple):
    """`choices` has the tag of each place for each type that the model may choose, and `added` those of a new type."""

    choices: list[list[int]]
    added: list[int] | None = None


class ListedTags:
    """A name list in the labels of one model.

    Attributes:
        labels: The model's, and then those of the types that only the list has.
        span_tags: Each of them as a tag of a scheme such as BIO.
        added: The tag at each place of a name, for the types that only the list has.
    """

    def __init__(self, names: NameList, labels: Sequence[str], tokenizer: Any) -> None:
        if (as_spans := span_tags(labels, bool(tokenizer.init_kwargs.get("as_stock")))) is None:
            raise UserError("A name list is for a tagger of spans, and this model gives word classes. Leave it out.")
        if (tokenizer.init_kwargs.get("attributes") or {}).get("num_columns"):
            raise UserError("A name list is for plain text, and this model reads more columns. Leave it out.")
        self.names, self.labels, self.span_tags = names, list(labels), dict(as_spans)
        self.joins = SpanReader([as_spans[label] for label in labels]).joins  # (tags, tags)
        self.outside = next((at for at, label in enumerate(labels) if as_spans[label] == OUTSIDE), None)
        self.known, self.added = dict[str, list[int]](), dict[str, list[int]]()
        own = _tags_by_type([as_spans[label] for label in labels])
        in_any_case = {kind.casefold(): kind for kind in own}
        for kind in names.types:
            if tags := own.get(kind) or own.get(in_any_case.get(kind.casefold(), "")):
                self.known[kind] = tags
            elif self.outside is None:
                raise UserError(f"The name list has the type {kind!r:.60}, and this model only {listed(own)}.")
            elif kind.upper() != OUTSIDE:
                tags_of_kind = [f"{prefix}-{kind}" for prefix in ("IBES" if scheme_of(labels) == "bioes" else "IBIB")]
                self.added[kind] = [len(self.labels) + tags_of_kind.index(tag) for tag in tags_of_kind]
                self.labels += dict.fromkeys(tags_of_kind)
                self.span_tags |= {tag: tag for tag in tags_of_kind}

    def rule(self, types: frozenset[str]) -> _Rule:
        """Of a name's types, "O" wins, and then one that the model lacks. Among its own types the model chooses."""
        if not (others := types.difference(self.known)):
            return _Rule([list(tags) for tags in sorted({tuple(self.known[kind]) for kind in types})])
        return _Rule([[self.outside or 0] * 4], self.added[min(others)] if others.issubset(self.added) else None)


def listed_tags(names_file: str | None, labels: Sequence[str], tokenizer: Any) -> ListedTags | None:
    """Return the list in `names_file`, or without that the one that is saved with the tokenizer, if there is any."""
    names = NameList.saved_in(tokenizer.init_kwargs) if names_file is None else read_name_list(names_file)
    if names is None:
        return None
    tags = ListedTags(names, labels, tokenizer)
    if names_file is not None and tags.added:
        logger.info("The model lacks the types %s of %s, so only the list finds them.", listed(tags.added), names_file)
    return tags


def _tags_by_type(tags: Sequence[str]) -> dict[str, list[int]]:
    """Return the tag at each place of a name, for the types whose tags can mark a span of any length."""
    by_prefix: dict[str, dict[str, int]] = {}
    for at, (prefix, kind) in enumerate(map(split_tag, tags)):
        by_prefix.setdefault(kind, {}).setdefault(prefix, at)

    def at_places(own: Mapping[str, int]) -> list[int]:
        return [next(own[prefix] for prefix in prefixes if prefix in own) for prefixes in _PREFIXES]

    usable = (kind for kind, own in by_prefix.items() if "I" in own and ("S" in own or not {"B", "E"} <= own.keys()))
    return {kind: at_places(by_prefix[kind]) for kind in usable}


class Constraint:
    """The tags that the listed names leave to the words of some sentences.

    Args:
        tags: The list.
        found: The first word and the stop of each name. There is at least one, and none crosses a sentence's end.
        lengths: Those of the sentences.

    Attributes:
        words: All the words of the names.
    """

    def __init__(self, tags: ListedTags, found: Matches, lengths: Integers) -> None:
        self.tags, self.found, self.lengths = tags, found, lengths
        distinct, self.kinds = numbered(found.types.tolist())
        self.rules = list(map(tags.rule, distinct))
        sizes = found.ends - found.starts
        self.words, self.owners = ranges(found.starts, sizes), np.arange(len(sizes)).repeat(sizes)
        is_first, is_last = self.words == found.starts[self.owners], self.words == found.ends[self.owners] - 1
        self.places = _FIRST * is_first + _LAST * is_last

    def apply(self, emissions: NDArray[np.float32], is_crf: bool, ruled_out: float = -np.inf) -> None:
        """Change `(words, tags)` emissions in place. `ruled_out` is the score of a tag that contradicts the list."""
        (firsts, stops, _), joins, kinds = self.found, self.tags.joins, self.kinds
        allowed = np.zeros((len(self.rules), 4, len(joins)), bool)  # (rules, places, tags)
        for own, rule in zip(allowed, self.rules, strict=True):
            own[range(4), rule.choices] = True

        is_free, is_break = np.ones(len(emissions) + 1, bool), sentence_breaks(self.lengths)
        is_free[self.words] = False
        is_single = (stops - firsts == 1).astype(np.int64)
        continuing, left_open = allowed @ joins, allowed @ joins.T  # the tags that would lengthen a name
        for words, edges, forbidden in (
            (stops, stops, continuing[kinds, _LAST + _FIRST * is_single]),
            (firsts - 1, firsts, left_open[kinds, _FIRST + _LAST * is_single]),
        ):
            is_beside = is_free[words] & ~is_break[edges]
            emissions[words[is_beside]] = np.where(forbidden[is_beside], ruled_out, emissions[words[is_beside]])
        emissions[self.words] = np.where(allowed[kinds[self.owners], self.places], emissions[self.words], ruled_out)

        has_choice = np.array([len(rule.choices) > 1 for rule in self.rules])
        are_opened = np.array([all(tags[_FIRST] != tags[_INNER] for tags in rule.choices) for rule in self.rules])
        for name in ((has_choice & ~(are_opened & is_crf))[kinds] & (stops - firsts > 1)).nonzero()[0].tolist():
            rows, kind = emissions[firsts[name] : stops[name]], kinds[name]
            _choose_one_type(rows, np.array(self.rules[kind].choices), ruled_out, keeps_doubt=are_opened[kind])

    def touched_sentences(self) -> Booleans:
        """Say which sentences have a name."""
        is_touched = np.zeros(len(self.lengths), bool)
        is_touched[self.lengths.cumsum().searchsorted(self.found.starts, "right")] = True
        return is_touched

    def with_added_tags(self, decoded: Integers) -> Integers:
        """Return the decoded tags as indices into the list's `labels`, with those of the types that the model lacks."""
        added = np.array([rule.added or [-1] * 4 for rule in self.rules])[self.kinds[self.owners], self.places]
        tags = decoded.copy()
        tags[self.words[added >= 0]] = added[added >= 0]
        return tags

    def with_added_spans(
        self, spans: tuple[Integers, Integers, Floats], tags: Integers, wanted: Booleans, grouped: bool
    ) -> tuple[Integers, Integers, Floats]:
        """Add the names of the types that the model lacks, or their single words, to what a `SpanReader` returned."""
        if not self.tags.added:
            return spans
        firsts, stops = self.found[:2] if grouped else (self.words, self.words + 1)
        is_added = (tags[firsts] >= len(self.tags.joins)) & wanted[tags[firsts]]
        added, is_kept = (
            (firsts[is_added], stops[is_added], np.ones(is_added.sum())),
            tags[spans[0]] < len(self.tags.joins),
        )
        firsts, stops, scores = (np.concatenate([old[is_kept], new]) for old, new in zip(spans, added, strict=True))
        order = firsts.argsort(kind="stable")
        return firsts[order], stops[order], scores[order]


def _choose_one_type(rows: NDArray[np.float32], choices: Integers, ruled_out: float, keeps_doubt: bool) -> None:
    """Keep the words of a name to one type where no transition does, as under a softmax.

    The type with the highest sum of scores wins. With `keeps_doubt` the first word has each type's sum, so that the
    name's probability is that of its type.
    """
    paths = choices[:, [_FIRST, *[_INNER] * (len(rows) - 2), _LAST]]  # (types, words)
    totals = rows[range(len(rows)), paths].sum(1)
    rows[:] = ruled_out
    rows[range(len(rows)), paths[totals.argmax()]] = 0
    if keeps_doubt:
        rows[0, paths[:, 0]] = totals - totals.max()
