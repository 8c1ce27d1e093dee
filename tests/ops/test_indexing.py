import pytest
import torch

from hf_reprlearn.ops.distinct import distinct_rows
from hf_reprlearn.ops.masking import invert, left_align, reorder, right_to_left, word_starts
from hf_reprlearn.ops.shortlist import shortlist


@pytest.mark.parametrize(("count", "width"), [(1, 1), (300, 3), (300, 4), (300, 9), (50, 50)])
def test_distinct_rows_equal_torchs(count, width):
    torch.manual_seed(width)
    rows = torch.tensor([0, 1, 511])[torch.randint(3, (count, width))].repeat(2, 1)
    torch.testing.assert_close(distinct_rows(rows), torch.unique(rows, dim=0, return_inverse=True))


def test_orders_put_the_real_tokens_first_and_can_be_undone():
    torch.manual_seed(0)
    values, mask = torch.randn(50, 7, 2), torch.rand(50, 7) < 0.5
    for order, step in ((left_align(mask), 1), (right_to_left(mask), -1)):
        moved = reorder(values, order)
        assert torch.equal(reorder(moved, invert(order)), values)
        for row, real, result in zip(values, mask, moved, strict=True):
            assert result[: real.sum()].tolist() == row[real].tolist()[::step]


def test_word_starts():
    word_ids = torch.tensor([[-1, 0, 0, 1, -1, 1, 1, -1]])
    assert word_starts(word_ids).int().tolist() == [[0, 1, 0, 1, 0, 1, 0, 0]]


@pytest.mark.parametrize("columns", [1, 15, 64, 80, 333, 4000])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_a_shortlist_holds_the_best_scores_and_no_column_twice(columns, levels):
    torch.manual_seed(columns)
    scores, count = torch.randint(levels, (200, columns)).log(), min(4, columns)
    chosen = shortlist(scores, count)
    assert torch.equal(scores.gather(1, chosen).topk(count).values, scores.topk(count).values)
    assert chosen.sort().values.diff().all()
    assert chosen.size(1) < 80
