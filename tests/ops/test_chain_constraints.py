import itertools

import pytest

from hf_reprlearn.ops.chain import allowed_transitions
from hf_reprlearn.text.schemes import convert_tags, label_set


def accepts(labels, tags):
    allowed = allowed_transitions(labels)
    return all(allowed[pair] for pair in itertools.pairwise([-1, *map(labels.index, tags), -1]))


@pytest.mark.parametrize(("scheme", "seen"), [("bio", ["B-PER", "B-LOC"]), ("bioes", ["S-PER", "S-LOC"])])
def test_exactly_the_well_formed_sequences_are_allowed(scheme, seen):
    labels = label_set(seen)
    for length in 1, 2, 3:
        for tags in itertools.product(labels, repeat=length):
            assert accepts(labels, tags) == (convert_tags(tags, scheme) == list(tags)), tags


def test_bilou_is_bioes_under_other_letters():
    bilou, bioes = (allowed_transitions(["O", *(f"{p}-X" for p in prefixes)]) for prefixes in ("BILU", "BIES"))
    assert bilou.tolist() == bioes.tolist()


@pytest.mark.parametrize(
    ("labels", "tags", "expected"),
    [
        ("O I-PER B-LOC I-LOC", "O I-PER I-PER", True),
        ("O I-PER B-LOC I-LOC", "I-PER I-LOC", False),
        ("O I-X E-X", "I-X E-X E-X", True),
        ("O I-X E-X", "I-X O", False),
        ("O B-X I-X S-X", "B-X I-X O S-X", True),
        ("I-X B-X", "I-X", False),
    ],
)
def test_a_type_that_lacks_some_prefixes_stays_usable(labels, tags, expected):
    assert accepts(labels.split(), tags.split()) == expected


@pytest.mark.parametrize("labels", [["NOUN", "VERB"], ["O"], ["LABEL_0", "LABEL_1"], ["O", "B-X", "I-X", "NOUN"]])
def test_labels_that_follow_no_span_scheme_are_unconstrained(labels):
    assert allowed_transitions(labels) is None
