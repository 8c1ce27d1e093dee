"""Matching a name list, against a plain search."""

import random
import re
import unicodedata

import pytest

from hf_reprlearn import UserError
from hf_reprlearn.text import name_patterns
from hf_reprlearn.text.name_index import edges_of
from hf_reprlearn.text.name_list import NAME_LIST, Entry, NameList, plain_name

UNIT = re.compile(r"[京都]|[^\W京都]+|\S")


def found_in(text, *entries):
    names = NameList.of(entry if isinstance(entry, Entry) else Entry(plain_name(entry), "X") for entry in entries)
    return [text[start:end] for start, end, _ in names.find([text]).without_overlaps().rows()]


def searched(text, entries):
    """Compare every name at every unit, and then take the longest and first occurrences that are still free."""
    units, types = list(UNIT.finditer(text)), {}
    for name, kind, _, ignore_case in entries:
        fold, wanted = str.lower if ignore_case else str, UNIT.findall(name)
        for at in range(len(units)):
            if [fold(unit[0]) for unit in units[at : at + len(wanted)]] == list(map(fold, wanted)):
                types.setdefault((units[at].start(), units[at + len(wanted) - 1].end()), set()).add(kind)
    kept = []
    for start, end in sorted(types, key=lambda span: (span[0] - span[1], span[0])):
        if all(end <= other[0] or other[1] <= start for other in kept):
            kept.append((start, end, types[start, end]))
    return sorted(kept)


@pytest.mark.parametrize("seed", range(20))
def test_the_index_finds_what_a_plain_search_does(seed):
    draws, parts = random.Random(seed), [*"aAb-.", *"é京都" * (seed % 2), *"   "]

    def drawn(most):
        return "".join(draws.choices(parts, k=draws.randrange(most)))

    names = [name for _ in range(draws.randrange(5, 60)) if (name := plain_name(drawn(7)))]
    entries = [Entry(name, draws.choice("XYZ"), ignore_case=draws.random() < 0.3) for name in names]
    texts = [drawn(40) for _ in range(15)]
    saved = NameList.saved_in({NAME_LIST: NameList.of(entries).settings()})
    expected = [
        (start + edge, end + edge, types)
        for text, edge in zip(texts, edges_of(texts), strict=False)
        for start, end, types in searched(text, entries)
    ]
    assert list(saved.find(texts).without_overlaps().rows()) == expected != []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("St. Mary's", "At St. Mary’s, or St . Mary 's", ["St. Mary’s", "St . Mary 's"]),
        ("Zoë", unicodedata.normalize("NFD", "é Zoë Zoe"), [unicodedata.normalize("NFD", "Zoë")]),
        ("Acme", "Ac\xadme Acmes acme ❤️Acme", ["Ac\xadme", "Acme"]),
        ("Don", "Don't, Don’t, Don's", ["Don"]),
        ("Formula 1", "Formula 1.5 Formula 12 Formula\n1.", ["Formula\n1"]),
        ("서울", "서울에서", ["서울"]),
        ("ไท", "ไท้ ไทย", ["ไท"]),
        (Entry("ΟΔΟΣ", "X", ignore_case=True), "οδος", ["οδος"]),
        (Entry(r"[A-Z]+-\d{2}|ab|abc", "X", True), "AB-12 xAB-12 AB-123 abc", ["AB-12", "abc"]),
        (Entry(r"\s*\d*\s*", "X", True, True), "a 12 b", ["12"]),
        (Entry(r"^re: \w+", "X", True, True), "RE: this re: that", ["RE: this"]),
        ("Ada", "", []),
    ],
)
def test_where_a_name_is_found(name, text, expected):
    assert found_in(text, name) == expected


def test_a_pattern_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(name_patterns, "_SECONDS", 0.02)
    with pytest.raises(UserError, match="take too long"):
        found_in("a" * 80 + "!b", Entry("(a|aa)+b", "X", True))


@pytest.mark.parametrize(
    "pattern",
    ["((a{999}){999}){999}", "(" * 30 + "a" + ")+" * 30, "a{00000000099999999}", "(?R)", "(?x)(a{999}) {999}", "a)(b"],
)
def test_a_saved_pattern_that_would_not_compile_in_time_is_refused(pattern):
    saved = [{"type": "X", "ignore_case": False, "names": "", "patterns": [pattern]}]
    with pytest.raises(UserError, match=r"too large|recursive|not a regular"):
        NameList.saved_in({NAME_LIST: saved})


@pytest.mark.parametrize("saved", ["x", [{}], [{"type": "X", "ignore_case": 0, "names": "a\n \nb", "patterns": []}]])
def test_a_damaged_list_is_refused(saved):
    with pytest.raises(UserError, match="damaged"):
        NameList.saved_in({NAME_LIST: saved})
