"""A stock encoder under our heads has the habits of a stock model."""

import copy
import json
import pickle

import pytest
import torch
from datasets import Dataset
from peft import (
    AutoPeftModel,
    AutoPeftModelForTokenClassification,
    LoraConfig,
    PeftModel,
    PromptTuningConfig,
    get_peft_model,
)
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForTokenClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
)

from hf_reprlearn import (
    CompositeConfig,
    CompositeForQuestionAnswering,
    CompositeForSequenceClassification,
    CompositeForTokenClassification,
    CompositeModel,
    TaggingCollator,
    UserError,
    WordTokenizer,
)
from tests.conformance.cases import CASES
from tests.support import LABELS, ROWS, save_stock, scramble

SHAPE = {"vocab_size": 300, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
NAMED = dict(enumerate(LABELS))
LORA = {"target_modules": ["query", "value"], "init_lora_weights": False}


def stock(kind, folder):
    """Save an encoder without a tokenizer."""
    torch.manual_seed(0)
    scramble(AutoModel.from_config(AutoConfig.for_model(kind, **SHAPE))).save_pretrained(folder)
    return folder


@pytest.fixture
def tagger(stock_folders):
    return CompositeForTokenClassification.from_encoder_pretrained(stock_folders["bert"], LABELS)


@pytest.fixture(scope="module")
def batch(stock_folders):
    return TaggingCollator(WordTokenizer.from_hub(stock_folders["bert"]), LABELS)(ROWS)


def randomised(model):
    for weights in model.parameters():
        if weights.requires_grad:
            torch.nn.init.normal_(weights, std=0.3)
    return model.eval()


def test_a_decoder_reads_the_whole_word_however_it_is_built(tmp_path):
    ids, words = torch.tensor([[5, 6], [5, 7]]), torch.zeros(2, 2, dtype=torch.long)
    built = CompositeForTokenClassification.from_encoder_pretrained(stock("llama", tmp_path / "stock"), LABELS)
    config = CompositeConfig(encoder_config=built.config.encoder_config, id2label=NAMED)
    for model in built, scramble(CompositeForTokenClassification(config)):
        assert not torch.allclose(*model(ids, word_ids=words).emissions[:, 0])

    built.save_pretrained(tmp_path)
    assert CompositeConfig.from_pretrained(tmp_path).tags_last_token
    saved = json.loads((tmp_path / "config.json").read_text())
    del saved["tags_last_token"]
    (tmp_path / "config.json").write_text(json.dumps(saved))
    earlier = CompositeForTokenClassification.from_pretrained(tmp_path)
    torch.testing.assert_close(*earlier(ids, word_ids=words).emissions[:, 0])


@pytest.mark.parametrize("with_lora", [False, True], ids=["whole", "lora"])
def test_the_trainer_keeps_the_encoders_own_inputs_for_every_head(with_lora, tmp_path):
    row = {"input_ids": [5, 6], "bbox": [[1, 2, 30, 40]] * 2, "position_ids": [0, 1], "comment": 1}
    layout = AutoConfig.for_model("layoutlm", **SHAPE)
    for model_class, case in {case.model_class: case for case in CASES if case.name.startswith("bert-")}.items():
        model = model_class(CompositeConfig(encoder_config=layout, sep_token_id=3, **case.settings))
        model = get_peft_model(model, LoraConfig(**LORA)) if with_lora else model
        trainer = Trainer(model, TrainingArguments(tmp_path), train_dataset=Dataset.from_list([row]))
        assert next(iter(trainer.get_train_dataloader())).keys() == row.keys() - {"comment"}, model_class


def test_boxes_stay_with_their_tokens_under_left_padding_and_in_split_pairs(tmp_path):
    source, ids = stock("layoutlm", tmp_path), torch.tensor([[2, 7, 3, 8, 9, 3]])
    boxes = 10 * torch.arange(6)[None, :, None] + torch.arange(4)
    expected = AutoModel.from_pretrained(source)(ids[:, 2:], bbox=boxes[:, 2:]).last_hidden_state
    padded = CompositeModel.from_encoder_pretrained(source)(ids, torch.tensor([[0, 0, 1, 1, 1, 1]]), bbox=boxes)
    torch.testing.assert_close(padded.last_hidden_state[:, 2:], expected)

    model = CompositeForSequenceClassification.from_encoder_pretrained(source, is_pair=True, sep_token_id=3)
    second = model(ids, bbox=boxes, output_hidden_states=True).hidden_states[-1][1]
    torch.testing.assert_close(second, model.encoder(ids[:, 3:], bbox=boxes[:, 3:]).last_hidden_state[0])


@pytest.mark.parametrize("kind", ["bert", "roberta", "without a tokenizer"])
def test_a_reader_points_only_into_the_passage_of_a_stock_pair(kind, stock_folders, tmp_path):
    source = stock_folders.get(kind) or stock("bert", tmp_path)
    pair = AutoTokenizer.from_pretrained(stock_folders.get(kind, stock_folders["bert"]))(
        "met", "Ada", return_tensors="pt"
    )
    reachable = CompositeForQuestionAnswering.from_encoder_pretrained(source)(**pair).start_logits[0] > -1e3
    assert reachable.tolist()[:-1] == [True] + [side == 1 for side in pair.sequence_ids()[1:-1]]


def test_from_pretrained_takes_a_stock_encoder(stock_folders, batch):
    source = stock_folders["bert"]
    model, report = CompositeForTokenClassification.from_pretrained(source, id2label=NAMED, output_loading_info=True)
    assert model.config.labels == LABELS
    assert report["missing_keys"] == {f"tagger.{key}" for key in model.tagger.state_dict()}
    assert AutoModel.from_pretrained(source).embeddings.word_embeddings.weight.equal(
        model.get_input_embeddings().weight
    )
    assert CompositeForTokenClassification.from_pretrained(source, num_labels=3).tagger.crf.num_tags == 3
    config = AutoConfig.from_pretrained(source, num_labels=4, hidden_dropout_prob=0.25)
    model = CompositeForSequenceClassification.from_pretrained(source, config=config)
    assert (model.config.num_labels, model.encoder.backbone.embeddings.dropout.p) == (4, 0.25)


def test_from_pretrained_keeps_a_stock_taggers_labels_and_scores(batch, tmp_path):
    source = save_stock("bert", tmp_path, AutoModelForTokenClassification, id2label=NAMED)
    model, real = CompositeForTokenClassification.from_pretrained(source), batch["attention_mask"].bool()
    expected = AutoModelForTokenClassification.from_pretrained(source)(batch["input_ids"], real).logits
    assert model.config.labels == LABELS
    torch.testing.assert_close(model(**batch).emissions[real], expected[real])


@pytest.mark.parametrize(("kind", "is_kept"), [("llama", True), ("modernbert", False)])
def test_a_stock_head_is_kept_under_any_name_but_only_whole(kind, is_kept, tmp_path, caplog):
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = AutoConfig.for_model(kind, vocab_size=9, pad_token_id=0, id2label=NAMED, **shape)
    (stock := AutoModelForTokenClassification.from_config(config).eval()).save_pretrained(tmp_path)
    model, report = CompositeForTokenClassification.from_pretrained(tmp_path, output_loading_info=True)
    ids = torch.tensor([[3, 4, 5]])
    assert torch.allclose(model(ids).emissions, stock(ids).logits, atol=1e-5) == is_kept
    assert ("tagger.classifier.weight" in report["missing_keys"]) == ("a new head" in caplog.text) == (not is_kept)


@pytest.mark.parametrize("named", [None, ["tagger"]])
def test_an_adapter_of_a_saved_tagger_reloads_through_the_auto_class(named, tagger, batch, tmp_path):
    tagger.save_pretrained(tmp_path / "base")
    base = AutoModelForTokenClassification.from_pretrained(tmp_path / "base")
    model = randomised(get_peft_model(base, LoraConfig(task_type="TOKEN_CLS", modules_to_save=named, **LORA)))
    model.save_pretrained(tmp_path / "adapter")
    loaded = AutoPeftModelForTokenClassification.from_pretrained(tmp_path / "adapter")
    torch.testing.assert_close(dict(loaded(**batch)), dict(model(**batch)))


def test_an_adapter_on_a_stock_encoder_names_it_and_reloads(tagger, batch, stock_folders, tmp_path):
    model = randomised(get_peft_model(tagger, LoraConfig(modules_to_save=["tagger"], **LORA)))
    model.save_pretrained(tmp_path)
    assert model.peft_config["default"].base_model_name_or_path == str(stock_folders["bert"])
    loaded = AutoPeftModel.from_pretrained(tmp_path, import_allowlist=["hf_reprlearn"], id2label=NAMED)
    torch.testing.assert_close(dict(loaded(**batch)), dict(model(**batch)))


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.name in ("bert-crf-cpu", "bert-pooled-cpu")], ids=["crf", "classifier"]
)
def test_a_prompt_is_tuned_with_the_head_and_reloads(case, tmp_path):
    base, tokenizer = case.build()
    batch, task_type = case.batch(tokenizer), "TOKEN_CLS" if case.is_per_token else "SEQ_CLS"
    model = randomised(get_peft_model(base, PromptTuningConfig(task_type=task_type, num_virtual_tokens=3)))
    output = model(**batch)
    output.loss.backward()
    assert output.logits.shape[:-1] == batch["labels"].shape
    trained = {name: weights.grad for name, weights in model.named_parameters() if weights.requires_grad}
    assert all(gradient.any() for gradient in trained.values())
    assert len(trained) == 1 + len(list(getattr(case.build()[0], base.head_name).parameters()))
    if case.is_per_token:
        assert torch.equal(output.tags == -100, batch["labels"] == -100)
        without_words = model(batch["input_ids"], batch["attention_mask"], labels=batch["labels"]).logits
        torch.testing.assert_close(without_words, model(batch["input_ids"], batch["attention_mask"]).logits[:, 3:])
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(dict(PeftModel.from_pretrained(case.build()[0], tmp_path)(**batch)), dict(output))


