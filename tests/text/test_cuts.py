from collections import Counter

import pytest

from hf_reprlearn.text.cuts import NO_CUTS, Cut, WordCuts, learn_cuts
from hf_reprlearn.text.words import split_words


def learnt(*marked, spans=None):
    """In each word, "[" is where a span starts, or "]" where one ends."""
    cuts = Counter(Cut(w.replace("[", "").replace("]", ""), max(w.find("["), w.find("]")), "[" in w) for w in marked)
    return learn_cuts(cuts, spans or len(marked))


@pytest.mark.parametrize(
    ("marked", "text", "expected"),
    [
        (["l'[Europe"], "qu’Anne Saint-Denis", "qu ’ Anne Saint-Denis"),
        (["Müller]-Stiftung"], "EU‑Rat O'Neil", "EU ‑ Rat O'Neil"),
        (["İzmir]'de"], "Ankara'ya", "Ankara ' ya"),
        (["5]kg"], "B52 3.5", "B 52 3.5"),
        (["Visit[Lisbon"], "eThekwini NATO", "e Thekwini NATO"),
        (["서울]에서"], "부산에 Seoul", "부 산 에 Seoul"),
        (["ไป[กรุงเทพ"], "ที่นี่ทำ ok", "ที่ นี่ ทำ ok"),
        (["ב[ירושלים", "וב[חיפה"], "בלונדון ובפריז גר", "ב לונדון וב פריז גר"),
        (["Merkel]s"], "Adenauers Ministers das Haus", "Adenauer s Minister s das Hau s"),
        (["ভারত]ের"], "জাপানের জাপান", "জাপান ের জাপান"),
    ],
)
def test_the_cuts_of_a_few_spans_carry_over_to_other_words(marked, text, expected):
    cuts = WordCuts.from_settings(learnt(*marked).settings())
    assert split_words(text, cuts=cuts).words == expected.split()


def test_a_slip_of_the_annotator_does_not_change_how_other_words_are_split():
    assert learnt("Lisbo]n", "Londo]n", "P[aris", spans=2000) == NO_CUTS
    assert learnt("Lisbo]n", "Lisbon]-based", spans=200) == WordCuts(marks=frozenset("-"))


def test_a_script_whose_cuts_follow_no_rule_is_split_into_characters():
    assert learnt(*(f"ac]gt{'a' * size}" for size in range(20)), spans=100).scripts == {"LATIN"}
