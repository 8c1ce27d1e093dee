"""Inputs and options of stock models: `inputs_embeds`, flattened batches, checkpointing and `attn_implementation`."""

from functools import partial, reduce
from operator import getitem

import pytest
import torch
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, DataCollatorWithFlattening

from hf_reprlearn import UserError
from hf_reprlearn.modeling.stack import StackConfig
from tests.conformance.cases import CASES
from tests.support import scramble

assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4)
EACH_CLASS = list({(case.model_class, case.device): case for case in reversed(CASES)}.values())


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def of_type(case, model_types):
    return case.model_class.config_class.model_type.removeprefix("reprlearn-") in model_types


def is_stack(case):
    return issubclass(case.model_class.config_class, StackConfig)


def result(case, output):
    return reduce(getitem, case.outputs[0].split("."), output)


def objective(output):
    return output["loss"] if "loss" in output else output.last_hidden_state.sin().sum()


# The architectures that refuse `inputs_embeds`, and why.
WITHOUT_EMBEDDINGS = {
    "elmo": "reads only characters",
    "bow": "has scores for n-grams, and no vectors",
    "feature-crf": "has scores for attributes, and no vectors",
    **dict.fromkeys(("static", "cbow", "skipgram", "fasttext", "glove"), "is the table of vectors itself"),
}


def splits_pairs(case, model):
    """Such a model refuses them too, since it finds the two texts by their ids."""
    return of_type(case, ["bidaf"]) or (case.is_pair and model.config.head != "joint")


