import logging

import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForPreTraining,
    ConvBertConfig,
    FNetConfig,
)

from hf_reprlearn import CompositeForAutoencoding, DenoisingCollator, UserError
from tests.support import save_stock, scramble, stock_tokenizer

TEXTS = ["The met visited on", "met The"]


def tied(folder, **options):
    return CompositeForAutoencoding.from_encoder_pretrained(folder, tied_decoder=True, latent_size=None, **options)


def masked_lm(kind, folder):
    """No weight is left as a new layer would have it."""
    save_stock(kind, folder, AutoModelForMaskedLM)
    scramble(model := AutoModelForMaskedLM.from_pretrained(folder))
    model.save_pretrained(folder / "scrambled")
    stock_tokenizer(kind).save_pretrained(folder / "scrambled")
    return folder / "scrambled"


@pytest.mark.parametrize(("kind", "attention"), [("bert", "eager"), ("bert", "sdpa"), ("roberta", "sdpa")])
def test_without_its_code_the_decoder_is_the_checkpoint_as_a_stock_decoder(kind, attention, tmp_path):
    folder = masked_lm(kind, tmp_path)
    model, batch = (
        tied(folder, attn_implementation=attention),
        DenoisingCollator(stock_tokenizer(kind))([{"text": text} for text in TEXTS]),
    )
    stock = AutoModelForCausalLM.from_pretrained(folder, is_decoder=True)
    expected = stock(batch["input_ids"]).logits[:, :-1][labelled := batch["labels"] != -100]
    assert not torch.allclose(model(**batch).logits[labelled], expected, atol=1e-3)
    for layer in (model.decoder.code_to_input, model.decoder.code_to_output):
        torch.nn.init.zeros_(layer.weight)
    torch.testing.assert_close(model(**batch).logits[labelled], expected, atol=1e-4, rtol=1e-4)


def test_steps_with_the_cache_write_what_whole_passes_do(tmp_path):
    model = tied(masked_lm("distilbert", tmp_path))
    options = {"num_beams": 3, "min_new_tokens": 5, "max_new_tokens": 5}
    options |= {"output_logits": True, "return_dict_in_generate": True}
    codes = torch.randn(2, model.code_size)
    cached, whole = (model.decode(codes, use_cache=use_cache, **options).logits for use_cache in (True, False))
    torch.testing.assert_close(cached, whole, atol=1e-4, rtol=1e-4)


def test_an_encoder_that_was_saved_without_its_head_is_warned_of(stock_folders, tmp_path, caplog):
    tied(masked_lm("distilbert", tmp_path))
    assert "starts from scratch" not in caplog.text
    tied(stock_folders["distilbert"])
    assert "starts from scratch" in caplog.text


@pytest.mark.parametrize("config_class", [ConvBertConfig, FNetConfig])
def test_an_encoder_that_would_see_the_next_word_is_refused(config_class, tmp_path):
    config = config_class(vocab_size=10, hidden_size=16, num_hidden_layers=1, intermediate_size=16)
    config.update({"num_attention_heads": 2, "embedding_size": 16})
    AutoModel.from_config(config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="--tied_decoder false"):
        tied(tmp_path, sep_token_id=1)


def test_a_load_report_is_shown_only_if_the_encoder_lacks_weights(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    folder = save_stock("bert", tmp_path, AutoModelForPreTraining)
    with caplog.at_level(logging.WARNING, "transformers"):
        tied(folder)
        assert "LOAD REPORT" not in caplog.text
        tied(folder, num_hidden_layers=5)
    assert "LOAD REPORT" in caplog.text and "MISSING" in caplog.text
