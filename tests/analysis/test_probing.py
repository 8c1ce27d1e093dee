import json
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers import AutoModel, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.analysis.layers import Layers
from hf_reprlearn.analysis.probing.clusters import cluster
from hf_reprlearn.analysis.probing.linear import best_unit, fit_probe
from hf_reprlearn.analysis.texts import sample
from reprlearn_cli import main
from tests.support import ROWS, SENTENCES, write_conll
from tests.text_support import labelled_rows

STORED = Path(__file__).parents[1] / "stored" / "format-1"


def test_layers_equal_those_of_the_stock_model_pooled_by_hand(stock_folders):
    model, tokenizer = (
        AutoModel.from_pretrained(stock_folders["bert"]),
        AutoTokenizer.from_pretrained(stock_folders["bert"]),
    )
    of_words, of_texts = [], []
    for words in SENTENCES:
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        with torch.no_grad():
            states = torch.cat(model(**inputs, output_hidden_states=True).hidden_states, dim=2)[0].numpy()
        of_words += [states[np.equal(inputs.word_ids(), at)].mean(0) for at in range(len(words))]
        of_texts.append(states.mean(0))
    for layers in (Layers.load(stock_folders["bert"]), Layers.load(model, tokenizer)):
        assert layers.of_words(SENTENCES) == pytest.approx(np.array(of_words), abs=1e-5)
        assert layers.of_words(SENTENCES, 1, [2, 7]) == pytest.approx(
            layers.split(np.array(of_words))[1][[2, 7]], abs=1e-5
        )
        assert layers.of_texts(list(map(" ".join, SENTENCES)), "mean") == pytest.approx(np.array(of_texts), abs=1e-5)
    assert layers.of_words([SENTENCES[0] * 40]).shape == (200, sum(layers.widths))


@pytest.mark.parametrize(
    "name",
    [
        *("ElmoForPreTraining", "RecurrentForCausalLM", "PackedGptForCausalLM", "PackedBertForMaskedLM"),
        *("Seq2SeqForTranslation-luong", "TransformerForAutoencoding", "RecurrentForTokenClassification-on-bert"),
        *("SkipGramModel", "StaticVectorsModel", "DanForSequenceClassification", "CompositeForMultiTask"),
    ],
)
def test_any_encoder_has_layers_and_a_random_twin(name):
    layers = Layers.load(STORED / name)
    before = layers.of_words(SENTENCES)
    first, again = (layers.with_random_weights(1).of_words(SENTENCES) for _ in range(2))
    assert first.shape == before.shape == (19, sum(layers.widths))
    assert np.array_equal(first, again) and first.any() and not np.allclose(first, before)
    assert np.array_equal(layers.of_words(SENTENCES), before)


@pytest.mark.parametrize("kind", [str, float])
def test_a_planted_unit_is_found_and_noise_predicts_nothing(kind):
    generator, features, labels = np.random.default_rng(0), {}, {}
    for split in ("train", "validation", "test"):
        classes, features[split] = generator.integers(3, size=300), generator.normal(size=(300, 20)).astype("f")
        features[split][:, 13] = 1e-3 * (classes + 0.1 * features[split][:, 13])
        features[split][:, 0], labels[split] = 1, classes.astype(kind)
    unit = best_unit(features, labels)
    assert unit["unit"] == 13 and unit["test"] > 0.98 and fit_probe(features, labels)["test"] > 0.95
    assert fit_probe({split: values[:, :13] for split, values in features.items()}, labels)["test"] < 0.42


def test_clusters_are_scored_against_labels():
    vectors, texts = 50 + np.eye(2, dtype="f")[[0, 0, 0, 0, 1, 1]], list("abcdef")
    found = cluster(vectors, texts, 2, 0, np.array(list("xxxyyy")))
    assert [(g["size"], g["label"], g["share"]) for g in found["groups"]] == [(4, "x", 0.75), (2, "y", 1)]
    assert found["purity"] == 5 / 6 and found["adjusted_rand_index"] == pytest.approx((4 - 2.8) / (6.5 - 2.8))


