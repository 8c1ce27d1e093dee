"""Every install line works. The project does not hold its name on PyPI."""

import re
import runpy
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from datasets import Dataset, Features, Image

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.errors import EXTRAS, explaining_missing_package
from hf_reprlearn.sharing.shim import write_shim
from hf_reprlearn.tasks.loading import load_tokenizer
from hf_reprlearn.tasks.numeric.pictures import save_pictures
from tests.stored.store import STORED
from tests.workers import command

ROOT = Path(__file__).parents[1]


def test_no_message_or_page_installs_the_package_by_its_name():
    patterns = ("README.md", "docs/**/*.md*", "hf_reprlearn/**/*.py", "examples/*.py", "notebooks/*", "recipes/**/*.*")
    by_name = re.compile(r"pip install[^`\n#]*hf_reprlearn|hf_reprlearn\[")
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert len(paths) > 100
    assert [path.name for path in paths if by_name.search(path.read_text(encoding="utf-8"))] == []


def test_messages_name_the_packages_that_the_extras_have():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {name: packages for name, packages in extras.items() if name != "dev"} == EXTRAS


def test_a_missing_extra_is_named_by_its_packages(tmp_path, monkeypatch):
    for module in ("PIL", "onnxruntime"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=r"needs PIL: pip install 'pillow>=10'$"):
        save_pictures(tmp_path / "a.png", np.zeros((1, 4)), [2, 2])
    with pytest.raises(UserError, match=r"needs onnxruntime: pip install 'onnxruntime>=1.24.1'$"):
        hf_reprlearn.pipeline(model=STORED / "format-1" / "export")("Ada left.")


@pytest.mark.parametrize("skips", [False, True])
@pytest.mark.parametrize("source", ["photos", "photos.csv"])
def test_a_missing_pillow_is_not_taken_for_a_bad_row(source, skips, tmp_path, monkeypatch):
    (tmp_path / "photos" / "cat").mkdir(parents=True)
    save_pictures(tmp_path / "photos" / "cat" / "a.png", np.zeros((1, 4)), [2, 2])
    (tmp_path / "photos.csv").write_text("image,label\nphotos/cat/a.png,cat\n")
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(UserError, match=r"^Reading an image needs PIL: pip install 'pillow>=10'$"):
        hf_reprlearn.load_corpus(tmp_path / source, "image-classification", skip_bad_rows=skips)


def test_a_shim_names_a_users_module_and_hides_no_other_missing_import(tmp_path, monkeypatch):
    write_shim(tmp_path, "shim", [type("Mine", (), {"__module__": "my_encoder"})])
    with pytest.raises(ModuleNotFoundError, match="needs the module my_encoder"):
        runpy.run_path(str(tmp_path / "shim.py"))
    (tmp_path / "my_encoder.py").write_text("import its_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="No module named 'its_dependency'"):
        runpy.run_path(str(tmp_path / "shim.py"))


@pytest.mark.parametrize("streams", [False, True])
def test_a_data_set_of_images_names_pillow(streams, tmp_path, monkeypatch):
    images = Dataset.from_dict({"image": [np.zeros((2, 2), np.uint8)] * 20}, features=Features(image=Image()))
    images = images.to_iterable_dataset() if streams else images
    monkeypatch.setattr("datasets.config.PIL_AVAILABLE", False)
    with pytest.raises(UserError, match=r"needs a package that is missing: pip install Pillow$"):
        hf_reprlearn.train("mnist/vae", train_dataset=images, output_dir=tmp_path / "out")


def test_a_tokenizer_names_the_package_that_it_lacks(tmp_path, monkeypatch):
    (tmp_path / "vocab.txt").write_text("[UNK]\na\n")
    (tmp_path / "tokenizer_config.json").write_text(
        '{"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}'
    )
    monkeypatch.setitem(sys.modules, "fugashi", None)
    with pytest.raises(UserError, match=r"^The tokenizer of .* is missing: pip install fugashi$"):
        load_tokenizer(tmp_path)


def test_a_command_names_the_package_of_an_optimizer(small):
    flags = [f"--{key}={value}" for key, value in small.items()]
    status, _, err = command("train", "quickstart", *flags, "--optim", "schedule_free_adamw")
    assert status == 2
    assert err.endswith("pip install schedulefree\n")


def test_a_faulty_import_is_not_taken_for_a_missing_package():
    with pytest.raises(ImportError, match="cannot import name"), explaining_missing_package("This"):
        from json import nothing  # noqa: F401
