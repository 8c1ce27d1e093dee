import pytest
import torch

from hf_reprlearn import Seq2SeqConfig, Seq2SeqForAutoencoding

END, WORDS = 2, 50
SHAPE = {"embedding_size": 64, "hidden_size": 384, "bidirectional": False, "reverse_source": True}
SHAPE |= {"pooling": "first", "latent_size": None, "dropout": 0}


def autoencoder(**changes):
    torch.manual_seed(0)
    config = Seq2SeqConfig(vocab_size=WORDS, pad_token_id=0, sep_token_id=END, **SHAPE | changes)
    return Seq2SeqForAutoencoding(config).eval()


def share_copied(model):
    """Random texts have no pattern to learn, so whatever is right above chance came through the code."""
    ids = torch.randint(END + 1, WORDS, (40, 9), generator=torch.Generator().manual_seed(1))
    ids[:, -1] = END
    with torch.no_grad():
        return (model(ids).logits.argmax(2) == ids).float().mean().item()


@pytest.mark.parametrize("cell", ["gru", "lstm", "rnn"])
def test_a_mirrored_model_copies_before_any_training(cell):
    model = autoencoder(cell=cell)
    assert share_copied(model) < 0.1
    assert model.start_as_copier()
    assert share_copied(model) > 0.5


@pytest.mark.parametrize(
    "change",
    [
        {"bidirectional": True},
        {"reverse_source": False},
        {"num_hidden_layers": 2},
        {"pooling": "max"},
        {"latent_size": 8},
        {"embedding_size": 384},
        {"tie_word_embeddings": False},
    ],
)
def test_another_shape_keeps_its_weights(change):
    model = autoencoder(**change)
    assert not model.start_as_copier()
    torch.testing.assert_close(model.state_dict(), autoencoder(**change).state_dict())
