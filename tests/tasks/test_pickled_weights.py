"""A model with only `.bin` weights is refused with a command, which converts it."""

import shlex
import sys

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForMaskedLM, AutoModelForTokenClassification

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.tasks.loading import load_model
from tests.loopback_hub import Repo
from tests.support import recurrent_tagger, save_stock


def pickle_weights(folder, names=("pytorch_model.bin",)):
    model = AutoModelForMaskedLM.from_pretrained(save_stock("bert", folder))
    model.save_pretrained(folder)
    (folder / "model.safetensors").unlink()
    weights = list(model.state_dict().items())  # with the tied ones
    for at, name in enumerate(names):
        torch.save(dict(weights[at :: len(names)]), folder / name)
    return model


@pytest.mark.parametrize(
    "names", [["pytorch_model.bin"], ["pytorch_model-00001-of-00002.bin", "pytorch_model-00002-of-00002.bin"]]
)
def test_the_command_in_the_message_converts_the_folder(names, tmp_path, monkeypatch):
    original = pickle_weights(folder := tmp_path / "my model", names)
    with pytest.raises(UserError, match="pickled weights are never read") as refusal:
        load_model(folder)
    python, flag, code, target, pattern = shlex.split(str(refusal.value).partition("convert it once: ")[2])
    assert (python, flag) == ("python", "-c")
    monkeypatch.setattr(sys, "argv", ["-c", target, *map(str, folder.glob(pattern.removeprefix(f"{folder}/")))])
    exec(code, {})
    assert load_file(target).keys() == original.state_dict().keys()
    torch.testing.assert_close(load_model(folder, device="cpu").model.state_dict(), original.state_dict())


def test_every_way_in_gives_the_advice_and_unpickles_nothing(tmp_path, small, monkeypatch):
    pickle_weights(folder := tmp_path / "model")
    monkeypatch.delattr(torch, "load")
    for load in (
        lambda: hf_reprlearn.pipeline(model=folder),
        lambda: hf_reprlearn.embed(folder, ["a"]),
        lambda: hf_reprlearn.train("conll2003/bert-crf", model_name_or_path=folder, **small),
        lambda: hf_reprlearn.train("quickstart", contextual_model=folder, **small),
        lambda: hf_reprlearn.convert(folder, output_dir=tmp_path / "converted", model_type="bert"),
        lambda: hf_reprlearn.CompositeModel.from_encoder_pretrained(folder),
    ):
        with pytest.raises(UserError, match="convert it once: python -c"):
            load()


def test_our_own_classes_unpickle_only_when_told_to(tmp_path):
    model, _ = recurrent_tagger()
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="convert it once: python -c"):
        AutoModelForTokenClassification.from_pretrained(tmp_path)
    loaded = AutoModelForTokenClassification.from_pretrained(tmp_path, use_safetensors=False)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())


def test_a_folder_without_any_weights_gets_no_such_advice(tmp_path):
    pickle_weights(tmp_path, names=())
    with pytest.raises(UserError, match=r"could not be loaded: .*no file named model\.safetensors"):
        load_model(tmp_path)


def test_a_hub_repo_is_to_be_downloaded_and_converted(loopback_hub, tmp_path):
    pickle_weights(tmp_path)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    loopback_hub.repos["tester/old"] = Repo(private=False, branches={"main": {}, "v1": files})
    with pytest.raises(UserError, match=r"hf download tester/old --local-dir old && python -c .* old/pytorch_model\*"):
        loopback_hub.client(load_model, "tester/old", revision="v1")  # of main, transformers asks a bot for a copy
