"""What the heads for words, texts and answers promise to a `Trainer` script of a user's own, and to PEFT."""

import copy
from functools import partial

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import DataCollatorWithFlattening, Trainer, TrainingArguments

from hf_reprlearn import UserError
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.sequence_classification import ScoringMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.modeling.word_heads import WordHeadMixin
from tests.conformance.cases import CASES
from tests.conformance.replicas import OneDeviceParallel
from tests.support import scramble

TASK_TYPES = {TokenClassificationMixin: "TOKEN_CLS", ScoringMixin: "SEQ_CLS", QuestionAnsweringMixin: "QUESTION_ANS"}
HEADS = [case for case in CASES if issubclass(case.model_class, (*TASK_TYPES, WordHeadMixin))]
OF_EACH_CLASS = list({(case.model_class, case.device): case for case in reversed(HEADS)}.values())
ON_BERT = [case for case in HEADS if case.name.startswith("bert-")]
WITH_PENALTY = [case for case in HEADS if case.name.startswith(("on-bert-", "features-", "bow-pooled", "bow-choices"))]

assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4)


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def trainer(case, model, tokenizer, folder, loss=None, **arguments):
    arguments |= {"max_steps": 1, "remove_unused_columns": False, "save_strategy": "no", "disable_tqdm": True}
    arguments = TrainingArguments(folder, use_cpu=case.device == "cpu", learning_rate=0.1, **arguments)
    return Trainer(model, arguments, partial(case.collate, tokenizer), case.rows, case.rows, compute_loss_func=loss)


def own_loss(outputs, labels, num_items_in_batch):
    if labels is None:  # the Trainer leaves a reader its positions
        return outputs.loss
    return torch.nn.functional.cross_entropy(outputs.logits.flatten(0, -2), labels.flatten())


@over(ON_BERT + WITH_PENALTY)
@pytest.mark.parametrize("way", [{"label_smoothing_factor": 0.1}, {"loss": own_loss}], ids=["smoothing", "function"])
def test_a_loss_of_the_trainers_trains_the_whole_head_or_is_refused(case, way, tmp_path):
    model, tokenizer = case.build()
    before, run = copy.deepcopy(scramble(model).state_dict()), trainer(case, model, tokenizer, tmp_path, **way)
    if case in WITH_PENALTY or isinstance(model, WordHeadMixin):
        for step in (run.train, run.evaluate):
            with pytest.raises(UserError, match=r"keeps the labels from .* would lack"):
                step()
        return
    run.train()
    head = [name for name in before if name.startswith(model.head_name) and before[name].numel() > 1]
    assert head
    assert not [name for name in head if torch.equal(before[name], model.state_dict()[name])]
    assert 0 < run.evaluate()["eval_loss"] < 100


@over([case for case in ON_BERT if "siamese" in case.name])
@pytest.mark.parametrize(
    ("settings", "lost"), [({"class_weights": {"odd": 2.0}}, "class weights"), ({"in_batch_weight": 1}, "in-batch")]
)
def test_a_classifiers_further_terms_are_not_dropped(case, settings, lost, tmp_path):
    model, tokenizer = case.build()
    model.config.update(settings)
    run = trainer(case, model, tokenizer, tmp_path, label_smoothing_factor=0.1)
    run.data_collator = lambda rows: case.collate(tokenizer, rows) | {"together": torch.ones(len(rows))}
    with pytest.raises(UserError, match=lost):
        run.train()


@over(OF_EACH_CLASS)
def test_a_flattened_batch_is_refused(case):
    model, tokenizer = case.build()
    batch = {name: values[:1] for name, values in case.batch(tokenizer).items()}
    ids = batch["input_ids"].flatten(0, -2)[0].tolist()
    flat = DataCollatorWithFlattening()([{"input_ids": ids[:2]}, {"input_ids": ids[2:]}])
    with pytest.raises(UserError, match="several texts"):
        model(**batch, position_ids=flat["position_ids"].to(case.device))


@over(ON_BERT)
def test_a_head_on_a_stock_encoder_takes_vectors_and_positions_and_refuses_unknown_arguments(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    expected = scramble(model)(**batch).loss
    with pytest.raises(UserError, match="no use for `bbox`"):
        model(**batch, bbox=batch["input_ids"])
    positions = torch.arange(batch["input_ids"].size(-1), device=case.device)
    assert not torch.allclose(model(**batch, position_ids=positions + 1).loss, expected)
    if not case.is_pair:  # whose second texts are moved to the front with their positions
        assert_close(model(**batch, position_ids=positions).loss, expected)
    vectors = model.get_input_embeddings()(batch.pop("input_ids"))
    if case.is_pair:
        with pytest.raises(UserError, match="needs `input_ids`"):
            model(**batch, inputs_embeds=vectors)
    else:
        assert_close(model(**batch, inputs_embeds=vectors).loss, expected)


@over([case for case in ON_BERT if not issubclass(case.model_class, WordHeadMixin)])
@pytest.mark.parametrize("is_named", [False, True], ids=["by-task-type", "by-name-too"])
def test_lora_trains_saves_and_merges_the_whole_head(case, is_named, tmp_path):
    base, tokenizer = case.build()
    keys, batch = list(base.state_dict()), case.batch(tokenizer)
    batch.pop("token_type_ids")  # which PEFT keeps from a reader, also from a stock one
    size = sum(weights.numel() for name, weights in base.named_parameters() if not name.startswith("encoder."))
    task_type = next(name for mixin, name in TASK_TYPES.items() if isinstance(base, mixin))
    named = [base.head_name] if is_named else None
    config = LoraConfig(task_type=task_type, target_modules=["query", "value"], modules_to_save=named)
    model = get_peft_model(base, config).eval()
    trained = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    assert sum(weights.numel() for name, weights in trained.items() if ".encoder." not in name) == size
    for weights in trained.values():
        torch.nn.init.normal_(weights, std=0.3)
    expected = model(**batch)
    expected.loss.backward()
    assert all(weights.grad is not None for weights in trained.values())

    model.save_pretrained(tmp_path)
    loaded = PeftModel.from_pretrained(case.build()[0], tmp_path).eval()
    assert_close(dict(loaded(**batch)), dict(expected))
    merged = loaded.merge_and_unload()
    assert list(merged.state_dict()) == keys
    assert_close(dict(merged(**batch)), dict(expected), atol=1e-3)


@over([case for case in ON_BERT if "coref" in case.name])
def test_a_document_is_not_cut_between_replicas(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer) | {"continues": torch.tensor([0, 1, 1, 0], device=case.device)}
    with pytest.raises(UserError, match="cut a document"):
        OneDeviceParallel(model)(**batch)
