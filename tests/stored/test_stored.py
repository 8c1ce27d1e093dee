import json
import shutil

import pytest
import torch
import transformers
from datasets import Dataset
from safetensors.torch import load_file

import hf_reprlearn
from hf_reprlearn.modeling.configuration import FORMAT_VERSION
from hf_reprlearn.modeling.registry import ARCHITECTURES
from tests.extraction_support import facts
from tests.image_support import picture
from tests.stored.store import GREEDY, STORED, missing_cases, outputs, stored_name

REGISTERED = [model for architecture in ARCHITECTURES.values() for model in architecture.models.values()]
TAGGERS = [path for kind in ("export", "name-list", "calibrated-tagger") for path in sorted(STORED.glob(f"*/{kind}"))]


def name(path):
    return path.relative_to(STORED).as_posix()


def test_every_case_of_a_class_a_variant_and_a_head_has_a_stored_model():
    assert list(map(stored_name, missing_cases())) == [], "run `python -m tests.stored.store`"


def test_every_registered_class_and_head_has_a_stored_model():
    """This reads the registry and the stored configs, so it also finds a head that has no case."""
    folders = [path.parent for path in STORED.glob(f"format-{FORMAT_VERSION}*/*/expected.json")]
    configs = [json.loads((folder / "config.json").read_text()) for folder in folders]
    model_types = {each.config_class.model_type for each in REGISTERED}
    classes = {each.__name__ for each in REGISTERED if each.task}  # a bare encoder is loaded from under a head
    heads = {(each.task, head) for each in REGISTERED for head in each.head_choices}
    assert model_types - {config["model_type"] for config in configs} == set()
    assert classes - {config["architectures"][0] for config in configs} == set()
    assert heads - {(config.get("task"), config.get("head")) for config in configs} == set()


@pytest.mark.parametrize("folder", sorted(path.parent for path in STORED.glob("*/*/expected.json")), ids=name)
def test_a_stored_model_gives_its_outputs(folder):
    expected = json.loads((folder / "expected.json").read_text())
    auto_class = getattr(hf_reprlearn, expected["auto_class"], None) or getattr(transformers, expected["auto_class"])
    actual = outputs(folder, auto_class)
    for key, values in expected["outputs"].items():
        torch.testing.assert_close(actual[key].float(), torch.tensor(values), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/run")), ids=name)
def test_a_stored_recipe_resumes_from_its_stored_checkpoint(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "run"))
    shutil.copytree("checkpoint-2", "out/checkpoint-2")
    model = hf_reprlearn.train("recipe.yaml", output_dir="out", resume_from_checkpoint=True).model
    torch.testing.assert_close(model.state_dict(), load_file("model.safetensors"), rtol=0, atol=1e-5)


@pytest.mark.parametrize("folder", TAGGERS, ids=name)
def test_a_stored_export_name_list_or_calibration_gives_its_predictions(folder):
    tagger = hf_reprlearn.pipeline(model=folder, ignore_labels=[])
    for text, expected in json.loads((folder / "predictions.json").read_text()).items():
        assert tagger(text) == [pytest.approx(entity, abs=1e-4) for entity in expected]


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/ctranslate2")), ids=name)
def test_a_stored_export_of_a_translator_gives_its_translations(folder):
    expected = json.loads((folder / "predictions.json").read_text())
    translated = hf_reprlearn.pipeline(model=folder)(list(expected), **GREEDY)
    assert translated == [pytest.approx(each, abs=1e-4) for each in expected.values()]


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/extractor/*/")), ids=name)
def test_a_stored_extractor_and_its_export_give_their_entities_and_relations(folder):
    for text, expected in json.loads(folder.with_name("predictions.json").read_text()).items():
        found = hf_reprlearn.pipeline(model=folder)(text)
        assert facts(found) == facts(expected) and all(facts(found))
        assert [each["score"] for each in found] == pytest.approx([each["score"] for each in expected], abs=1e-4)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/image-classifier")), ids=name)
def test_a_stored_classifier_of_images_gives_its_scores(folder):
    for label, expected in json.loads((folder / "predictions.json").read_text()).items():
        found = hf_reprlearn.pipeline(model=folder)(picture(label), top_k=None)
        assert found == [pytest.approx(each, abs=1e-4) for each in expected]


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/parser/*/")), ids=name)
def test_a_stored_parser_and_its_export_give_their_trees(folder):
    for text, expected in json.loads(folder.with_name("predictions.json").read_text()).items():
        close = [each | {"words": [pytest.approx(word, abs=1e-4) for word in each["words"]]} for each in expected]
        assert hf_reprlearn.pipeline(model=folder)(text) == close


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/field-generator")), ids=name)
def test_a_stored_generator_of_fields_gives_its_perplexities(folder):
    expected = json.loads((folder / "predictions.json").read_text())
    found = hf_reprlearn.evaluate(folder, Dataset.from_list(expected["documents"]))["fields"]
    assert found == {field: pytest.approx(scores, rel=1e-4) for field, scores in expected["scores"].items()}


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/static-model")), ids=name)
def test_a_stored_static_model_gives_its_vectors(folder):
    for text, expected in json.loads((folder / "predictions.json").read_text()).items():
        assert hf_reprlearn.embed(folder, text).tolist() == pytest.approx(expected, abs=1e-4) and any(expected)
