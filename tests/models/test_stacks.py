"""The Transformer, BERT and GPT: positions, compilation, and layers that are moved or wrapped."""

import pickle
from functools import partial

import pytest
import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, AutoModelForSeq2SeqLM

from benchmarks.counters import synchronisations
from hf_reprlearn import UserError
from hf_reprlearn.models.gpt.converter import to_stock
from tests.conformance.batches import causal_batch, encoder_batch, masked_batch, translation_batch
from tests.conformance.cases import bert, gpt, transformer
from tests.support import ROWS, scramble

assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4)
translator = partial(transformer, for_words=False, num_decoder_layers=2)
MODELS = {
    "encoder": (AutoModel, partial(transformer, attention_type="window", attention_window=2), encoder_batch),
    "gpt": (AutoModelForCausalLM, gpt, causal_batch),
    "performer": (AutoModelForCausalLM, partial(gpt, attention_type="performer"), causal_batch),
    "bert": (AutoModelForMaskedLM, partial(bert, next_sentence_head=True), masked_batch),
    "translator": (AutoModelForSeq2SeqLM, translator, translation_batch),
    "untied": (AutoModelForSeq2SeqLM, partial(translator, tie_word_embeddings=False), translation_batch),
}


def build(name, side="right", **shape):
    torch.manual_seed(0)
    auto_class, variant, collate = MODELS[name]
    config, tokenizer = variant(**shape)
    tokenizer.padding_side = side
    return scramble(auto_class.from_config(config)), collate(tokenizer, ROWS)


def test_given_positions_are_used_as_by_a_stock_model():
    model, ids = build("gpt")[0], torch.tensor([[4, 5, 6], [7, 8, 9]])
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "position_ids": torch.tensor([[2, 3, 9]])}
    assert_close(model(**inputs).logits, to_stock(model).eval()(**inputs).logits)
    with pytest.raises(UserError, match="64 positions"):
        model(ids, position_ids=torch.tensor([[2, 3, 64]]))


def test_flattened_rows_may_be_padded_and_longer_than_the_positions():
    model = build("gpt", num_learned_positions=3)[0]
    ids, positions = torch.tensor([[0, 4, 5, 6, 7], [8, 9, 4, 5, 0]]), torch.tensor([[0, 0, 1, 0, 1], [0, 1, 2, 0, 0]])
    inputs = {"attention_mask": ids > 0, "position_ids": positions}
    output = model(ids, **inputs, output_attentions=True, output_hidden_states=True)
    weights = torch.zeros_like(output.attentions[0])
    for row, text in (0, slice(1, 3)), (0, slice(3, 5)), (1, slice(0, 3)), (1, slice(3, 4)):
        alone = model(ids[row, None, text], output_attentions=True, output_hidden_states=True)
        assert_close(output.logits[row, text], alone.logits[0])
        assert_close(output.hidden_states[0][row, text], alone.hidden_states[0][0])
        weights[row, :, text, text] = alone.attentions[0][0]
    assert_close(output.attentions[0], weights)
    with pytest.raises(UserError, match="use_cache=False"):
        model(ids, **inputs, use_cache=True)


@pytest.mark.parametrize("name", MODELS)
def test_keeping_the_padding_as_an_accelerator_does_changes_nothing(name, monkeypatch):
    def run():
        output = model.eval()(**batch)
        loss = model.train()(**batch)[0].sin().sum()
        return output.get("logits", output[0]), loss, torch.autograd.grad(loss, list(model.parameters()))

    model, batch = build(name, side="left")
    expected = run()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert_close(run(), expected)


@pytest.mark.parametrize("name", ["encoder", "translator"])
def test_a_training_step_never_waits_for_an_accelerator(name):
    model, batch = build(name, positions="learned")
    assert not synchronisations(lambda: model.train()(**batch)[0].sum().backward(), model, batch)


def test_reading_on_from_a_cache_never_waits_for_an_accelerator():
    model, batch = build("gpt", side="left")
    ids, mask = batch["input_ids"], batch["attention_mask"]

    def read():
        cache = model(ids[:, :-1], mask[:, :-1], use_cache=True).cache
        model(ids[:, -1:], mask, cache=cache, use_cache=True)

    assert not synchronisations(read, model, batch)


def test_the_encoder_compiles_to_one_graph():
    model, batch = build("encoder", attention_type="full")
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert_close(compiled(**batch).last_hidden_state, model(**batch).last_hidden_state)


@pytest.mark.parametrize("name", ["gpt", "bert", "translator", "untied"])
def test_offloaded_layers_are_used_only_through_their_forward(name, tmp_path):
    """A `device_map` loads a module's weights while it is called, as FSDP does."""
    model, batch = build(name)
    model.save_pretrained(tmp_path)
    places = dict.fromkeys((part for part, _ in model.named_children()), "disk")
    options = {"device_map": places, "offload_folder": tmp_path / "offloaded"}
    loaded = type(model).from_pretrained(tmp_path, **options)
    assert all(weights.is_meta for weights in loaded.parameters())
    assert loaded._no_split_modules == {type(loaded.encoder.stack.layers[0]).__name__}
    assert_close(loaded(**batch).logits, model(**batch).logits)
    assert_close(loaded(**batch, output_logits=False).loss, model(**batch).loss)


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_")
@pytest.mark.parametrize(("every", "runs"), [(1, [2, 2, 2]), (2, [2, 1, 2])])
def test_the_options_of_checkpointing_reach_the_layers(every, runs):
    (model, batch), calls = build("translator", num_decoder_layers=3), []
    expected = torch.autograd.grad(model.train()(**batch).loss, list(model.parameters()))
    model.gradient_checkpointing_enable({"use_reentrant": True}, every_n_layers=every)
    for layer in model.decoder.layers:
        layer.register_forward_pre_hook(lambda layer, _: calls.append(layer))
    assert_close(torch.autograd.grad(model(**batch).loss, list(model.parameters())), expected)
    assert [calls.count(layer) for layer in model.decoder.layers] == runs


def test_attentions_and_hidden_states_need_no_other_kernel_and_leave_a_model_picklable(tmp_path):
    model, batch = build("gpt")
    model.config.output_attentions = model.config.output_hidden_states = True
    model.get_output_embeddings()
    expected = model(**batch)
    model.save_pretrained(tmp_path)
    for copy in pickle.loads(pickle.dumps(model)), type(model).from_pretrained(tmp_path):
        assert_close(copy(**batch).attentions, expected.attentions)
    assert "logits" not in pickle.loads(pickle.dumps(model(**batch, output_logits=False)))


def test_added_tokens_are_not_dropped_as_rare():
    model = build("gpt", rare_word_dropout=1, unk_token_id=1)[0]
    table = model.resize_token_embeddings(model.config.vocab_size + 1).train()
    assert torch.equal(table(torch.tensor([model.config.vocab_size - 1]))[0], table.weight[-1])
