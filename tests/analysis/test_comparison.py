import json
import os
import shlex
import shutil
import subprocess
import threading
from functools import partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.analysis.comparison import recipe_runs
from hf_reprlearn.analysis.comparison.summary import summarise
from hf_reprlearn.tasks.classification.scoring import ClassScorer
from hf_reprlearn.tasks.scoring import Predictions
from hf_reprlearn.training.recipe import catalogue
from reprlearn_cli import main
from tests.support import ROWS, write_conll
from tests.text_support import labelled_rows, write_table

MARKUP = '<img src="/x.png"><script>document.title = "ran"</script> {{ 7 * 7 }}'
LABEL = "</th><b>metal"


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """Recipes that take a moment: one that learns, and one that cannot."""
    folder = tmp_path_factory.mktemp("recipes")
    shared = (
        "task: text-classification\nmodel_type: bow\nnum_buckets: 500\nmax_steps: 6\nper_device_train_batch_size: 200\n"
    )
    for name, rate in (("learns", 0.3), ("idle", 0)):
        (folder / f"{name}.yaml").write_text(f"{shared}learning_rate: {rate}\n")
    return [str(folder / "idle.yaml"), str(folder / "learns.yaml")]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's here")
    for seed, split in enumerate(("train", "validation", "test")):
        rows = labelled_rows("single", 90, seed) + [{"text": MARKUP, "label": name} for name in ("animal", "place")]
        write_table(folder / f"{split}.csv", [row | {"label": row["label"].replace("metal", LABEL)} for row in rows])
    return {f"{split}_file": str(folder / f"{split}.csv") for split in ("train", "validation", "test")}


@pytest.fixture(scope="module")
def compared(tmp_path_factory, quick, texts):
    options = texts | {"output_dir": tmp_path_factory.mktemp("out"), "recipes": quick, "seeds": [1, 2]}
    options |= {"train_sizes": [6, 5000], "metric": "macro_f1"}
    return options, hf_reprlearn.compare(**options)


@pytest.fixture
def trainings(monkeypatch):
    calls, train = [], recipe_runs.train
    monkeypatch.setattr(
        recipe_runs, "train", lambda recipe, **options: calls.append(recipe) or train(recipe, **options)
    )
    return calls


def test_scores_are_those_of_evaluate_and_the_model_that_learns_is_recommended(compared, quick, texts):
    options, result = compared
    assert result == json.loads((options["output_dir"] / "comparison.json").read_text())
    idle, learns = result["models"]
    assert result["recommended"] == result["best"] == learns["recipe"] == quick[1]
    assert idle["p_value"] < 0.001 and learns["p_value"] is None and not result["skipped"]
    assert learns["interval"][0] < learns["score"] < learns["interval"][1]
    folder = options["output_dir"] / learns["folder"]
    for scored, file in ((learns, "validation_file"), (learns["test"], "test_file")):
        official = hf_reprlearn.evaluate(folder, test_file=texts[file])
        assert scored["by_seed"].keys() == {"1", "2"}
        assert scored["by_seed"]["1"] == pytest.approx(official["macro_f1"])
    assert (
        learns["confusion"]["counts"]
        == hf_reprlearn.evaluate(folder, test_file=texts["validation_file"])["confusion_matrix"]
    )
    assert MARKUP in [error["text"] for error in learns["errors"]]
    assert [point["examples"] for point in learns["curve"]] == [6, 92]
    assert learns["curve"][0]["score"] < learns["curve"][1]["score"]


