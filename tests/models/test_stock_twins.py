"""Our BERT and GPT beside the stock classes."""

import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForPreTraining,
    AutoTokenizer,
    BertForPreTraining,
    GPT2Config,
    GPT2LMHeadModel,
)

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.models.bert import converter as convert_bert
from hf_reprlearn.models.gpt import converter as convert_gpt
from tests.conformance.cases import gpt
from tests.support import save_stock, scramble, stock_tokenizer

TEXTS = ["Angela Merkel visited Lisbon.", "Rain"]


def tiny_gpt2(folder):
    tokenizer = stock_tokenizer("roberta")
    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = GPT2Config(vocab_size=len(tokenizer), n_embd=16, n_layer=2, n_head=2, n_positions=64, **ends)
    scramble(GPT2LMHeadModel(config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def assert_same_logits(ours, stock, inputs):
    real = inputs["attention_mask"].bool()
    with torch.no_grad():
        torch.testing.assert_close(ours(**inputs).logits[real], stock(**inputs)[0][real], rtol=0, atol=1e-4)


def assert_same_weights(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("auto_class", [AutoModelForPreTraining, AutoModelForMaskedLM])
def test_bert_converts_there_and_back(auto_class, tmp_path):
    stock = scramble(auto_class.from_pretrained(save_stock("bert", tmp_path / "stock", auto_class)))
    stock.save_pretrained(tmp_path / "stock")
    hf_reprlearn.convert(tmp_path / "stock", model_type="bert", output_dir=tmp_path / "ours")
    hf_reprlearn.convert(tmp_path / "ours", model_type="stock", output_dir=tmp_path / "back")
    ours = AutoModelForMaskedLM.from_pretrained(tmp_path / "ours")
    inputs = AutoTokenizer.from_pretrained(tmp_path / "ours")(TEXTS, TEXTS, padding=True, return_tensors="pt")
    assert_same_logits(ours, stock, inputs)
    assert_same_weights(auto_class.from_pretrained(tmp_path / "back"), stock)
    if auto_class is AutoModelForPreTraining:
        torch.testing.assert_close(ours(**inputs).seq_relationship_logits, stock(**inputs).seq_relationship_logits)
    else:
        labels = inputs["input_ids"].masked_fill(inputs["token_type_ids"] == 0, -100)
        torch.testing.assert_close(ours.train()(**inputs, labels=labels).loss, stock(**inputs, labels=labels).loss)


def test_a_converted_encoder_keeps_its_weights_under_a_new_head(stock_folders):
    stock, ids = scramble(AutoModel.from_pretrained(stock_folders["bert"])), torch.arange(9)[None]
    encoder = convert_bert.from_stock(stock)
    tagger = hf_reprlearn.PackedBertForTokenClassification(encoder.config, encoder).eval()
    torch.testing.assert_close(tagger.encoder(ids)[0], stock(ids)[0], rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_that_is_mostly_padding_gives_the_stock_states_and_gradients(seed, stock_folders):
    stock = scramble(AutoModel.from_pretrained(stock_folders["bert"]))
    ours = convert_bert.from_stock(stock).eval()
    draws = torch.Generator().manual_seed(seed)
    real = torch.arange(12) < torch.tensor([12, 0, 1, *torch.randint(1, 5, (5,), generator=draws)])[:, None]
    ids = torch.randint(stock.config.vocab_size, real.shape, generator=draws)
    states = [model(ids, attention_mask=real.long())[0][real] for model in (ours, stock)]
    torch.testing.assert_close(*states, rtol=0, atol=1e-4)
    tables = [model.get_input_embeddings().weight for model in (ours, stock)]
    gradients = [
        torch.autograd.grad(each[:, 0].sum(), table)[0][1:] for each, table in zip(states, tables, strict=True)
    ]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-4)


def test_a_bare_bert_stays_an_encoder(stock_folders, tmp_path):
    summary = hf_reprlearn.convert(stock_folders["bert"], model_type="bert", output_dir=tmp_path)
    assert summary["class"] == "PackedBertModel"
    inputs = AutoTokenizer.from_pretrained(tmp_path)(TEXTS[:1], return_tensors="pt")
    torch.testing.assert_close(
        *(AutoModel.from_pretrained(each)(**inputs)[0] for each in (tmp_path, stock_folders["bert"]))
    )


def test_gpt2_converts_there_and_back_and_writes_the_same(tmp_path):
    tiny_gpt2(tmp_path / "stock")
    hf_reprlearn.convert(tmp_path / "stock", model_type="gpt", output_dir=tmp_path / "ours")
    hf_reprlearn.convert(tmp_path / "ours", model_type="stock", output_dir=tmp_path / "back")
    stock, ours, back = (AutoModelForCausalLM.from_pretrained(tmp_path / each) for each in ("stock", "ours", "back"))
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "ours")
    assert_same_logits(ours, stock, tokenizer(TEXTS, padding=True, return_tensors="pt"))
    assert_same_weights(back, stock)
    inputs = tokenizer(TEXTS, padding=True, padding_side="left", return_tensors="pt")
    for beams in (1, 3):
        search = {"max_new_tokens": 6, "num_beams": beams, "pad_token_id": tokenizer.pad_token_id}
        assert torch.equal(ours.generate(**inputs, **search), stock.generate(**inputs, **search))


def test_what_has_no_twin_is_refused(stock_folders, tmp_path):
    with pytest.raises(UserError, match="is a roberta model"):
        hf_reprlearn.convert(stock_folders["roberta"], model_type="bert", output_dir=tmp_path)
    with pytest.raises(UserError, match="attention_type='full'"):
        convert_gpt.to_stock(AutoModel.from_config(gpt(attention_type="window")[0]))


@pytest.mark.parametrize(
    ("name", "stock_class", "converter"),
    [
        ("google-bert/bert-base-cased", BertForPreTraining, convert_bert),
        ("openai-community/gpt2", GPT2LMHeadModel, convert_gpt),
    ],
    ids=["bert", "gpt2"],
)
def test_published_weights_give_the_stock_logits(name, stock_class, converter, hub):
    stock = stock_class.from_pretrained(name)
    ours = converter.from_stock(stock)
    assert_same_logits(ours, stock, AutoTokenizer.from_pretrained(name)(TEXTS[:1], return_tensors="pt"))
    assert_same_weights(converter.to_stock(ours), stock)
