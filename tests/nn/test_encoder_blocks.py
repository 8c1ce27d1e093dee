import pytest
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hf_reprlearn.nn import CharCNN, RecurrentStack, VariationalDropout, WordEmbedding
from hf_reprlearn.nn.recurrent import CELLS
from hf_reprlearn.text.characters import FILLER, character_ids


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_stack_equals_torchs_packed_layers_in_values_and_gradients(cell, bidirectional, depth):
    stack = RecurrentStack(5, 6, depth, cell, bidirectional)
    peer = CELLS[cell](5, 3 if bidirectional else 6, depth, bidirectional=bidirectional, batch_first=True)
    pairs = [
        (parameter, peer.get_parameter(name.replace("l0", f"l{level}") + "_reverse" * backwards))
        for level, layer in enumerate(stack.layers)
        for backwards, direction in enumerate(layer)
        for name, parameter in direction.named_parameters()
    ]
    for ours, theirs in pairs:
        theirs.data.copy_(ours)
    inputs, lengths = torch.randn(4, 9, 5, requires_grad=True), torch.tensor([3, 7, 1, 7])
    packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    expected = pad_packed_sequence(peer(packed)[0], batch_first=True, total_length=9)[0]
    actual = stack(inputs, torch.arange(9) < lengths[:, None])[-1]
    torch.testing.assert_close(actual, expected)  # the width of 9 is kept, though no row fills it

    weights, (ours, theirs) = torch.randn_like(actual), zip(*pairs, strict=True)
    torch.testing.assert_close(
        torch.autograd.grad(actual, [inputs, *ours], weights), torch.autograd.grad(expected, [inputs, *theirs], weights)
    )


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("gradients", [True, False])
def test_any_mask_equals_the_real_tokens_alone(cell, gradients):
    stack, inputs, mask = RecurrentStack(5, 6, 2, cell), torch.randn(20, 6, 5), torch.rand(20, 6) < 0.6
    mask[0] = False
    with torch.set_grad_enabled(gradients):
        outputs = stack(inputs, mask)[-1]
    assert not outputs[~mask].any()
    for row, real, output in zip(inputs, mask, outputs, strict=True):
        torch.testing.assert_close(output[real], stack(row[real][None], real[real][None])[-1][0])


def test_the_character_cnn_equals_a_convolution_over_each_word():
    cnn, words = CharCNN(4, 3, [1, 4]), ["a", "Lisbon", "Zoë", "a", "x" * 80, "東京"]
    ids = torch.from_numpy(character_ids(words))
    actual = cnn(torch.cat([ids, torch.zeros_like(ids[:2])]).view(2, 4, -1)).flatten(0, 1)
    assert not actual[len(words) :].any()
    for spelling, vector in zip(ids, actual, strict=False):
        embedded = cnn.embedding(spelling[spelling != FILLER]).T  # (embedding_size, characters)
        responses = [
            functional.conv1d(
                functional.pad(embedded, (0, width - 1)), filters.weight.view(3, width, 4).transpose(1, 2), filters.bias
            )
            for width, filters in zip(cnn.kernel_sizes, cnn.filters, strict=True)
        ]
        torch.testing.assert_close(vector, torch.cat(responses).amax(1).tanh())


def test_variational_dropout_drops_the_same_features_at_every_step():
    dropout, ones = VariationalDropout(0.25), torch.ones(200, 3, 50)
    dropped = dropout(ones)
    assert torch.equal(dropped[:, 0], dropped[:, 2])
    assert not torch.equal(dropped[0], dropped[1])
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean() == pytest.approx(1, abs=0.03)
    assert torch.equal(dropout.eval()(ones), ones)


def test_rare_words_are_trained_as_unknown_more_often():
    embedding = WordEmbedding(4, 2, unknown_id=1, word_dropout=0.1, first_rare_id=3, rare_word_dropout=0.5)
    ids = torch.tensor([[2, 3]]).expand(5000, 2)
    unknown = (embedding(ids) == embedding.weight[1]).all(-1).float().mean(0)
    assert unknown.tolist() == pytest.approx([0.1, 0.5], abs=0.02)
    assert torch.equal(embedding.eval()(ids), embedding.weight[ids])
