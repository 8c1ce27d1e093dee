"""A list of names and regular expressions with their types, and where they occur in texts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.name_index import NameIndex, edges_of
from hf_reprlearn.text.name_patterns import Patterns
from hf_reprlearn.text.schemes import Span, without_overlaps
from hf_reprlearn.text.typography import visible_text

NAME_LIST = "name_list"
"""The setting of a tokenizer that holds a list's `settings`."""

NO_LIST = "none"
"""The value of `names_file` that turns a saved list off."""

LONGEST_NAME, MOST_NAMES, MOST_TYPES = 200, 2_000_000, 1000


class Entry(NamedTuple):
    """A name, or a regular expression. The type "O" says that it is no entity."""

    text: str
    type: str
    is_pattern: bool = False
    ignore_case: bool = False


class Matches(NamedTuple):
    """Places in texts or among words, each with the `frozenset` of the types that it is listed under."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    types: NDArray[np.object_]

    @classmethod
    def of(cls, rows: Sequence[tuple[int, int, Any]]) -> Self:
        columns = (np.fromiter((row[at] for row in rows), kind) for at, kind in enumerate((np.int64, np.int64, object)))
        return cls(*columns)

    @classmethod
    def joined(cls, parts: Iterable[Any]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, wanted: NDArray[Any]) -> Self:
        return type(self)(*(column[wanted] for column in self))

    def rows(self) -> Iterable[tuple[int, int, frozenset[str]]]:
        return zip(*(column.tolist() for column in self), strict=True)

    def without_overlaps(self) -> "Matches":
        """Of overlapping places keep the longest, then the first, with all its types. Sort those."""
        if len(self.starts) < 2:
            return self
        found = self.only(np.lexsort([-self.ends, self.starts]))
        # Overlapping places form clusters. In most, the first place holds all the others, and so is the one to keep.
        reach = np.maximum.accumulate(found.ends)
        opens = np.append(True, reach[:-1] <= found.starts[1:])
        is_repeated = np.append((np.diff(found.starts) == 0) & (np.diff(found.ends) == 0), False)
        is_settled = (found.ends[opens] == reach[np.append(opens[1:], True)]) & ~is_repeated[opens]
        is_settled = is_settled[opens.cumsum() - 1]
        types: dict[tuple[int, int], frozenset[str]] = {}
        for start, end, own in found.only(~is_settled).rows():
            types[start, end] = types[start, end] | own if (start, end) in types else own
        kept = without_overlaps([Span(start, end, "") for start, end in types])
        found = Matches.joined([found.only(is_settled & opens), Matches.of([(a, b, types[a, b]) for a, b, _ in kept])])
        return found.only(found.starts.argsort(kind="stable"))


class _Group(NamedTuple):
    type: str
    ignore_case: bool
    names: list[str]
    patterns: list[str]


class NameList:
    """Names and patterns, grouped by their type and by whether they ignore letter case."""

    def __init__(self, groups: Sequence[_Group]) -> None:
        self.groups, self.types = groups, sorted({group.type for group in groups})
        self.size = sum(len(group.names) + len(group.patterns) for group in groups)
        if len(self.types) > MOST_TYPES or self.size > MOST_NAMES:
            raise UserError(
                f"The name list has {self.size:,} entries of {len(self.types):,} types, and the limits are "
                f"{MOST_NAMES:,} and {MOST_TYPES:,}. Check which column has the types, or shorten it."
            )
        self._patterns = Patterns([(text, each.type, each.ignore_case) for each in groups for text in each.patterns])

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        """Gather entries whose names are `plain_name`s. Repeated ones count once."""
        groups: dict[tuple[str, bool], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
        for text, kind, is_pattern, ignore_case in entries:
            groups[kind, ignore_case][is_pattern].add(text)
        return cls([_Group(*key, sorted(groups[key][0]), sorted(groups[key][1])) for key in sorted(groups)])

    @classmethod
    def saved_in(cls, settings: Mapping[str, Any]) -> Self | None:
        """Return the list among a tokenizer's settings, if it has one."""
        if not (saved := settings.get(NAME_LIST)):
            return None
        try:
            groups = [_Group(**group | {"names": group["names"].splitlines()}) for group in saved]
            texts = (text for group in groups for text in (group.type, *group.names, *group.patterns))
            if all(map(str.strip, texts)) and all(max(map(len, g.names), default=0) <= LONGEST_NAME for g in groups):
                return cls([group._replace(ignore_case=bool(group.ignore_case)) for group in groups])
        except (TypeError, KeyError, AttributeError):
            pass
        raise UserError(
            f"The {NAME_LIST} that is saved with this model's tokenizer is damaged. Pass another with --names_file, or "
            f"--names_file {NO_LIST}."
        )

    def settings(self) -> list[dict[str, Any]]:
        """Return the list as JSON. A group's names are one string, which is copied and parsed much faster."""
        return [group._asdict() | {"names": "\n".join(group.names)} for group in self.groups]

    @cached_property
    def _indices(self) -> list[NameIndex]:
        indices = []
        for ignore_case in (False, True):
            groups = [group for group in self.groups if group.ignore_case == ignore_case]
            if names := [name for group in groups for name in group.names]:
                indices.append(NameIndex(names, [each.type for each in groups for _ in each.names], ignore_case))
        return indices

    def find(self, texts: Sequence[str]) -> Matches:
        """Return all the occurrences, overlapping ones too. Offsets count through the texts, as `edges_of` has them."""
        shown = {at: visible_text(text) for at, text in enumerate(texts) if not text.isascii()}
        readable = [shown[at].text if at in shown else text for at, text in enumerate(texts)] if shown else texts
        joined, edges = "\n".join(readable), edges_of(readable)
        of_patterns = Matches.of(list(self._patterns.find(readable, edges.tolist())))
        found = Matches.joined([of_patterns, *(index.find(joined) for index in self._indices)])
        owners = edges.searchsorted(found.starts, "right") - 1
        is_inside = found.ends < edges[owners + 1]
        found, owners = found.only(is_inside), owners[is_inside]
        if not (moved := [at for at, each in shown.items() if each.places is not None]):
            return found
        starts, ends = found.starts - edges[owners], found.ends - edges[owners]
        for at in np.isin(owners, moved).nonzero()[0].tolist():
            starts[at], ends[at] = shown[int(owners[at])].original(int(starts[at]), int(ends[at]))
        shifts = edges_of(texts)[owners]
        return Matches(starts + shifts, ends + shifts, found.types)


def plain_name(name: str) -> str:
    """Return a name as a list keeps it: without invisible marks, and with single spaces."""
    return " ".join(visible_text(name).text.split())


def save_names(settings: dict[str, Any], names: NameList | None) -> None:
    """Put a list among a tokenizer's settings, in place of any other. None only removes that."""
    settings.pop(NAME_LIST, None)
    if names is not None:
        settings[NAME_LIST] = names.settings()