@over([case for case in EACH_CLASS if case.reads_text])
def test_inputs_embeds_stand_for_input_ids(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    others = {name: values for name, values in batch.items() if name != "input_ids"}
    if of_type(case, WITHOUT_EMBEDDINGS):
        with pytest.raises(UserError, match="inputs_embeds"):
            model(**batch, inputs_embeds=torch.zeros(*batch["input_ids"].shape, 8, device=case.device))
        return
    expected = scramble(model)(**batch)
    embedded = model.get_input_embeddings()(batch["input_ids"]).detach().requires_grad_()
    if splits_pairs(case, model):
        with pytest.raises(UserError, match="inputs_embeds"):
            model(**others, inputs_embeds=embedded)
        return
    actual = model(**others, inputs_embeds=embedded)
    assert_close(result(case, actual), result(case, expected))
    assert_close(objective(actual), objective(expected))
    assert torch.autograd.grad(objective(actual), embedded)[0].any()
    with pytest.raises(ValueError, match="inputs_embeds"):
        model(**batch, inputs_embeds=embedded)


@over([case for case in EACH_CLASS if case.translates])
def test_decoder_inputs_embeds_stand_for_decoder_input_ids(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    ids = scramble(model).prepare_decoder_input_ids_from_labels(batch["labels"])
    embedded = model.get_input_embeddings()(ids)
    assert_close(model(**batch, decoder_inputs_embeds=embedded).logits, model(**batch).logits)
    assert not torch.allclose(model(**batch, decoder_inputs_embeds=2 * embedded).loss, model(**batch).loss)
    with pytest.raises(UserError, match="only one of"):
        model(**batch, decoder_input_ids=ids, decoder_inputs_embeds=embedded)


TEXTS = [[4, 5, 6, 7, 8, 9, 10], [11], [12, 13, 5]]
FLATTENINGS = {
    "positions": {},
    "seq_idx": {"return_position_ids": False, "return_seq_idx": True},
    "cu_seq_lens": {"return_position_ids": False, "return_flash_attn_kwargs": True},
    "all": {"return_seq_idx": True, "return_flash_attn_kwargs": True, "separator_id": 2},
}
READ_FLATTENED = [
    case
    for case in CASES
    if case.auto_class is AutoModelForCausalLM
    or (is_stack(case) and case.auto_class in (AutoModel, AutoModelForMaskedLM))
]


def flattened(case, **options):
    batch = DataCollatorWithFlattening(**options)([{"input_ids": ids} for ids in TEXTS])
    return {name: values.to(case.device) if torch.is_tensor(values) else values for name, values in batch.items()}


@over(READ_FLATTENED)
def test_flattened_texts_give_what_they_give_alone(case):
    model, texts = scramble(case.build()[0]), [torch.tensor([ids], device=case.device) for ids in TEXTS]
    expected = torch.cat([result(case, model(ids)) for ids in texts], dim=1)
    for options in FLATTENINGS.values():
        batch = flattened(case, **options)
        labels = batch.pop("labels")
        assert_close(result(case, model(**batch)), expected)
        if case.auto_class is AutoModelForCausalLM:
            total = sum(model(ids, labels=ids, num_items_in_batch=1).loss for ids in texts)
            assert_close(model.train()(**batch, labels=labels).loss, total / (sum(map(len, TEXTS)) - len(TEXTS)))
            model.eval()


@over([case for case in EACH_CLASS if case.reads_text])
def test_positions_that_start_again_are_never_ignored(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    positions = torch.arange(batch["input_ids"].size(-1), device=case.device).expand_as(batch["input_ids"]) % 2
    whole = objective(scramble(model)(**batch))
    try:
        assert not torch.equal(objective(model(**batch, position_ids=positions)), whole)
    except UserError as refusal:
        assert "position_ids" in str(refusal) or "flattened" in str(refusal)


# The architectures that refuse to checkpoint activations, and why.
WITHOUT_LAYERS = dict.fromkeys(
    ("bow", "feature-crf", "dan", "mlp", "static", "cbow", "skipgram", "fasttext", "glove"),
    "keeps hardly more than its inputs for the backward pass",
)


def step(model, batch):
    """Return the gradients, and how many numbers the forward pass kept for them."""
    torch.manual_seed(0)
    model.zero_grad()
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()) or kept, lambda kept: kept):
        loss = objective(model(**batch))
    loss.backward()
    return {name: weights.grad for name, weights in model.named_parameters()}, sum(sizes)


@over(EACH_CLASS)
@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_")
def test_activation_checkpointing_keeps_less_for_equal_gradients(case):
    model, tokenizer = case.build()
    if of_type(case, WITHOUT_LAYERS):
        with pytest.raises(ValueError, match="does not support"):
            model.gradient_checkpointing_enable()
        return
    for module in scramble(model).train().modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.2
    batch = case.batch(tokenizer)
    expected, kept = step(model, batch)
    model.gradient_checkpointing_enable()
    actual, kept_now = step(model, batch)
    assert_close(actual, expected)
    assert kept_now < kept


def fused_calls(monkeypatch):
    calls, fused = [], nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        nn.functional, "scaled_dot_product_attention", lambda *args, **kwargs: calls.append(1) or fused(*args, **kwargs)
    )
    return calls


def has_own_layers(case):
    """The other heads add no attention to their encoder's."""
    return case.auto_class is AutoModel or case.model_class.predicts_words


def has_softmax_attention(case):
    return of_type(case, ["composite"]) or (is_stack(case) and not case.name.startswith("performer"))


@over([case for case in EACH_CLASS if has_softmax_attention(case) and has_own_layers(case)])
def test_attn_implementation_chooses_the_kernel(case, monkeypatch, tmp_path):
    (model, tokenizer), calls = case.build(), fused_calls(monkeypatch)
    batch = case.batch(tokenizer)
    scramble(model).save_pretrained(tmp_path)
    model = case.auto_class.from_pretrained(tmp_path, attn_implementation="eager").to(case.device)
    expected = objective(model(**batch))
    assert not calls
    model.set_attn_implementation("sdpa")
    assert_close(objective(model(**batch)), expected)
    assert calls


@over([case for case in EACH_CLASS if case.auto_class is AutoModel and not of_type(case, ["composite"])])
def test_a_kernel_that_a_model_lacks_is_refused(case):
    for name in "flash_attention_2", "flex_attention":
        with pytest.raises(ValueError, match=r"(?i)attention"):
            AutoModel.from_config(case.variant()[0], attn_implementation=name)
