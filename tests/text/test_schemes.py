import random
from itertools import pairwise, product

import pytest

from hf_reprlearn.text.schemes import (
    Span,
    continuations,
    convert_tags,
    label_set,
    may_follow,
    scheme_of,
    spans_from_tags,
    split_tag,
    tags_from_spans,
)

LABELS = {
    "bio": ["O", "B-A", "I-A", "B-B", "I-B"],
    "bioes": ["O", "B-A", "I-A", "E-A", "S-A", "B-B", "I-B", "E-B", "S-B"],
}
each_scheme = pytest.mark.parametrize("scheme", LABELS)


def random_spans(count=300):
    rng = random.Random(0)
    for _ in range(count):
        spans, length = [], 0
        for _ in range(rng.randrange(6)):
            start = length + rng.randrange(2)
            length = start + rng.randint(1, 3)
            spans.append(Span(start, length, rng.choice(["A", "B", "creative-work"])))
        yield spans, length + rng.randrange(2)


def is_well_formed(tags, scheme):
    return all(may_follow(*pair, scheme) for pair in pairwise(["O", *tags, "O"]))


@pytest.mark.parametrize(
    ("tag", "parts"),
    [
        ("B-PER", ("B", "PER")),
        ("I-creative-work", ("I", "creative-work")),
        ("M-X", ("I", "X")),
        ("L-X", ("E", "X")),
        ("U-X", ("S", "X")),
        *[(tag, ("O", "")) for tag in ["O", "?", "NN", "-LRB-", "B-", "B", ""]],
    ],
)
def test_split_tag(tag, parts):
    assert split_tag(tag) == parts


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [("O I-A", "bio"), ("B-A ?", "bio"), ("O U-A", "bioes"), ("B-A E-A", "bioes"), ("NN B-A", None), ("O ?", None)],
)
def test_scheme_of(tags, scheme):
    assert scheme_of(tags.split()) == scheme


@each_scheme
def test_spans_survive_being_written_as_tags(scheme):
    for spans, length in random_spans():
        assert spans_from_tags(tags_from_spans(spans, length, scheme)) == spans


@each_scheme
def test_every_spelling_of_the_same_spans_converts_to_the_same_tags(scheme):
    for spans, length in random_spans():
        bio, bioes = tags_from_spans(spans, length, "bio"), tags_from_spans(spans, length, "bioes")
        iob1 = [f"I{tag[1:]}" if tag != "O" and last[2:] != tag[2:] else tag for last, tag in pairwise(["O", *bio])]
        bilou = [{"E": "L", "S": "U"}.get(tag[0], tag[0]) + tag[1:] for tag in bioes]
        bmes = [{"I": "M"}.get(tag[0], tag[0]) + tag[1:] for tag in bioes]
        for tags in (iob1, bio, bioes, bilou, bmes):
            assert convert_tags(tags, scheme) == tags_from_spans(spans, length, scheme)


@each_scheme
def test_any_sequence_converts_to_a_well_formed_one_with_the_same_spans(scheme):
    for tags in product(LABELS["bioes"], repeat=4):
        converted = convert_tags(tags, scheme)
        assert is_well_formed(converted, scheme)
        assert spans_from_tags(converted) == spans_from_tags(tags)


@each_scheme
def test_may_follow_allows_exactly_the_sequences_that_spans_can_give(scheme):
    for tags in product(LABELS[scheme], repeat=4):
        assert is_well_formed(tags, scheme) == (convert_tags(tags, scheme) == list(tags))


@each_scheme
def test_hiding_tags_leaves_the_others_as_they_were(scheme):
    rng = random.Random(1)
    for spans, length in random_spans():
        tags = ["?" if rng.random() < 0.3 else tag for tag in tags_from_spans(spans, length, scheme)]
        assert convert_tags(tags, scheme) == tags


def test_label_set_completes_each_type():
    assert label_set(["I-B", "B-A", "?"]) == LABELS["bio"]
    assert label_set(["S-B", "B-A"]) == LABELS["bioes"]
    assert label_set(["VB", "?", "NN", "VB"]) == ["NN", "VB"]


def test_continuations_turn_only_an_opening_tag_into_an_inside_one():
    assert continuations(["O", "B-A", "I-A", "B-B", "NN"]) == [0, 2, 2, 3, 4]
