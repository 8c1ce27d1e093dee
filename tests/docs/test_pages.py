import json
import re
import shutil

import pytest

import hf_reprlearn
from hf_reprlearn.training.recipe import catalogue
from tests.docs.examples import PAGES, ROOT, Files, blocks, run_page, shown_outputs, write_tiny_recipes
from tests.docs.files import FILES, LINES, NUMERIC_FILES, text
from tests.workers import command, in_processes

WITH_EXAMPLES = [
    name for name, path in PAGES.items() if blocks(path) and not name.startswith(("adding-a-", "tutorial"))
]
TAGGER_AT_HAND = {"export", "further-training", "name-lists", "output", "plots", "publishing"}


@pytest.fixture(scope="module")
def tiny_recipes(tmp_path_factory):
    write_tiny_recipes(folder := tmp_path_factory.mktemp("recipes"))
    return folder


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_every_example_of_a_page_runs(name, tiny_recipes, trained, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalogue, "RECIPES_DIR", tiny_recipes)
    topic = name.removeprefix("details/")
    makers = FILES | (NUMERIC_FILES if topic == "numeric-data" else {})
    if topic in TAGGER_AT_HAND:
        makers |= dict.fromkeys(("out", "your-name/ner"), trained[0])
    if topic == "further-training":
        makers["vectors"] = _vectors
    if topic == "pretraining":
        makers["elmo-files"] = request.getfixturevalue("data_dir") / "elmo_fixture"
    run_page(PAGES[name], Files(makers), lambda *argv: request.getfixturevalue("loopback_hub").client(command, *argv))


def _one_line(text):
    return " ".join(text.split())


def _pattern(shown):
    """A regular expression for a shown output, in which a decimal stands for any other and `...` for anything."""
    parts = [map(re.escape, re.split(r"\d+\.\d+", part.strip())) for part in _one_line(shown).split("...")]
    return ".*".join(r"\d+\.\d+".join(part) for part in parts)


def test_the_tutorial_and_the_readme_show_what_the_real_quickstart_prints(tiny_recipes, tmp_path, monkeypatch, request):
    shutil.copy(ROOT / "recipes/quickstart.yaml", shutil.copytree(tiny_recipes, tmp_path / "recipes"))
    monkeypatch.setattr(catalogue, "RECIPES_DIR", tmp_path / "recipes")
    monkeypatch.chdir(tmp_path)
    hub = request.getfixturevalue("loopback_hub")
    printed = run_page(PAGES["tutorial"], Files(FILES), lambda *argv: hub.client(command, *argv))
    shown = shown_outputs(PAGES["tutorial"].read_text(encoding="utf-8"))
    for code, output in shown.items():
        assert re.fullmatch(_pattern(output), _one_line(printed[code])), printed[code]
    scoring, tagging, *_ = shown
    f1 = float(re.search(r'"f1": (\d\.\d+)', shown[scoring])[1])
    assert json.loads(printed[scoring])["f1"] == pytest.approx(f1, abs=0.08)  # it varies as with the seed
    assert list(shown_outputs(PAGES["README"].read_text(encoding="utf-8")).values()) == [shown[tagging]]
    assert {each["word"]: each["entity_group"] for each in json.loads(printed[tagging])}["Okafor"] == "PER"
    assert "Okafor" not in (ROOT / "recipes/samples/ner/train.conll").read_text(encoding="utf-8")


def _vectors(path):
    text(LINES)(lines := path.with_suffix(".txt"))
    hf_reprlearn.train("vectors/skipgram", train_file=lines, output_dir=path)


def _with_an_outside_encoder(recipes, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(ROOT / "examples")
        patch.setattr(catalogue, "RECIPES_DIR", recipes)
        run_page(PAGES["adding-a-model"], Files(FILES), None)
        tagger = hf_reprlearn.pipeline(model="tagger", ignore_labels=[], aggregation_strategy="none")
        alone, beside = tagger("Ada left"), tagger(["Ada left", LINES[0]])[0]
        assert [word["score"] for word in alone] == pytest.approx([word["score"] for word in beside], abs=1e-5)
        assert type(hf_reprlearn.pipeline(model="reader").model).__name__ == "GatedForQuestionAnswering"
        assert type(hf_reprlearn.pipeline(model="classifier").model).__name__ == "GatedForSequenceClassification"


def test_an_outside_encoder_of_under_60_lines_trains_under_three_heads(tiny_recipes, tmp_path):
    assert len((ROOT / "examples/gated_convolutions.py").read_text().splitlines()) < 60
    assert in_processes(1, _with_an_outside_encoder, tiny_recipes, tmp_path) == [0]  # since it registers itself


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text(encoding="utf-8")):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
