"""What every config promises: a keyword is used or refused, and what was saved with it is kept."""

import json

import pytest
from transformers import AutoConfig, AutoModel, BertConfig, BertModel, GPT2Config, GPT2Model

from hf_reprlearn import CompositeConfig, PackedBertConfig, PackedGptConfig, PackedGptModel, TransformerConfig
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.registry import ARCHITECTURES

CONFIGS = [architecture.config_class for architecture in ARCHITECTURES.values()]
every_config = pytest.mark.parametrize("config_class", CONFIGS, ids=lambda cls: cls.__name__)


@every_config
def test_a_keyword_that_is_no_field_is_refused(config_class, tmp_path):
    config_class().save_pretrained(tmp_path)
    builders = [
        config_class,
        lambda **keywords: AutoConfig.for_model(config_class.model_type, **keywords),
        lambda **keywords: config_class.from_pretrained(tmp_path, **keywords),
        lambda **keywords: AutoConfig.from_pretrained(tmp_path, local_files_only=True, **keywords),
    ]
    for build in builders:
        with pytest.raises(UserError, match=r"`clasifier_dropout` is not a field .* 'classifier_dropout'"):
            build(clasifier_dropout=0.25)
        config = build(classifier_dropout=0.25, num_labels=3, finetuning_task="ner")
        assert (config.classifier_dropout, config.num_labels) == (0.25, 3)
    for build in builders[:-1]:
        with pytest.raises(UserError, match="`max_length` is not a field"):  # which a stock config drops
            build(max_length=5)


def test_keywords_for_a_model_or_a_tokenizer_pass_by_its_config(tmp_path):
    shape = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
    PackedGptModel(PackedGptConfig(**shape)).save_pretrained(tmp_path)
    assert AutoConfig.from_pretrained(tmp_path, pad_token="[PAD]", model_max_length=9, use_fast=True).hidden_size == 4
    for loader in (AutoModel, PackedGptModel):
        with pytest.raises(UserError, match="calls it `dropout`"):
            loader.from_pretrained(tmp_path, resid_pdrop=0.5)
        with pytest.raises(TypeError, match="colour"):
            loader.from_pretrained(tmp_path, colour="red")


@pytest.mark.parametrize(
    ("config_class", "stock_name", "ours"),
    [
        (PackedGptConfig, "n_layer", "num_hidden_layers"),
        (PackedGptConfig, "n_positions", "num_learned_positions"),
        (PackedBertConfig, "max_position_embeddings", "num_learned_positions"),
        (PackedBertConfig, "hidden_dropout_prob", "dropout"),
        (TransformerConfig, "d_model", "hidden_size"),
    ],
)
def test_a_stock_name_is_answered_with_ours(config_class, stock_name, ours):
    with pytest.raises(UserError, match=f"calls it `{ours}`"):
        config_class(**{stock_name: 2})


@every_config
def test_notes_that_were_saved_with_a_config_are_kept(config_class, tmp_path):
    config = config_class.with_settings(corpus="minutes", classifier_dropout=0.25)
    config.save_pretrained(tmp_path)
    CompositeConfig(encoder_config=config).save_pretrained(tmp_path / "held")
    loaded = [
        AutoConfig.from_pretrained(tmp_path),
        config_class.from_json_file(tmp_path / "config.json"),
        config_class(**config.to_dict()),
        AutoConfig.for_model(**json.loads(config.to_json_string(use_diff=False))),
        AutoConfig.from_pretrained(tmp_path / "held").encoder_config,
    ]
    assert [(each.corpus, each.classifier_dropout) for each in loaded] == [("minutes", 0.25)] * len(loaded)
    assert AutoConfig.from_pretrained(tmp_path, corpus="letters").corpus == "letters"


@pytest.fixture(scope="module", params=["bert", "gpt2"])
def stock_checkpoint(request, tmp_path_factory):
    shape = {"vocab_size": 9, "hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = BertModel(BertConfig(**shape)) if request.param == "bert" else GPT2Model(GPT2Config(**shape))
    model.save_pretrained(folder := tmp_path_factory.mktemp("stock"))
    return folder


@pytest.mark.parametrize("config_class", [each for each in CONFIGS if each is not CompositeConfig])
def test_a_stock_checkpoint_is_refused_with_the_way_out(config_class, stock_checkpoint):
    for model_class in config_class.models.values():
        with pytest.raises(UserError, match=r"a stock (bert|gpt2) model.*from_encoder_pretrained.*reprlearn convert"):
            model_class.from_pretrained(stock_checkpoint)
