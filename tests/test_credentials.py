"""An access token is used to load, and reaches no saved file, log or message."""

import json
import shutil

import pytest
import torch
from datasets import Dataset
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, GPT2Config, GPT2Model

import hf_reprlearn
from hf_reprlearn import CompositeForTokenClassification, RecurrentConfig, UserError, WordTokenizer
from hf_reprlearn.models import composite
from hf_reprlearn.models.bert import converter as convert_bert
from hf_reprlearn.models.feature_crf import FeatureCrfForTokenClassification
from hf_reprlearn.models.gpt import converter as convert_gpt
from tests.stored.store import STORED
from tests.support import LABELS, POSITIONS, ROWS, SENTENCES, recurrent_tagger, save_stock, write_conll
from tests.text_support import labelled_rows

SECRET = "hf_notARealToken"


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if SECRET.encode() in path.read_bytes()]


def with_token(folder):
    """Put the token in a saved model's config, in each config inside that, and in its tokenizer's."""

    def mark(settings):
        for value in settings.values():
            if isinstance(value, dict):
                mark(value)
        if settings.keys() & {"model_type", "tokenizer_class"}:
            settings["token"] = SECRET
        return settings

    for path in (folder / "config.json", folder / "tokenizer_config.json"):
        path.write_text(json.dumps(mark(json.loads(path.read_bytes()))))
    assert sorted(leaks(folder)) == ["config.json", "tokenizer_config.json"]
    return folder


def test_loading_options_go_to_the_encoder_and_are_not_saved(stock_folders, tmp_path, monkeypatch):
    shutil.copytree(stock_folders["bert"], tmp_path / "repo" / "inner")
    options = {"token": SECRET, "revision": "v1", "cache_dir": str(tmp_path), "subfolder": "inner", "device_map": "cpu"}
    passed, auto_class = {}, composite.stock_loading.AutoModelForTextEncoding
    load = auto_class.from_pretrained
    monkeypatch.setattr(auto_class, "from_pretrained", lambda *a, **kw: passed.update(kw) or load(*a, **kw))
    model = CompositeForTokenClassification.from_encoder_pretrained(tmp_path / "repo", LABELS, **options)
    assert options.items() <= passed.items()
    model.save_pretrained(tmp_path / "out")
    saved = json.loads((tmp_path / "out" / "config.json").read_bytes())
    assert not options.keys() & {*saved, *saved["encoder_config"]}
    assert not leaks(tmp_path / "out")


def test_each_field_goes_to_the_config_that_has_it(stock_folders):
    fields = {"head": "softmax", "classifier_dropout": 0.3, "hidden_dropout_prob": 0.25, "attn_implementation": "eager"}
    model = CompositeForTokenClassification.from_encoder_pretrained(stock_folders["bert"], LABELS, **fields)
    backbone = model.encoder.backbone
    assert (model.config.head, model.config.classifier_dropout, backbone.config.classifier_dropout) == (
        ("softmax", 0.3, None)
    )
    assert (backbone.embeddings.dropout.p, backbone.config._attn_implementation) == (0.25, "eager")
    assert not hasattr(model.config, "hidden_dropout_prob")


@pytest.mark.parametrize(
    "head", ["TokenClassification", "SequenceClassification", "QuestionAnswering", "Autoencoding", "Coreference"]
)
def test_the_head_takes_the_encoders_dtype(head, stock_folders):
    model_class = getattr(hf_reprlearn, f"CompositeFor{head}")
    model = model_class.from_encoder_pretrained(stock_folders["bert"], LABELS, dtype=torch.bfloat16, sep_token_id=3)
    assert {weights.dtype for weights in model.parameters()} == {torch.bfloat16}


BUILDERS = {
    "from_encoder_pretrained": lambda bert, **kw: CompositeForTokenClassification.from_encoder_pretrained(bert, **kw),
    "for_tokenizer": lambda bert, **kw: RecurrentConfig.for_tokenizer(WordTokenizer.train(SENTENCES), **kw),
    "for_corpus": lambda bert, **kw: FeatureCrfForTokenClassification.for_corpus(
        WordTokenizer.train(SENTENCES), ROWS, LABELS, **kw
    ),
    "bert": lambda bert, **kw: convert_bert.from_stock(AutoModel.from_pretrained(bert), **kw),
    "gpt": lambda bert, **kw: convert_gpt.from_stock(GPT2Model(GPT2Config(n_layer=1, n_embd=12)), **kw),
}


