"""What the heads that predict words share with stock ones: losses outside the model, and the output embeddings."""

import copy
from functools import partial

import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from torch import nn
from torch.nn import functional
from transformers import (
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    DataCollatorForSeq2Seq,
    GPT2Config,
    GPT2LMHeadModel,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from hf_reprlearn import UserError
from tests.conformance.cases import CASES
from tests.support import scramble

assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4)
SMOOTHING = 0.1


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def each_class(cases):
    return list({(case.model_class, case.device): case for case in reversed(cases)}.values())


PREDICTING = [case for case in CASES if case.model_class.predicts_words]
CAUSAL = each_class([case for case in CASES if case.auto_class is AutoModelForCausalLM])
MASKED = each_class([case for case in CASES if case.auto_class is AutoModelForMaskedLM])
TRANSLATORS = each_class([case for case in CASES if case.translates])


def trainer_for(case, model, folder, smoothing=SMOOTHING, **options):
    arguments = Seq2SeqTrainingArguments(
        folder,
        use_cpu=case.device == "cpu",
        label_smoothing_factor=smoothing,
        max_steps=2,
        predict_with_generate=True,
        learning_rate=1e-2,
        save_strategy="no",
        disable_tqdm=True,
    )
    return Seq2SeqTrainer(model, arguments, **options)


def trainers_loss(trainer, model, batch):
    count = trainer._get_num_items_in_batch([batch], batch["labels"].device)
    return trainer.compute_loss(model.train(), dict(batch), num_items_in_batch=count)


def smoothed(logits, labels):
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), label_smoothing=SMOOTHING)


def counting(case):
    ids = torch.arange(4, 14, device=case.device).view(2, 5)
    return {"input_ids": ids, "labels": ids}


def as_subclass(model):
    """As a user's subclass, or the one that FSDP makes."""
    return type("Renamed", (type(model),), {})(model.config).to(model.device)


WRAPPERS = {
    "alone": lambda model: model,
    "subclass": as_subclass,
    "lora": lambda model: get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", target_modules=["input_ids"])),
    "compiled": lambda model: torch.compile(model, backend="eager"),
}


@over(CAUSAL)
@pytest.mark.filterwarnings("ignore:Model has `tie_word_embeddings=True`")
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_label_smoothing_scores_the_next_token(case, wrapper, tmp_path):
    model, batch = WRAPPERS[wrapper](scramble(case.build()[0])), counting(case)
    with torch.compiler.set_stance("force_eager"):  # it is the wrapper that hides the class from Trainer
        expected = smoothed(model(input_ids=batch["input_ids"]).logits[:, :-1], batch["labels"][:, 1:])
        assert_close(trainers_loss(trainer_for(case, model, tmp_path), model, batch), expected)


def test_that_is_the_loss_of_a_stock_model(tmp_path):
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    case, config = CAUSAL[0], GPT2Config(vocab_size=20, n_embd=8, n_layer=1, n_head=2, **no_dropout)
    model, batch = scramble(GPT2LMHeadModel(config)).to(case.device), counting(case)
    expected = smoothed(model(batch["input_ids"]).logits[:, :-1], batch["labels"][:, 1:])
    assert_close(trainer_for(case, model, tmp_path).compute_loss(model, batch), expected)


@over(CAUSAL)
def test_a_loss_function_gets_unshifted_logits_as_from_a_stock_model(case, tmp_path):
    def next_token_loss(outputs, labels, num_items_in_batch):
        scores = outputs["logits"][:, :-1].flatten(0, 1)
        return functional.cross_entropy(scores, labels[:, 1:].flatten(), reduction="sum") / num_items_in_batch

    model, batch = scramble(case.build()[0]), counting(case)
    trainer = trainer_for(case, model, tmp_path, smoothing=0, compute_loss_func=next_token_loss)
    assert_close(trainers_loss(trainer, model, batch), model(**batch).loss)


@over(MASKED)
def test_a_masked_model_is_smoothed_unless_that_would_drop_a_term_of_its_loss(case, tmp_path):
    model, tokenizer = case.build()
    batch, trainer = case.batch(tokenizer), trainer_for(case, scramble(model), tmp_path)
    with pytest.raises(UserError, match="label_smoothing_factor"):
        trainers_loss(trainer, model, batch)
    del batch["is_random_next"]
    expected = smoothed(model.eval()(**batch).logits, batch["labels"])
    assert_close(trainers_loss(trainer, model, batch), expected)


@over(TRANSLATORS)
def test_a_translator_is_smoothed_by_the_stock_trainer_and_collator(case, tmp_path):
    model, tokenizer = case.build()
    rows = [dict(tokenizer(" ".join(row["tokens"]), text_target=" ".join(row["tokens"][:2]))) for row in case.rows]
    collate = DataCollatorForSeq2Seq(tokenizer, scramble(model))
    trainer = trainer_for(case, model, tmp_path, train_dataset=rows, data_collator=collate)
    batch = collate(rows).to(case.device)
    expected = smoothed(model(**batch).logits, batch["labels"])
    assert_close(trainers_loss(trainer, model, batch), expected)
    trainer.train()
    assert trainers_loss(trainer, model, batch) < expected
    assert trainer.predict(rows, max_new_tokens=2).predictions.shape[0] == len(rows)
    with pytest.raises(UserError, match=r"DataCollatorForSeq2Seq\(tokenizer, model\)"):
        trainers_loss(trainer, model, DataCollatorForSeq2Seq(tokenizer)(rows).to(case.device))


