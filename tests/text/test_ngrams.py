import random

import pytest
from gensim.models.fasttext import ft_ngram_hashes

from hf_reprlearn.text.ngrams import NgramRule
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN, split_words


@pytest.mark.parametrize("rule", [NgramRule(3, 6, 2_000_000), NgramRule(1, 2, 7), NgramRule(5, 50, 1000)], ids=str)
def test_buckets_are_gensims(rule):
    generator = random.Random(0)
    words = ["".join(generator.choices("ab<>éя語😀 ", k=generator.randrange(12))) for _ in range(300)]
    offsets, buckets = rule.buckets(words)
    for index, (word, ids) in enumerate(zip(words, rule.ids(words), strict=True)):
        expected = sorted(ft_ngram_hashes(word, *rule[:3]))
        assert sorted(buckets[offsets[index] : offsets[index + 1]]) == expected, word
        assert sorted(ids[ids > 0] - 1) == expected


def test_another_encoding_hashes_its_own_bytes():
    def fnv(data):
        value = 2166136261
        for byte in data:
            value = (value ^ (byte | 0xFFFFFF00 * (byte > 127))) * 16777619 % 2**32
        return value

    assert NgramRule(3, 3, 2**32, "cp1252").buckets(["é"])[1].tolist() == [fnv(b"<\xe9>")]


def test_the_local_pattern_splits_a_text_as_it_splits_its_parts():
    generator = random.Random(0)
    parts = ["Mr.", "J.", "Smith", "U.S.", "don't", "3.5", "...", "é", "a1", "'s", "x@y.org", "語", " ", " ", "\n", "-"]
    for _ in range(500):
        text = "".join(generator.choices(parts, k=8))
        expected = [word for part in text.split() for word in split_words(part, LOCAL_WORD_PATTERN).words]
        assert split_words(text, LOCAL_WORD_PATTERN).words == expected
