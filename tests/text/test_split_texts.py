import random
import sys

import pytest
import regex

from hf_reprlearn.text import words
from hf_reprlearn.text.cuts import WordCuts
from hf_reprlearn.text.split_texts import SplitTexts, split_texts, words_of_texts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.word_types import TypedSentences
from hf_reprlearn.text.words import CHARACTER_PATTERN, LOCAL_WORD_PATTERN, SPACE_PATTERN, SPACES, find_matches
from hf_reprlearn.tokenization.stock_pieces import Piece

PARTS = """The the ended said Smith J J. É. Mr Mr. Prof. vs. U.S. e.g a I 3 1,000 3.5 do n't 's ’s O'Neil well-known
http://a.b/c www ｗww. a@b.co Zoë слово Я. 東京 は ー 。 「 ， ภาษา 서울 \u0645 👩 🇩🇪 ‘ ” “ Ａ £ _ & -- ... > | • 1)
To:"""
USUAL = [
    *PARTS.split(),
    *".....,,;:!?()\"'-",
    *"\n\n\t\r\xa0\u2009\u3000\x1c\x85",
    *" " * 45,
    "\n> ",
]
UNUSUAL = [*USUAL, *"\u0301\u0338\xad\u200b\u200c\u200d\u0600\u2000\ufeff\u1161"]
SPLITTINGS = [
    Splitting(),
    Splitting(LOCAL_WORD_PATTERN, split_into="lines"),
    Splitting(cuts=WordCuts(marks=frozenset("-."), suffixes=frozenset({"ed"})), split_into="blocks"),
    Splitting(split_into=lambda text: [(at, at) for at in range(0, len(text), 11)]),
    Splitting(SPACE_PATTERN, split_into="none"),
    Splitting(CHARACTER_PATTERN),
    Splitting(r"\w+ \w+"),
]
EVERY_CHARACTER = "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))


@pytest.fixture(autouse=True)
def always_in_arrays(monkeypatch):
    monkeypatch.setattr("hf_reprlearn.text.split_texts._FEW_CHARACTERS", 0)


def random_texts(rng):
    alphabets = rng.choices([USUAL, USUAL, UNUSUAL], k=rng.randrange(9))
    return ["".join(rng.choices(alphabet, k=rng.randrange(30))) for alphabet in alphabets]


def assert_as_one_by_one(texts, splitting=SPLITTINGS[0]):
    expected, found = list(map(splitting, texts)), split_texts(texts, splitting)
    assert list(found.each()) == list(SplitTexts.of(expected).each()) == expected
    assert sorted(found.sentences.types) == sorted({word for each in found.sentences.lists() for word in each})
    assert words_of_texts(texts, splitting).lists() == [splitting.words(text).words for text in texts]


@pytest.mark.parametrize("splitting", SPLITTINGS, ids=range(len(SPLITTINGS)))
def test_texts_are_split_together_as_they_are_one_by_one(splitting):
    rng = random.Random(0)
    for _ in range(400 if splitting == Splitting() else 60):
        assert_as_one_by_one(random_texts(rng), splitting)


def test_no_abbreviation_loses_its_full_stop():
    assert_as_one_by_one([f"See {word}. Smith, {word}., and {word}." for word in words._ABBREVIATIONS.split("|")])


def test_characters_that_join_a_space_keep_it():
    assert_as_one_by_one([f"({character} a" for character in regex.findall(r"\p{gcb=Prepend}", EVERY_CHARACTER)])


def test_letters_of_any_script_are_split_as_the_pattern_says():
    letters = EVERY_CHARACTER[:0x700] + EVERY_CHARACTER[0x3000:0x3100] + "가힣一龥"
    assert_as_one_by_one([f"a{letter}b {letter}, abc{letter}. 京{letter}{letter}京" for letter in letters])


def test_spaces_are_those_of_the_patterns_engine():
    assert find_matches(EVERY_CHARACTER[:0x10000], r"\s").words == list(SPACES)


def test_pieces_that_are_spelt_alike_keep_their_own_tokens():
    sentences = [["京", Piece("京").having([1])], [], [Piece("京").having([2]), Piece("京").having([1])]]
    typed = TypedSentences.of(sentences)
    assert typed.indices.tolist() == [0, 1, 2, 1]
    assert [[getattr(word, "ids", None) for word in each] for each in typed.lists()] == [[None, (1,)], [], [(2,), (1,)]]