def test_the_command_prints_a_table_and_a_command_that_runs(compared, trainings, capsys):
    options, result = compared
    flags = [[f"--{key}", *map(str, value if isinstance(value, list) else [value])] for key, value in options.items()]
    assert main(["compare", *(word for flag in flags for word in flag), "--time_budget", "0"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert not trainings
    assert "Validation macro_f1" in lines[0] and f"{result['models'][1]['score']:.3f}" in lines[2]
    assert main(shlex.split(lines[-1])[1:]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["test"]["accuracy"] > 0.9


def test_the_page_shows_text_as_text_and_asks_for_nothing(compared, tmp_path):
    if (browser := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs chromium on the PATH")
    page = (compared[0]["output_dir"] / "report.html").read_text(encoding="utf-8")
    assert "default-src 'none'" in page
    (tmp_path / "report.html").write_text(page.replace("Content-Security-Policy", "none"), encoding="utf-8")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/report.html"
        dom = subprocess.run([browser, *flags, address], capture_output=True, text=True, timeout=120, check=True).stdout
        server.shutdown()
    assert requests == ["/report.html"] and "//" not in page
    assert "<title>Models for train.csv</title>" in dom
    assert escape(MARKUP, quote=False) in dom and f"<th>{escape(LABEL)}</th>" in dom
    assert dom.count("<svg") == dom.count("<polyline") == dom.count('class="confusion"') == 2


@pytest.mark.parametrize(("gap", "recommended"), [(5, "cheap"), (6, "dear")])
def test_the_cheapest_model_within_chance_on_validation_data_is_chosen(gap, recommended):
    scorer = ClassScorer(Dataset.from_dict({"text": ["a"] * 50, "label": ["x"] * 50}), None, ["x", "y"])

    def outcome(name, seconds, **errors):
        answers = {
            split: Predictions(["y"] * count + ["x"] * (50 - count), [1] * 50) for split, count in errors.items()
        }
        costs = {"train_seconds": seconds, "words_per_second": 1, "size_mb": 1, "parameters": 1}
        return recipe_runs.Run(name, {}, 0, None, Path(name, "seed-0"), ""), costs | {"answers": answers}

    runs = [outcome("dear", 9, validation=0, test=0), outcome("cheap", 2, validation=gap, test=40)]
    runs += [outcome("poor", 1, validation=30, test=0)]
    result = summarise(runs, {"validation": scorer, "test": scorer}, 100)  # p is 2 / 2^gap
    assert (result["best"], result["recommended"]) == ("dear", recommended)


@pytest.mark.parametrize(("kind", "metric"), [("multi", "f1"), ("scored", "pearson")])
def test_sets_of_labels_and_scored_pairs_have_their_official_scores(kind, metric, quick, tmp_path):
    train, test = (Dataset.from_list(labelled_rows(kind, 60, seed)) for seed in (0, 1))
    options = {"recipes": quick[1:], "output_dir": tmp_path, "cross_validation": 0}
    result = hf_reprlearn.compare(train_dataset=train, test_dataset=test, **options)
    (model,) = result["models"]
    assert result["metric"] == metric and result["data"]["validation"]["sentences"] == 12
    assert model["test"]["score"] == pytest.approx(hf_reprlearn.evaluate(tmp_path / model["folder"], test)[metric])


def test_small_data_is_predicted_by_models_that_have_not_learnt_it(quick, tmp_path, monkeypatch, capsys):
    """A text's own word tells its label only to a model that has learnt that text. Half of them also have a clue."""
    rows = [{"text": f"word{at} " + ("ab"[at % 2] if at < 20 else ""), "label": "ab"[at % 2]} for at in range(40)]
    learnt, train = [], recipe_runs.train

    def watched(recipe, **options):
        learnt.append(set(options["train_dataset"]["text"]))
        if len(learnt) == 3:
            raise KeyboardInterrupt
        return train(recipe, **options)

    monkeypatch.setattr(recipe_runs, "train", watched)
    options = {"train_file": write_table(tmp_path / "a.csv", rows), "recipes": quick[1:], "output_dir": tmp_path / "o"}
    with pytest.raises(KeyboardInterrupt):
        hf_reprlearn.compare(**options)
    result = hf_reprlearn.compare(**options, train_sizes=[4])
    (model,), everything = result["models"], learnt[6]
    assert len(everything) == 40 and learnt[2] == learnt[3] and len(learnt) == 12
    assert sorted(text for rest in learnt[:2] + learnt[3:6] for text in everything - rest) == sorted(everything)
    assert result["data"]["validation"]["folds"] == 5 and sum(map(sum, model["confusion"]["counts"])) == 40
    assert 0.5 <= model["score"] < 0.95 and all(len(error["text"].split()) == 1 for error in model["errors"])
    assert hf_reprlearn.evaluate(tmp_path / "o" / model["folder"], test_file=options["train_file"])["accuracy"] == 1
    assert [point["examples"] for point in model["curve"]] == [4, 32]
    assert "40 examples\n  in 5 folds" in (tmp_path / "o/report.html").read_text(encoding="utf-8")
    assert main(shlex.split(result["command"])[1:]) == 0
    assert json.loads(capsys.readouterr().out)["data"]["train"]["sentences"] == 40


def test_spans_in_raw_text_are_predicted_out_of_fold(tmp_path):
    texts = [f"{'Oh. ' * (at % 3)}We saw Ada. It rained{'.' * (at + 1)}" for at in range(8)]
    rows = [{"text": text, "label": [[text.index("Ada"), text.index("Ada") + 3, "PER"]]} for text in texts]
    (data := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {"recipes": ["ladder/tagger-features"], "num_train_epochs": 8, "learning_rate": 0.3}
    result = hf_reprlearn.compare(train_file=data, cross_validation=2, output_dir=tmp_path / "out", **options)
    assert result["models"][0]["score"] == 1 and result["data"]["validation"]["folds"] == 2


@pytest.mark.parametrize(("kind", "count", "joins"), [("single", 30, True), ("single", 31, False), ("pair", 30, False)])
def test_the_few_shot_rung_joins_where_it_fits(kind, count, joins, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "RECIPES_DIR", Path(quick[0]).parent)
    monkeypatch.setitem(recipe_runs.LADDERS, "text-classification", ["idle"])
    monkeypatch.setitem(recipe_runs.FEW_SHOT, "text-classification", ("learns", 30))
    data = Dataset.from_list(labelled_rows(kind, count))
    result = hf_reprlearn.compare(train_dataset=data, eval_dataset=data, output_dir=tmp_path)
    assert [model["recipe"] for model in result["models"]] == ["idle", "learns"][: 1 + joins]


def test_the_ladder_of_texts_runs_on_any_encoder(stock_folders, tmp_path):
    data = write_table(tmp_path / "pairs.csv", labelled_rows("pair", 30))
    result = hf_reprlearn.compare(
        train_file=data, encoder=stock_folders["bert"], max_steps=1, output_dir=tmp_path / "out", cross_validation=0
    )
    assert [model["recipe"] for model in result["models"]] == recipe_runs.LADDERS["text-classification"]


def test_taggers_are_scored_in_another_domain_on_the_shared_types(tmp_path):
    data = write_conll(tmp_path / "data.conll", ROWS * 3)
    other = tmp_path / "other.conll"
    other.write_text("Paris I-MISC\nthanked O\nAda I-person\n\nAngela O\nMerkel O\nvisited O\nLisbon I-GPE\n. O\n")
    options = {"train_file": data, "validation_file": data, "other_test_file": other, "output_dir": tmp_path / "out"}
    options |= {"recipes": ["ladder/tagger-features"], "num_train_epochs": 4, "learning_rate": 0.3}
    with pytest.raises(UserError, match="--other_labels GPE=LOC"):
        hf_reprlearn.compare(**options)
    result = hf_reprlearn.compare(**options, other_labels="person=PER")
    assert result["data"]["other_test"]["types_left_out"] == ["GPE", "MISC"]
    assert result["models"][0]["score"] == 1
    assert result["models"][0]["other_test"]["score"] == pytest.approx(2 / 3)  # Ada is right, and Angela Merkel wrong


def test_finished_runs_survive_and_others_are_reported(quick, texts, tmp_path, trainings, monkeypatch):
    options, counted = (
        texts | {"output_dir": tmp_path, "recipes": [*quick[::-1], "ladder/text-tuned"]},
        recipe_runs.train,
    )
    options["encoder"] = tmp_path / "absent"

    def interrupted(recipe, **overrides):
        if recipe == quick[0]:
            raise KeyboardInterrupt
        return counted(recipe, **overrides)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recipe_runs, "train", interrupted)
        hf_reprlearn.compare(**options)
    left = json.loads((tmp_path / "comparison.json").read_text())
    assert left["recommended"] == quick[1] and [each["status"] for each in left["skipped"]] == ["waiting"] * 2
    hurried = hf_reprlearn.compare(**options, time_budget=0)
    assert hurried["models"] == left["models"] and [each["status"] for each in hurried["skipped"]] == ["skipped"] * 2
    result = hf_reprlearn.compare(**options)
    assert trainings == options["recipes"] and len(result["models"]) == 2
    assert result["skipped"][0]["status"] == "failed" and "absent does not exist" in result["skipped"][0]["reason"]
    with pytest.raises(UserError, match="other data or settings"):
        hf_reprlearn.compare(**options | {"validation_file": texts["test_file"]})
    hf_reprlearn.compare(**options | {"validation_file": texts["test_file"], "recipes": quick[:1], "overwrite": True})
    assert trainings[3:] == quick[:1]


def test_the_budget_stops_a_run_that_has_begun(quick, texts, tmp_path, trainings):
    with pytest.raises(UserError, match=r"No model was trained.*time budget"):
        hf_reprlearn.compare(**texts, recipes=quick, max_steps=10**7, time_budget=0.04, output_dir=tmp_path)
    assert quick[1] not in trainings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_budjet": 2}, "Did you mean 'time_budget'"),
        ({"recipes": ["quickstart"]}, "a recipe for token-classification"),
        ({"metric": "f1"}, "Use accuracy or macro_f1"),
        ({"cross_validation": 3}, "compared on validation.csv"),
        ({"seeds": [1, 1]}, "each given once"),
        ({"push_to_hub": True}, "not for a comparison"),
        ({"task": "translation"}, "for `reprlearn train` only"),
        ({"learning_rate": "fast"}, "needs a number"),
    ],
    ids=str,
)
def test_a_mistake_is_explained_before_anything_is_written(options, message, texts, tmp_path):
    with pytest.raises(UserError, match=message):
        hf_reprlearn.compare(**texts, **options, output_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_constant_model_and_a_leak_are_pointed_out(quick, texts, tmp_path, capsys, caplog):
    flags = ["--train_file", texts["train_file"], "--validation_file", texts["train_file"], "--recipes", quick[0]]
    assert main(["compare", *flags, "--output_dir", str(tmp_path)]) == 0
    assert "always gives the same answer" in " ".join(capsys.readouterr().out.split())
    assert "92 of 92 validation examples are also in the training data" in caplog.text
