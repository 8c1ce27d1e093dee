import pytest
from datasets import Dataset

from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.errors import UserError


def split(sizes, fraction=0.2, seed=0):
    ids = [document for document, size in enumerate(sizes) for _ in range(size)]
    dataset = Dataset.from_dict({"document_id": ids, "row": range(len(ids))})
    return [part.to_dict() for part in hold_out(dataset, fraction, seed, "train.txt")]


@pytest.mark.parametrize("seed", range(5))
def test_whole_documents_are_held_out_and_nothing_is_lost(seed):
    train, validation = split([1, 2, 3, 4, 10] * 5, seed=seed)
    assert not set(train["document_id"]) & set(validation["document_id"])
    assert sorted(train["row"] + validation["row"]) == list(range(100))
    assert all(part["row"] == sorted(part["row"]) for part in (train, validation))
    assert 20 <= len(validation["row"]) <= 30


def test_the_seed_decides():
    assert split([1] * 50, seed=1) == split([1] * 50, seed=1) != split([1] * 50, seed=2)


def test_a_single_document_gives_up_its_end():
    assert split([10])[1]["row"] == [8, 9]


@pytest.mark.parametrize("fraction", [0.001, 0.999])
def test_neither_part_is_empty(fraction):
    assert [len(part["row"]) for part in split([1, 1], fraction)] == [1, 1]


def test_one_example_is_too_few():
    with pytest.raises(UserError, match=r"train\.txt has too little data.*--validation_file"):
        split([1])
