"""A model's window is the longest text that it can really read, whatever its tokenizer says."""

import pytest
import torch
import transformers
from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

import hf_reprlearn
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.positions import usable_positions
from hf_reprlearn.tasks.classification.pipeline import ClassificationPipeline
from hf_reprlearn.tasks.tagging.predictor import Tagger
from tests.support import POSITIONS, save_stock, stock_tokenizer

LONG = "Ada met Zoë in Paris " * 30
SHAPE = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


def without_limit():
    tokenizer = stock_tokenizer("roberta")
    tokenizer.model_max_length = VERY_LARGE_INTEGER
    return tokenizer


@pytest.mark.parametrize(
    ("kind", "padding"), [("bert", 0), ("roberta", 1), ("xlm-roberta", 3), ("mpnet", 1), ("esm", 1)]
)
def test_the_limit_is_the_last_length_that_runs(kind, padding):
    config = transformers.AutoConfig.for_model(kind, max_position_embeddings=12, pad_token_id=padding, **SHAPE)
    model = transformers.AutoModel.from_config(config)
    model(torch.full((1, usable_positions(model)), 5))
    with pytest.raises((IndexError, RuntimeError)):
        model(torch.full((1, usable_positions(model) + 1), 5))


def test_every_way_in_finds_the_limit(tmp_path, small):
    folder = save_stock("roberta", tmp_path / "model", transformers.AutoModelForTokenClassification)
    without_limit().save_pretrained(folder)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    expected = hf_reprlearn.pipeline(model=model, tokenizer=stock_tokenizer("roberta"))(LONG)
    assert hf_reprlearn.pipeline(model=folder)(LONG) == expected
    assert hf_reprlearn.pipeline(model=model, tokenizer=without_limit())(LONG) == expected
    assert Tagger(model, without_limit())([LONG.split()]) == Tagger(model, stock_tokenizer("roberta"))([LONG.split()])
    assert hf_reprlearn.embed(folder, LONG).shape == (16,)
    classifier = transformers.AutoModelForSequenceClassification.from_config(model.config)
    assert len(ClassificationPipeline(classifier, without_limit())(LONG)) == 1
    run = hf_reprlearn.train("quickstart", model_name_or_path=folder, max_steps=1, **small)
    assert run.tokenizer.model_max_length == POSITIONS
    with pytest.raises(UserError, match=f"has positions for {POSITIONS}"):
        run.model.base_model(torch.full((1, POSITIONS + 1), 5))
