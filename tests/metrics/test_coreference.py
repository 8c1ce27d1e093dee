import random

import pytest
from scorch import scores as peer

import hf_reprlearn.metrics
from hf_reprlearn import UserError
from hf_reprlearn.metrics.coreference import score_clusters


def partition(draws):
    mentions = draws.sample(range(20), draws.randint(8, 20))
    owners = [draws.randrange(7) for _ in mentions]
    return [{mention for mention, own in zip(mentions, owners, strict=True) if own == each} for each in set(owners)]


@pytest.mark.parametrize("seed", range(10))
def test_scores_equal_those_of_scorch(seed):
    """scorch scores one document, so it gets all of them as one."""
    draws = random.Random(seed)
    sides = [[partition(draws) for _ in range(3)] for _ in range(2)]
    found, expected = (
        [{(number, mention) for mention in cluster} for number, document in enumerate(side) for cluster in document]
        for side in sides
    )
    scores = score_clusters(*sides)
    for name in ("muc", "b_cubed", "ceaf_e"):
        ours = [scores[name][part] for part in ("recall", "precision", "f1")]
        assert ours == pytest.approx(getattr(peer, name)(expected, found))
    assert scores["f1"] == pytest.approx(peer.conll2012(expected, found))


def test_the_worked_example_of_pradhan_et_al():
    expected, found = (
        [[[[ord(letter)] * 2 for letter in cluster] for cluster in side]]
        for side in (["abc", "defg"], ["ab", "cd", "fghi"])
    )
    scores = hf_reprlearn.metrics.load("coreference").compute(predictions=found, references=expected)
    ours = [scores[name][part] for name in ("muc", "b_cubed", "ceaf_e") for part in ("recall", "precision")]
    assert ours == pytest.approx([0.40, 0.40, 0.42, 0.50, 0.65, 0.43], abs=0.005)


def test_nothing_found_scores_zero_and_a_repeated_mention_is_refused():
    assert score_clusters([[]], [["ab"]])["f1"] == 0
    with pytest.raises(UserError, match="twice"):
        score_clusters([["ab", "bc"]], [["ab"]])