@pytest.mark.parametrize("builder", BUILDERS)
def test_a_keyword_without_a_use_is_refused_by_its_name_alone(builder, stock_folders):
    with pytest.raises(UserError, match=r"`poolling` is not .*Did you mean 'pooling'"):
        BUILDERS[builder](stock_folders["bert"], poolling="max")
    for name in ["use_auth_token", "api_key"] + ["token"] * (builder != "from_encoder_pretrained"):
        with pytest.raises(UserError, match=f"`{name}` is not") as raised:
            BUILDERS[builder](stock_folders["bert"], **{name: SECRET})
        assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    "load",
    [
        WordTokenizer.from_hub,
        WordTokenizer.from_pretrained,
        AutoTokenizer.from_pretrained,
        lambda folder, **kw: hf_reprlearn.pipeline(model=folder, **kw).tokenizer,
        lambda folder, **kw: hf_reprlearn.pipeline(model=folder, model_kwargs=kw).tokenizer,
    ],
)
def test_a_token_never_joins_a_tokenizer(load, tmp_path):
    for part in recurrent_tagger():
        part.save_pretrained(tmp_path / "model")
    load(tmp_path / "model", token=SECRET).save_pretrained(tmp_path / "again")
    assert not leaks(tmp_path / "again")
    with pytest.raises(UserError, match="Pass a Hub access token as `token`"):
        load(tmp_path / "model", use_auth_token=SECRET)


def test_a_config_keeps_no_token_however_it_got_one(tmp_path):
    config = RecurrentConfig(token=SECRET, proxies={"https": f"me:{SECRET}@proxy"}, id2label={0: "token", 1: "coin"})
    assert SECRET not in str(vars(config))
    config.update({"hub_token": SECRET})
    config.save_pretrained(tmp_path)
    assert not leaks(tmp_path) and SECRET not in repr(config)
    assert json.loads((tmp_path / "config.json").read_bytes())["label2id"] == {"token": 0, "coin": 1}


@pytest.mark.parametrize(
    "name",
    ["CompositeForTokenClassification", "BidafForQuestionAnswering-bidaf-on-elmo", "Seq2SeqForTranslation-bahdanau"],
)
def test_a_stored_model_with_a_token_opens_and_is_saved_without_it(name, tmp_path):
    folder = with_token(shutil.copytree(STORED / "format-1" / name, tmp_path / "old"))
    getattr(hf_reprlearn, name.partition("-")[0]).from_pretrained(folder, token=SECRET).save_pretrained(
        tmp_path / "new"
    )
    if "Translation" in name:  # its tokenizer is a stock class, which only our own loader can clean
        hf_reprlearn.pipeline(model=folder).tokenizer.save_pretrained(tmp_path / "new")
    else:
        AutoTokenizer.from_pretrained(folder, token=SECRET).save_pretrained(tmp_path / "new")
    assert not leaks(tmp_path / "new")


def test_a_pipeline_of_a_stock_model_with_a_token_saves_none(tmp_path):
    folder = with_token(save_stock("bert", tmp_path / "old", AutoModelForSequenceClassification))
    run = hf_reprlearn.pipeline(model=folder, token=SECRET)
    for part in (run.model, run.tokenizer):
        part.save_pretrained(tmp_path / "new")
    assert not leaks(tmp_path / "new")


@pytest.mark.parametrize("start", ["stock head", "our head", "contextual"])
def test_a_run_writes_no_token_from_its_recipe_or_from_the_model_it_starts_with(start, tmp_path, capfd, caplog):
    folder, recipe = with_token(save_stock("bert", tmp_path / "old")), tmp_path / "mine.yaml"
    recipe.write_text(f"hub_token: {SECRET}\nmax_steps: 1\nkeep_checkpoints: true\nmax_seq_length: {POSITIONS}\n")
    tagged, texts = write_conll(tmp_path / "a.conll"), Dataset.from_list(labelled_rows("single", 20))
    options = {
        "stock head": {"model_name_or_path": folder, "task": "text-classification", "train_dataset": texts},
        "our head": {"model_name_or_path": folder, "train_file": tagged, "validation_file": tagged},
        "contextual": {"contextual_model": folder, "train_file": tagged, "validation_file": tagged},
    }[start]
    hf_reprlearn.train(recipe, output_dir=tmp_path / "out", feature_cache_gb=0, **options)
    assert (tmp_path / "out" / "checkpoint-1" / "training_args.bin").is_file()
    assert not leaks(tmp_path / "out")
    assert SECRET not in "".join([*capfd.readouterr(), caplog.text])
