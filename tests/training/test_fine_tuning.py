"""ULMFiT's schedules, and Hub architectures other than BERT under our recipes."""

import copy
import math

import pytest
import torch
from datasets import Dataset
from transformers import AutoConfig, AutoModel, TrainerCallback

import hf_reprlearn
from hf_reprlearn import slanted_triangular
from hf_reprlearn.training.loop.schedules import encoder_layers
from tests.document_support import HOMES, pretrain
from tests.support import stock_tokenizer

_BERT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
_BERT |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
SHAPES = {
    "roberta": _BERT,
    "ernie": _BERT,
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2},
    "xlnet": {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 16},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 1},
}


def labelled():
    rows = Dataset.from_list([{"text": f"{name} lives in {home} .", "label": home} for name, home in HOMES.items()] * 4)
    return {"train_dataset": rows, "eval_dataset": rows}


def test_the_slanted_triangle_is_the_papers_formula():
    optimizer, steps, share, ratio = torch.optim.SGD([torch.zeros(1)], lr=0.01), 200, 0.1, 32
    cut = math.floor(steps * share)
    schedule = slanted_triangular(optimizer, cut, steps)
    for step in range(steps):
        height = step / cut if step < cut else 1 - (step - cut) / (cut * (1 / share - 1))
        assert schedule.get_last_lr() == pytest.approx([0.01 * (1 + height * (ratio - 1)) / ratio])
        optimizer.step()
        schedule.step()


class Snapshots(TrainerCallback):
    def __init__(self):
        self.weights = []

    def on_epoch_begin(self, args, state, control, model, **kwargs):
        self.weights.append(copy.deepcopy(model.state_dict()))


def test_ulmfit_adapts_then_thaws_from_the_top_at_falling_rates(tmp_path):
    pretrain("pretrain/lstm", tmp_path / "lm", num_hidden_layers=2)
    pretrain("ulmfit/adapt", tmp_path / "adapted", model_name_or_path=tmp_path / "lm/out")
    options = {"model_name_or_path": tmp_path / "adapted/out", "output_dir": tmp_path / "out", "num_train_epochs": 5}
    options |= {"embedding_learning_rate": None}
    trainer = hf_reprlearn.build_trainer("ulmfit/classify", **labelled(), **options)
    trainer.add_callback(seen := Snapshots())
    trainer.train()
    names = ["classifier.layers.0", "recurrent.layers.1", "recurrent.layers.0", "embedder"]
    keys = [next(key for key in seen.weights[0] if name in key) for name in names]
    moved = [[not torch.equal(each[key], seen.weights[0][key]) for key in keys] for each in seen.weights[1:]]
    assert moved == [[place <= epoch for place in range(4)] for epoch in range(4)]
    rates = {weights: group["initial_lr"] for group in trainer.optimizer.param_groups for weights in group["params"]}
    found = [rates[trainer.model.get_parameter(key)] / trainer.args.learning_rate for key in keys]
    assert found == pytest.approx([1, 1, 0.385, 0.385**2])
    assert all(weights.requires_grad for weights in trainer.model.parameters())


@pytest.mark.parametrize("kind", SHAPES)
def test_other_hub_architectures_tag_and_classify(kind, small, tmp_path):
    tokenizer = stock_tokenizer("bert" if kind == "ernie" else "roberta")
    special = {name: getattr(tokenizer, name) for name in ("pad_token_id", "bos_token_id", "eos_token_id")}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), initializer_range=0.2, **special, **SHAPES[kind])
    AutoModel.from_config(config).save_pretrained(source := tmp_path / "stock")
    tokenizer.save_pretrained(source)
    options = {"model_name_or_path": source, "max_seq_length": 64, "layer_lr_decay": 0.9, "learning_rate": 0.01}

    tagger = hf_reprlearn.train("conll2003/bert-crf", **small | {"num_train_epochs": 2}, **options).model
    layers = encoder_layers(tagger)
    assert len(layers) == 3
    assert sorted(id(each) for layer in layers for each in layer) == sorted(map(id, tagger.base_model.parameters()))
    assert tagger.config.tags_last_token == (kind == "gpt2")

    steps = {"max_steps": 50, "eval_steps": 50, "learning_rate": 0.02, "output_dir": tmp_path / "classes"}
    run = hf_reprlearn.train("glue/encoder", **labelled(), **options | steps)
    assert run.results["metrics"]["validation"]["accuracy"] == 1
    assert hf_reprlearn.pipeline(model=tmp_path / "classes")("Ada lives in Lisbon .")[0]["label"] == "Lisbon"