def test_checkpointing_runs_the_layers_again_for_the_same_gradients(tagger, batch, tmp_path):
    def step(model, **arguments):
        calls = []
        model.encoder.backbone.encoder.layer[0].intermediate.register_forward_pre_hook(lambda *_: calls.append(1))
        arguments = TrainingArguments(tmp_path, max_steps=1, optim="sgd", learning_rate=1, **arguments)
        Trainer(model, arguments, lambda _: batch, [{}]).train()
        return len(calls), model.state_dict()

    plain, saving = step(copy.deepcopy(tagger)), step(tagger, gradient_checkpointing=True)
    assert (plain[0], saving[0]) == (1, 2)
    torch.testing.assert_close(saving[1], plain[1])


def test_the_attention_implementation_reaches_the_backbone(tagger, batch, tmp_path):
    tagger.save_pretrained(tmp_path)
    loaded = AutoModelForTokenClassification.from_pretrained(tmp_path, attn_implementation="eager")
    assert tagger(**batch, output_attentions=True).attentions is None
    tagger.set_attn_implementation("eager")
    torch.testing.assert_close(*(each(**batch, output_attentions=True).attentions[0] for each in (tagger, loaded)))


def test_a_device_map_keeps_layers_whole_and_may_offload(tagger, batch, tmp_path):
    scramble(tagger).save_pretrained(tmp_path)
    assert tagger._no_split_modules >= tagger.encoder.backbone._no_split_modules
    for device_map in ({"encoder": "disk", "tagger": "cpu"}, {"encoder": "cpu", "tagger": "disk"}):
        loaded = AutoModelForTokenClassification.from_pretrained(
            tmp_path, device_map=device_map, offload_folder=tmp_path / "offloaded"
        )
        with torch.no_grad():
            torch.testing.assert_close(dict(loaded(**batch)), dict(tagger(**batch)))


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_resized_tagger_reads_the_new_token_and_reloads(is_reloaded, tagger, tmp_path):
    if is_reloaded:
        tagger.save_pretrained(tmp_path / "before")
        tagger = AutoModelForTokenClassification.from_pretrained(tmp_path / "before")
    size = tagger.get_input_embeddings().num_embeddings
    tagger.resize_token_embeddings(size + 2, mean_resizing=False)
    tagger.save_pretrained(tmp_path / "after")
    ids = torch.tensor([[2, size, size + 1, 3]])
    assert (tagger(ids).tags >= 0).tolist() == [[False, True, True, False]]
    loaded = AutoModelForTokenClassification.from_pretrained(tmp_path / "after")
    torch.testing.assert_close(dict(loaded(ids)), dict(tagger(ids)))


