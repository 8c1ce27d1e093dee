import random

import pytest

from hf_reprlearn.text.characters import character_ids
from hf_reprlearn.text.windows import batches_by_length, cut_windows
from hf_reprlearn.text.words import split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Angela Merkel visited Lisbon.", "Angela Merkel visited Lisbon ."),
        ("Dr. O'Neil didn't see Ada's U.S. tour...", "Dr. O'Neil did n't see Ada 's U.S. tour ..."),
        ("J. Smith paid $3,500.25 (well-known) at 10:30", "J. Smith paid $ 3,500.25 ( well-known ) at 10:30"),
        ("See https://example.org/a?b=1, or a.b@example.org.", "See https://example.org/a?b=1 , or a.b@example.org ."),
        ("Zoe\u0308\u00a0in 東京 👩‍👩‍👧!", "Zoe\u0308 in 東 京 👩‍👩‍👧 !"),
        ("\u0645\u06cc\u200c\u0631\u0648\u0645.", "\u0645\u06cc\u200c\u0631\u0648\u0645 ."),
        (" \t\n", ""),
    ],
)
def test_words_follow_the_treebanks_conventions(text, words):
    assert split_words(text).words == words.split()


def test_offsets_cover_every_visible_character_once():
    generator = random.Random(0)
    for _ in range(300):
        text = "".join(generator.choices("aA.'’-@:/ 1\n東é😀nts", k=generator.randrange(30)))
        words, offsets = split_words(text)
        assert [text[start:end] for start, end in offsets] == words
        assert "".join(words) == "".join(text.split())


def test_character_ids_are_elmos():
    assert character_ids(["a", "é", "abcdef"], width=6).tolist() == [
        [259, 98, 260, 261, 261, 261],
        [259, 196, 170, 260, 261, 261],
        [259, 98, 99, 100, 101, 260],
    ]


def test_windows_fit_and_keep_every_item_once():
    generator = random.Random(0)
    for _ in range(1000):
        sizes = generator.choices([1, 1, 1, 2, 3, 30], k=generator.randrange(40))
        capacity = generator.randrange(1, 25)
        windows = cut_windows(sizes, capacity, generator.randrange(capacity))
        assert [i for window in windows for i in range(window.keep_start, window.keep_end)] == list(range(len(sizes)))
        for start, end, keep_start, keep_end in windows:
            assert start <= keep_start < keep_end <= end
            assert sum(sizes[start:end]) <= capacity or end - start == 1


def test_kept_items_have_context_at_inner_edges():
    assert cut_windows([1] * 20, 10, 2) == [(0, 10, 0, 8), (6, 16, 8, 14), (12, 20, 14, 20)]


def test_batches_hold_every_sequence_once_within_the_limit():
    generator = random.Random(0)
    for _ in range(200):
        lengths = generator.choices(range(60), k=generator.randrange(80))
        batches = list(batches_by_length(lengths, 50))
        assert sorted(index for batch in batches for index in batch) == [i for i, n in enumerate(lengths) if n]
        for batch in batches:
            assert lengths[batch[0]] == max(lengths[index] for index in batch)
            assert len(batch) == 1 or len(batch) * lengths[batch[0]] <= 50