def test_a_sample_is_uniform_and_in_order():
    draws = [sample(range(10), 3, seed) for seed in range(2000)]
    assert all(kept == sorted(kept) and count == 10 for kept, count in draws)
    assert np.bincount(np.concatenate([kept for kept, _ in draws])) / 2000 == pytest.approx([0.3] * 10, abs=0.04)


def test_the_command_probes_words_and_its_output_can_be_drawn(trained, tmp_path, capsys):
    data = write_conll(tmp_path / "data.conll", [*ROWS * 4, {"tokens": ["Ada", "sang"], "tags": ["?", "O"]}])
    assert main(["probe", str(trained[0]), "--train_file", str(data), "--test_file", str(data)]) == 0
    (tmp_path / "probe.json").write_text(output := capsys.readouterr().out)
    result = json.loads(output)
    assert result["baseline"]["label"] == "O" and result["baseline"]["test"] == 37 / 77
    assert result["layers"][-1]["test"] > 0.9 and result["vectors"]["test"] == 77
    lines = hf_reprlearn.plot("probe", tmp_path / "probe.json").axes[0].lines
    assert list(lines[1].get_ydata()) == [row["random"]["test"] for row in result["layers"]]


def test_a_pair_is_probed_through_its_two_vectors(stock_folders):
    words = ["x", "y", "z", "q"]
    rows = [{"text": a, "text_pair": b, "label": str(a == b)} for a in words for b in words]
    data = {"train_dataset": Dataset.from_list(rows * 5), "eval_dataset": Dataset.from_list(rows)}
    result = hf_reprlearn.probe(stock_folders["bert"], **data, control=False)
    assert result["labelled"] == "pairs" and result["layers"][0]["validation"] == 1
    assert result["best_unit"]["part"] == "difference" and "random" not in result["layers"][0]


def test_text_without_labels_is_clustered_and_a_word_has_neighbours_in_context(trained, tmp_path):
    lines = ["Paris thanked Ada", "", "Angela Merkel visited Lisbon .", "Rain met ada today"]
    (path := tmp_path / "lines.txt").write_text("\n".join(lines * 2))
    groups = hf_reprlearn.probe(trained[0], input_file=path, num_clusters=3)["clusters"]["groups"]
    assert sorted(group["examples"] for group in groups) == sorted([line] for line in lines if line)
    found = hf_reprlearn.probe(trained[0], input_file=path, word="Ada", contexts=[lines[3]], neighbors=3)
    assert found["uses"] == 4 and [group["size"] for group in found["senses"]] == [2, 2]
    nearest = found["neighbors"][0]["nearest"]
    assert nearest[0] == {"text": "Rain met [ada] today", "score": 1} and nearest[2]["text"] == "Paris thanked [Ada]"
    assert len(found["static_neighbors"]) == 3 and "ada" not in [each["word"] for each in found["static_neighbors"]]
    for options, message in (({"word": "absent"}, "does not have the word"), ({"layer": 2}, "layers 0 to 1")):
        with pytest.raises(UserError, match=message):
            hf_reprlearn.probe(trained[0], input_file=path, **options)


def test_a_conll_file_is_read_as_its_sentences(trained):
    assert hf_reprlearn.probe(trained[0], input_file=trained[0].parent / "data.conll", num_clusters=2)["texts"] == 32


def test_what_cannot_be_probed_is_explained(trained):
    with pytest.raises(UserError, match="one label for each text"):
        hf_reprlearn.probe(trained[0], train_dataset=Dataset.from_list(labelled_rows("multi", 30)))
    for name, message in (("BowForSequenceClassification", "no layers"), ("MlpForClassification", "reads numbers")):
        with pytest.raises(UserError, match=message):
            Layers.load(STORED / name)
