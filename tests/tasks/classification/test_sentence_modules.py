"""`embed` beside sentence-transformers itself, on tiny models that it has saved."""

import json
import shutil

import numpy as np
import pytest
import torch
from datasets import Dataset
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import hf_reprlearn
from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime import script
from hf_reprlearn.runtime.exported_texts import ExportedCosinePredictor
from tests.support import scramble
from tests.text_support import labelled_rows

TEXTS = ["The envoy met Ada in Paris.", "Rain", "Zoë"]
MODES = ("lasttoken", "cls", "weightedmean", "max", "mean_sqrt_len_tokens", "mean")
PROMPT = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


def save(folder, encoder, modes="mean", layers=(), include_prompt=True, **options):
    parts = [modules.Transformer(str(encoder)), modules.Pooling(16, modes, include_prompt), *layers]
    scramble(SentenceTransformer(modules=parts, device="cpu", **options)).save(str(folder), create_model_card=False)
    return folder


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def peer(folder, texts=TEXTS):
    return SentenceTransformer(str(folder), device="cpu").encode(texts)


@pytest.fixture(scope="module")
def everything(stock_folders, tmp_path_factory):
    torch.manual_seed(0)
    layers = [
        *(modules.Dense(96, 12, use_residual=True), modules.Dropout(), modules.LayerNorm(12)),
        *(modules.Dense(12, 6, False, torch.nn.Identity()), modules.Normalize()),
    ]
    folder = save(tmp_path_factory.mktemp("all"), stock_folders["bert"], MODES, layers, False, **PROMPT)
    edit(folder / "sentence_bert_config.json", lambda config: config | {"do_lower_case": True, "max_seq_length": 40})
    return folder


@pytest.mark.parametrize("options", [{}, PROMPT, PROMPT | {"include_prompt": False, "truncate_dim": 70}])
def test_every_pooling_gives_the_same_vectors(options, stock_folders, tmp_path):
    save(tmp_path, stock_folders["roberta"], MODES, **options)
    np.testing.assert_allclose(hf_reprlearn.embed(tmp_path, TEXTS), peer(tmp_path), atol=1e-5)
    flags = {f"pooling_mode_{name}": True for name in ("lasttoken", "mean_sqrt_len_tokens", "cls_token")}
    edit(tmp_path / "1_Pooling/config.json", lambda _: {"word_embedding_dimension": 16} | flags)  # the older form
    np.testing.assert_allclose(hf_reprlearn.embed(tmp_path, TEXTS), peer(tmp_path), atol=1e-5)


def test_the_modules_hold_for_vectors_cosines_scores_and_windows(everything):
    halves = ["The met " * 3, "met The " * 3]  # 21 tokens each in lower case
    vectors = peer(everything, [*TEXTS, *halves, "".join(halves) * 2])
    np.testing.assert_allclose(hf_reprlearn.embed(everything, TEXTS), vectors[:3], atol=1e-5)
    np.testing.assert_allclose(
        hf_reprlearn.embed(everything, "".join(halves) * 2, truncation=True), vectors[5], atol=1e-5
    )
    pairs = [{"text": TEXTS[at], "text_pair": TEXTS[at - 1]} for at in range(3)]
    cosines = (vectors[:3] * np.roll(vectors[:3], 1, 0)).sum(1)
    found = hf_reprlearn.pipeline("sentence-similarity", everything)(pairs)
    np.testing.assert_allclose([each["score"] for each in found], cosines, atol=1e-5)
    data = Dataset.from_list(pairs).add_column("label", cosines.tolist())
    assert hf_reprlearn.evaluate(everything, data, task="sentence-similarity")["pearson"] == pytest.approx(1, abs=1e-4)
    mean = peer(everything, ["x " * 20, "y " * 20]).mean(0)
    np.testing.assert_allclose(
        hf_reprlearn.embed(everything, "x " * 20 + "y " * 20), mean / np.linalg.norm(mean), atol=1e-5
    )


def test_an_export_has_the_modules(everything, tmp_path, capsys):
    tokenizer = hf_reprlearn.WordTokenizer.train([*TEXTS, "query: the"], characters=False, lowercase=False)
    config = hf_reprlearn.DanConfig.for_tokenizer(tokenizer, embedding_size=16)  # which is quick to trace
    folder = shutil.copytree(everything, tmp_path / "model")
    for part in (scramble(hf_reprlearn.DanModel(config)), tokenizer):
        part.save_pretrained(folder)
    hf_reprlearn.export(folder, tmp_path / "onnx")
    texts = [*TEXTS, "The envoy met Ada. " * 20]
    capsys.readouterr()
    for flags in ([], ["--truncation"]):
        script.main(ExportedCosinePredictor, tmp_path / "onnx", ["--embed", *flags, *texts])
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    whole, cut = lines[:4], lines[4:]
    np.testing.assert_allclose(whole, hf_reprlearn.embed(folder, texts), atol=1e-4)
    np.testing.assert_allclose([each["vector"] for each in cut], peer(folder, texts), atol=1e-4)
    assert [each["truncated"] for each in cut] == [False, False, False, True]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("modules.json", lambda old: [*old, {"path": "3", "type": "mine.Normalize"}], "the module mine.Normalize"),
        ("modules.json", lambda old: [old[0], old[2]], "Dense in the place of Pooling"),
        ("1_Pooling/config.json", lambda old: old | {"pooling_mode": "median"}, "median"),
        ("2_Dense/config.json", lambda old: old | {"activation_function": "mine.Tanh"}, "mine.Tanh"),
        ("2_Dense/config.json", lambda old: old | {"out_features": 5}, "2_Dense does not fit"),
        ("sentence_bert_config.json", lambda old: old | {"config_args": {"a": 1}}, "config_args"),
        ("2_Dense/model.safetensors", None, "pickled weights are never read"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(name, change, message, everything, tmp_path):
    shutil.copytree(everything, tmp_path, dirs_exist_ok=True)
    edit(tmp_path / name, change) if change else (tmp_path / name).rename(tmp_path / "2_Dense/pytorch_model.bin")
    with pytest.raises(UserError, match=message):
        hf_reprlearn.embed(tmp_path, TEXTS)
    assert hf_reprlearn.embed(tmp_path, TEXTS, pooling="mean").shape == (3, 16)


def test_training_keeps_the_pooling_and_names_what_it_drops(stock_folders, tmp_path, caplog):
    source = save(tmp_path / "start", stock_folders["bert"], "lasttoken", [modules.Dense(16, 4)])
    data, out = Dataset.from_list(labelled_rows("pair", 20)), tmp_path / "out"
    hf_reprlearn.train("sentence/infersent", model_name_or_path=source, train_dataset=data, output_dir=out, max_steps=1)
    assert "without its Dense module" in caplog.text
    assert json.loads((out / "config.json").read_text())["pooling"] == "last"
    np.testing.assert_allclose(hf_reprlearn.embed(out, TEXTS), peer(out), atol=1e-5)