def test_a_model_that_has_given_its_hidden_states_is_copied_and_still_gives_them(tagger, batch):
    expected = tagger(**batch, output_hidden_states=True).hidden_states
    for model in pickle.loads(pickle.dumps(tagger)), copy.deepcopy(tagger), tagger:
        torch.testing.assert_close(model(**batch, output_hidden_states=True).hidden_states, expected)


def test_lora_on_all_linear_layers_has_to_leave_the_head_out(tagger, batch, tmp_path):
    settings = {"task_type": "TOKEN_CLS", "target_modules": "all-linear"}
    with pytest.raises(UserError, match=r"modules_to_save=\['tagger'\]"):
        get_peft_model(copy.deepcopy(tagger), LoraConfig(**settings))
    model = randomised(get_peft_model(copy.deepcopy(tagger), LoraConfig(modules_to_save=["tagger"], **settings)))
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(dict(PeftModel.from_pretrained(tagger, tmp_path)(**batch)), dict(model(**batch)))


def test_lora_on_all_linear_layers_leaves_a_classifiers_head_out_by_itself(stock_folders, batch, tmp_path):
    base = CompositeForSequenceClassification.from_encoder_pretrained(stock_folders["bert"], LABELS)
    model = randomised(
        get_peft_model(copy.deepcopy(base), LoraConfig(task_type="SEQ_CLS", target_modules="all-linear"))
    )
    model.save_pretrained(tmp_path)
    ids = batch["input_ids"]
    torch.testing.assert_close(PeftModel.from_pretrained(base, tmp_path)(ids).logits, model(ids).logits)