@over(each_class(PREDICTING))
def test_logits_that_training_left_out_say_how_to_get_them(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    plain, step = scramble(model).train()(**batch), batch | {"num_items_in_batch": 7}
    assert plain.logits.requires_grad  # as a `compute_loss` of the user's own calls it
    assert_close(model(**batch, output_logits=False).loss, plain.loss)
    output = model(**step)
    assert "logits" not in output
    for use in (
        lambda: output.logits.view(-1),
        lambda: output["logits"][:, :-1],
        lambda: functional.cross_entropy(output.get("logits"), batch["labels"]),
        lambda: type(output)(dict(output)).logits / 2,  # as accelerate rebuilds an output under mixed precision
    ):
        with pytest.raises(UserError, match="output_logits=True"):
            use()
    asked = model(**step, output_logits=True)
    assert asked.logits.requires_grad
    assert_close(asked.loss, output.loss)


@over(CAUSAL)
def test_prompt_tuning_trains_and_generates(case):
    base = scramble(case.build()[0])
    shape = {"token_dim": base.config.embedding_size, "num_attention_heads": 1}  # PEFT cannot guess an LSTM's
    model = get_peft_model(base, PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3, **shape))
    batch = counting(case)
    model.train()(**batch).loss.backward()
    (prompt,) = (weights for weights in model.parameters() if weights.requires_grad)
    assert prompt.grad.abs().sum(1).all()
    ids, options = batch["input_ids"], {"max_new_tokens": 4, "min_new_tokens": 4}
    embedded = torch.cat([prompt.expand(len(ids), -1, -1), base.eval().get_input_embeddings()(ids)], dim=1)
    written = model.eval().generate(input_ids=ids, attention_mask=torch.ones_like(ids), **options)
    assert torch.equal(written[:, -4:], base.generate(inputs_embeds=embedded, **options))


@over(CAUSAL + TRANSLATORS)
def test_generation_from_embeddings_equals_that_from_ids(case):
    model, tokenizer = case.build()
    tokenizer.padding_side = "left"
    ids, mask = (case.batch(tokenizer)[name] for name in ("input_ids", "attention_mask"))
    write = partial(scramble(model).generate, attention_mask=mask, max_new_tokens=4, min_new_tokens=4, num_beams=2)
    assert torch.equal(write(inputs_embeds=model.get_input_embeddings()(ids))[:, -4:], write(ids)[:, -4:])


@over(CAUSAL + TRANSLATORS)
def test_a_stock_cache_is_refused(case):
    model, tokenizer = case.build()
    with pytest.raises(UserError, match="cannot go on from a tuple"):
        model(**case.batch(tokenizer), past_key_values=((torch.zeros(1),),))


def built(case, tied):
    """Return a model, and a batch for it. Where its config has no choice, it is tied as it always is."""
    model, tokenizer = case.build()
    if model.config.reads_word_ids and hasattr(type(model.config), "tie_word_embeddings"):
        model.config.tie_word_embeddings = tied
        model = case.model_class(model.config).to(case.device)
    return scramble(model), case.batch(tokenizer)


def reloaded(case, model, folder):
    model.save_pretrained(folder)
    return case.auto_class.from_pretrained(folder).to(case.device)


@over(each_class(PREDICTING))
@pytest.mark.parametrize("tied", [True, False], ids=["tied", "untied"])
def test_a_resized_model_keeps_its_logits_and_reloads(case, tied, tmp_path):
    model, batch = built(case, tied)
    before = model(**batch).logits.detach()
    size = before.size(-1)
    model.resize_token_embeddings(size + 3, mean_resizing=tied)
    assert model(**batch).logits.size(-1) == size + 3
    model.resize_token_embeddings(pad_to_multiple_of=64)
    grown = model(**batch).logits.detach()
    assert grown.size(-1) == model.config.get_text_config().vocab_size == -(-(size + 3) // 64) * 64
    assert_close(grown[..., :size], before)
    assert_close(reloaded(case, model, tmp_path)(**batch).logits, grown)
    model.train()(**batch).loss.backward()
    assert model.get_output_embeddings().weight.grad[-1].any()
    model.eval().resize_token_embeddings(size)
    assert_close(reloaded(case, model, tmp_path)(**batch).logits, before)


@over(each_class(PREDICTING))
def test_the_output_embeddings_are_read_and_replaced(case, tmp_path):
    model, batch = built(case, tied=True)
    keys, layer = list(model.state_dict()), model.get_output_embeddings()
    assert layer in set(model.modules())
    assert list(model.state_dict()) == keys
    if model.config.reads_word_ids:
        assert layer.weight is model.get_input_embeddings().weight
        twin = copy.deepcopy(model)
        assert twin.get_output_embeddings().weight is twin.get_input_embeddings().weight
    if isinstance(layer.transform, nn.Linear):  # a projection that an untied model does not have
        with pytest.raises(UserError, match="tie_word_embeddings=False"):
            model.set_output_embeddings(nn.Linear(*layer.weight.T.shape, bias=False))
        model, batch = built(case, tied=False)
    old, before = model.get_output_embeddings(), model(**batch).logits
    new = nn.Linear(*old.weight.T.shape, bias=old.bias is not None, device=case.device)
    new.load_state_dict({name: 2 * getattr(old, name) for name in new.state_dict()})
    model.set_output_embeddings(new)
    assert model.get_output_embeddings().weight is new.weight
    assert_close(reloaded(case, model, tmp_path)(**batch).logits, 2 * before, rtol=1e-3, atol=1e-3)
    with pytest.raises(UserError, match="resize_token_embeddings"):
        model.set_output_embeddings(nn.Linear(new.in_features, 3))
