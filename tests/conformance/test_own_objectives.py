"""Models whose loss is no plain cross-entropy of their logits: what they take from a caller, and what they refuse."""

from functools import partial

import pytest
import torch
from transformers import AutoModelForPreTraining, Trainer, TrainingArguments

from hf_reprlearn import UserError
from tests.conformance.cases import CASES, WITH_OBJECTIVES
from tests.support import scramble

EACH_CLASS = list({(case.model_class, case.device): case for case in reversed(CASES)}.values())
PLAIN_NUMERIC = [case for case in CASES if case.name.startswith("mlp-autoencoding")]
OWN_LOSS = [case for case in CASES if case.auto_class is AutoModelForPreTraining and case not in PLAIN_NUMERIC]
OWN_LOSS = [case for case in OWN_LOSS if not case.reads_images]  # a pretext task's is plain
OWN_LOSS += [*WITH_OBJECTIVES, *(case for case in CASES if case.name.startswith("mlp-one_vs_all"))]


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def named(*names):
    return over([case for case in CASES if case.name.startswith(names)])


def trainer(case, model, tokenizer, folder, loss=None, **arguments):
    arguments |= {"max_steps": 1, "remove_unused_columns": False, "save_strategy": "no", "disable_tqdm": True}
    arguments = TrainingArguments(folder, use_cpu=case.device == "cpu", **arguments)
    return Trainer(model, arguments, partial(case.collate, tokenizer), case.rows, case.rows, compute_loss_func=loss)


def squared_error(outputs, labels, num_items_in_batch):
    return (outputs.reconstruction - labels).square().mean()


@over(OWN_LOSS)
def test_a_trainer_that_withholds_the_labels_is_stopped(case, tmp_path):
    model, tokenizer = case.build()
    smoothing = trainer(case, model, tokenizer, tmp_path, label_smoothing_factor=0.1)
    for step in (smoothing.train, smoothing.evaluate, trainer(case, model, tokenizer, tmp_path, squared_error).train):
        with pytest.raises(UserError, match=r"keeps the labels from .* would lack"):
            step()


@over(PLAIN_NUMERIC)
def test_a_plain_autoencoder_of_numbers_trains_on_a_loss_of_the_users_but_has_nothing_to_smooth(case, tmp_path):
    model, tokenizer = case.build()
    before = [weights.clone() for weights in model.parameters()]
    trainer(case, model, tokenizer, tmp_path, squared_error).train()
    assert not any(map(torch.equal, before, model.parameters()))
    with pytest.raises(KeyError, match="label_smoothing_factor"):
        trainer(case, model, tokenizer, tmp_path, label_smoothing_factor=0.1).train()


@named("mlp-softmax")
@pytest.mark.parametrize("term", [{"l2_penalty": 0.1}, {"class_weights": {"odd": 2.0}}], ids=["l2", "class-weights"])
def test_a_classifier_of_numbers_is_smoothed_unless_a_term_would_be_lost(case, term, tmp_path):
    model, tokenizer = case.build()
    run, batch = trainer(case, model, tokenizer, tmp_path, label_smoothing_factor=0.1), case.batch(tokenizer)
    expected = torch.nn.functional.cross_entropy(model(**batch).logits, batch["labels"], label_smoothing=0.1)
    assert run.evaluate()["eval_loss"] == pytest.approx(expected.item(), rel=1e-4)
    model.config.update(term)
    with pytest.raises(UserError, match=r"would lack the (L2 penalty|class weights)"):
        run.train()


@over(EACH_CLASS)
def test_an_unknown_argument_is_refused(case):
    model, tokenizer = case.build()
    with pytest.raises(UserError, match="no use for `head_mask`"):
        model(**case.batch(tokenizer), head_mask=torch.ones(1, device=case.device))


@named("bigrams", "bidaf-on-words-encoder", "bow-pooled", "skipgram", "glove", "static-encoder")
def test_a_model_that_needs_the_ids_refuses_their_vectors(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    with pytest.raises(UserError, match="inputs_embeds"):
        model(inputs_embeds=model.get_input_embeddings()(batch.pop("input_ids")), **batch)


@named("luong-autoencoding", "bowman")
def test_an_autoencoder_encodes_vectors_unless_it_fits_its_codes_to_the_tokens(case):
    model, tokenizer = case.build()
    ids = case.batch(tokenizer, case.rows[:1])["input_ids"]
    embedded = scramble(model).get_input_embeddings()(ids)
    if case.is_variational:
        with pytest.raises(UserError, match="Pass `input_ids`, or call the model with `labels`"):
            model(inputs_embeds=embedded)
        return
    torch.testing.assert_close(model(inputs_embeds=embedded).codes, model(ids).codes)
    assert torch.equal(model.generate(inputs_embeds=embedded, max_new_tokens=4), model.generate(ids, max_new_tokens=4))


@over([case for case in EACH_CLASS if not case.model_class.predicts_words])
def test_a_vocabulary_is_resized_without_changing_a_result_or_the_way_out_is_named(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    expected = scramble(model)(**batch)
    kind = model.config.model_type.removeprefix("reprlearn-")
    refusals = dict.fromkeys(("cbow", "skipgram", "fasttext", "glove"), "inherit_vectors")
    refusals |= {"bow": "with_words", "elmo": "only characters", "mlp": "no vocabulary", "feature-crf": "embeddings"}
    refusals |= {"cnn": "no vocabulary"}
    if kind in refusals:
        with pytest.raises((UserError, NotImplementedError), match=refusals[kind]):
            model.resize_token_embeddings(400)
        return
    size = model.config.get_text_config().vocab_size + 3
    assert model.resize_token_embeddings(size, mean_resizing=False).num_embeddings == size
    torch.testing.assert_close(dict(model(**batch)), dict(expected))
    case.model_class(model.config).load_state_dict(model.state_dict())
