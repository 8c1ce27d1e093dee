import random
from collections import Counter
from functools import partial

import pytest
from datasets import Dataset

from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.labels.problems import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.classification.sampling import stratified, stratified_cut


def examples(labels, **columns):
    return Dataset.from_dict({"text": [f"{n:04}" for n in range(len(labels))], "label": labels} | columns)


def split(dataset, kind=SINGLE_LABEL, fraction=0.2, seed=0):
    return [
        part.to_dict()
        for part in hold_out(dataset, fraction, seed, "a.csv", grouping=partial(stratified, problem_type=kind))
    ]


def sorted_classes(rng):
    return [name for name in "abcde"[: rng.randint(2, 5)] for _ in range(rng.randint(5, 80))]


@pytest.mark.parametrize("seed", range(20))
def test_each_class_gives_its_share_and_nothing_is_lost(seed):
    rng = random.Random(seed)
    labels, fraction = sorted_classes(rng), rng.uniform(0.1, 0.5)
    dataset = examples(labels)
    train, held = split(dataset, fraction=fraction, seed=seed)
    assert len(held["text"]) == round(fraction * len(labels))
    for name, count in Counter(labels).items():
        assert abs(held["label"].count(name) - count * len(held["text"]) / len(labels)) < 1
    rows = [row for part in (train, held) for row in zip(part["text"], part["label"], strict=True)]
    assert sorted(rows) == list(zip(dataset["text"], labels, strict=True))
    assert all(part["text"] == sorted(part["text"]) for part in (train, held))


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_of_a_sorted_file_has_every_class_in_proportion(seed):
    rng = random.Random(seed)
    labels = sorted_classes(rng)
    limit = rng.randint(5, len(labels))
    kept = Counter(stratified_cut(examples(labels), SINGLE_LABEL, limit)["label"])
    assert (kept.total(), set(kept)) == (limit, set(labels))
    assert all(abs(kept[name] - count * limit / len(labels)) < 2 for name, count in Counter(labels).items())


def test_the_seed_decides():
    dataset = examples(["a", "b"] * 25)
    assert split(dataset, seed=1) == split(dataset, seed=1) != split(dataset, seed=2)


@pytest.mark.parametrize("seed", range(5))
def test_a_premise_stays_on_one_side(seed):
    dataset = examples(list("abc") * 30, text=[str(n // 3) for n in range(90)], text_pair=list(map(str, range(90))))
    train, held = split(dataset, seed=seed)
    assert len(held["text"]) == 18
    assert not set(train["text"]) & set(held["text"])


def test_one_question_asked_of_every_text_can_still_be_split():
    dataset = examples(list("ab") * 20, text=["Is it good?"] * 40, text_pair=list(map(str, range(40))))
    assert Counter(split(dataset)[1]["label"]) == {"a": 4, "b": 4}


def test_scores_are_held_out_from_every_tenth_of_their_range():
    held = split(examples([n / 10 for n in range(100)]), REGRESSION)[1]
    assert Counter(map(int, held["label"])) == dict.fromkeys(range(10), 2)


@pytest.mark.parametrize("seed", range(5))
def test_a_label_with_one_example_stays_in_training(seed):
    train, held = split(examples([["a"]] * 6 + [["a", "b"]] * 4 + [["a", "c"]]), MULTI_LABEL, 0.5, seed)
    assert ["a", "c"] in train["label"]
    assert held["label"].count(["a", "b"]) == 2


@pytest.mark.parametrize("labels", [["a"], ["a", "b"]])
def test_too_few_examples_are_refused(labels):
    with pytest.raises(UserError, match=r"a\.csv has too little data.*--validation_file"):
        split(examples(labels))
