"""What the releases of transformers do differently. `make test-lowest` runs these under the earliest."""

import json
import pickle

import pytest
import torch
from transformers import AutoConfig, BertConfig, DistilBertConfig

from hf_reprlearn import CompositeConfig, UserError
from tests.conformance.cases import CASES
from tests.support import scramble
from tests.translation_support import random_translator

GENERATING = {case.model_class.__name__: case for case in CASES if case.model_class.can_generate()}
IDS = torch.tensor([[3, 4, 5]])


def test_a_cache_answers_to_both_of_its_names():
    model = random_translator("post-norm")
    first = model(IDS, decoder_input_ids=IDS[:, :2], use_cache=True)
    assert list(first)[:2] == ["logits", "cache"]
    assert first.past_key_values is first["past_key_values"] is first.cache
    assert pickle.loads(pickle.dumps(first)).cache.length == 2
    last = model(IDS, decoder_input_ids=IDS[:, 2:], past_key_values=first.cache).logits
    torch.testing.assert_close(last, model(IDS, decoder_input_ids=IDS).logits[:, 2:])
    with pytest.raises(UserError, match="one argument"):
        model(IDS, decoder_input_ids=IDS, cache=first.cache, past_key_values=first.cache)


@pytest.mark.parametrize("num_beams", [1, 2])
@pytest.mark.parametrize("case", GENERATING.values(), ids=GENERATING)
def test_generate_carries_the_cache(case, num_beams):
    model = scramble(case.build()[0])
    ids = IDS.to(model.device)
    search = {"num_beams": num_beams, "min_new_tokens": 4, "max_new_tokens": 4, "attention_mask": torch.ones_like(ids)}
    cached = model.generate(ids, **search, return_dict_in_generate=True)
    assert cached.past_key_values.length == cached.sequences.size(1) - 1
    assert torch.equal(cached.sequences, model.generate(ids, **search, use_cache=False))


def test_a_composite_config_builds_and_saves_its_encoders(tmp_path):
    assert type(CompositeConfig().encoder_config) is BertConfig
    CompositeConfig(encoder_config={"model_type": "distilbert", "dim": 24}).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["encoder_config"]["model_type"] == "distilbert"
    encoder = AutoConfig.from_pretrained(tmp_path).encoder_config
    assert (type(encoder), encoder.dim) == (DistilBertConfig, 24)
