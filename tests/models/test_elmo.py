import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import ElmoForPreTraining, UserError
from tests.conformance.cases import elmo
from tests.support import scramble


@pytest.fixture(scope="module")
def converted(data_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elmo")
    assert hf_reprlearn.convert(data_dir / "elmo_fixture", output_dir=folder)["format"] == "elmo"
    return AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def encode(tokenizer, sentences):
    return tokenizer([each.split() for each in sentences], is_split_into_words=True, padding=True, return_tensors="pt")


def test_the_token_layer_gives_the_reference_vectors(converted, data_dir):
    model, tokenizer = converted
    words = (data_dir / "elmo_fixture/vocab_test.txt").read_text().split()
    with h5py.File(data_dir / "elmo_fixture/elmo_token_embeddings.hdf5") as file:
        expected = torch.from_numpy(file["embedding"][...])
    plain = [index for index, word in enumerate(words) if word not in ("<S>", "</S>")]
    layer = model(**encode(tokenizer, words), output_hidden_states=True).hidden_states[0][:, 0]
    torch.testing.assert_close(layer[plain], expected[plain].repeat(1, 2), rtol=0, atol=1e-4)


def test_the_top_layer_gives_the_reference_vectors_with_carried_state(converted, data_dir):
    model, tokenizer = converted
    lists, state = json.loads((data_dir / "elmo_fixture/sentences.json").read_text()), None
    for number, sentences in enumerate(zip(*lists, strict=True)):
        output = model(**encode(tokenizer, sentences), state=state, output_state=True)
        state = output.state
        for row, vectors in enumerate(output.last_hidden_state):
            with h5py.File(data_dir / f"elmo_fixture/lm_embeddings_{row}.hdf5") as file:
                expected = torch.from_numpy(np.concatenate(file[str(number)][...], axis=-1))
            torch.testing.assert_close(vectors[: len(expected)], expected, rtol=0, atol=1e-4)
    stateless = [model(**encode(tokenizer, sentences)).last_hidden_state for _ in range(2)]
    assert torch.equal(*stateless)
    assert not torch.allclose(stateless[0], output.last_hidden_state, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("options.json", lambda data: data[:-20], "not the options file"),
        ("options.json", lambda data: data.replace(b"projection_dim", b"width"), "lacks 'projection_dim'"),
        ("options.json", lambda data: data.replace(b'"n_layers": 2', b'"n_layers": 3'), "not the weights"),
        ("lm_weights.hdf5", lambda data: data[:5000], "damaged"),
    ],
)
def test_damaged_files_are_explained(name, change, message, data_dir, tmp_path):
    for each in ("options.json", "lm_weights.hdf5"):
        shutil.copyfile(data_dir / "elmo_fixture" / each, tmp_path / each)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        hf_reprlearn.convert(tmp_path, output_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_each_direction_predicts_a_word_without_seeing_it():
    config, tokenizer = elmo()
    model = scramble(ElmoForPreTraining(config))
    one, other = model(**encode(tokenizer, ["Ada met Zoë in Paris", "Ada met Rain in Paris"])).logits
    changed = (one - other).abs().amax(2) > 1e-5
    assert changed.T.tolist() == [[False, False, False, True, True], [True, True, False, False, False]]


def test_the_character_cnn_runs_once_for_each_distinct_word():
    config, tokenizer = elmo()
    model, sizes = AutoModel.from_config(config), []
    model.token_layer.filters[0].register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    model(**encode(tokenizer, ["a b a b a", "b c"]))
    assert sizes == [len(["<S>", "</S>", "a", "b", "c"])]
