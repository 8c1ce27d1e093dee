import numpy as np
import pytest
from datasets import Dataset
from sklearn.model_selection import StratifiedKFold

from hf_reprlearn import UserError
from hf_reprlearn.data.folds import NO_FOLD, Groups, assign_folds, document_groups


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_as_even_as_those_of_scikit_learn(seed):
    draws = np.random.default_rng(seed)
    count = int(draws.integers(2, 7))
    classes = draws.permutation(np.repeat(range(4), draws.integers(count, 30, 4)))
    ours = assign_folds(Groups(np.arange(len(classes)), classes), np.ones(len(classes), bool), count, seed, "data")
    theirs = [classes[scored] for _, scored in StratifiedKFold(count).split(classes, classes)]
    assert sorted(np.bincount(ours)) == sorted(map(len, theirs))
    for label in range(4):
        assert sorted(np.bincount(ours[classes == label])) == sorted((fold == label).sum() for fold in theirs)


@pytest.mark.parametrize("seed", range(20))
def test_a_group_has_one_fold_or_none_if_any_of_it_was_learnt(seed):
    draws = np.random.default_rng(seed)
    groups, is_new = draws.integers(0, 25, 80) * 3, draws.random(80) > 0.1
    folds = assign_folds(Groups(groups, draws.integers(0, 9, 80)), is_new, 4, seed, "data")
    assert set(folds) - {NO_FOLD} == {0, 1, 2, 3}
    for members in (groups == group for group in set(groups)):
        (fold,) = set(folds[members])
        assert (fold == NO_FOLD) == (not is_new[members].all())


def test_only_a_document_that_is_too_long_for_a_fold_is_cut():
    dataset = Dataset.from_dict({"document_id": [7] * 5 + [2] * 12 + [7] * 3})
    assert document_groups(dataset, 4).group.tolist() == [0] * 5 + [1] * 4 + [2] * 4 + [3] * 4 + [4] * 3


def test_more_folds_than_groups_are_refused():
    with pytest.raises(UserError, match=r"--cross_validation 3 needs .* and a.csv has 2"):
        assign_folds(Groups(np.array([0, 0, 1, 1])), np.ones(4, bool), 3, 0, "a.csv")
