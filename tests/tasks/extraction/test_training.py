"""Training on nested entities and relations, and what becomes of the model."""

import json
import logging
import subprocess
import sys

import pytest

import hf_reprlearn
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.tasks.extraction.settings import ENOUGH_TO_CHOOSE, best_threshold
from hf_reprlearn.text.schemes import Span
from reprlearn_cli import main
from tests.extraction_support import SMALL, extraction_rows, facts, gold_facts, write_label_studio, write_rows

RECIPE, NEW = "germeval2014/entities", extraction_rows(12, seed=1)


def train(folder, rows, **flags):
    path = rows if hasattr(rows, "name") else write_rows(folder / "rows.jsonl", rows)
    flags = {"max_steps": 1, "warmup_steps": 0, "validation_fraction": 0} | flags
    return hf_reprlearn.train(RECIPE, train_file=path, output_dir=folder / "out", **SMALL | flags)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extraction")
    train(folder, write_label_studio(folder / "export.json", 60), max_steps=80, max_tokens_per_batch=200)
    return folder / "out"


def test_a_model_learns_an_export_and_its_settings_follow_the_data(trained):
    pipeline = hf_reprlearn.pipeline(model=trained)
    assert [facts(each) for each in pipeline([row["text"] for row in NEW])] == list(map(gold_facts, NEW))
    settings = pipeline.model.settings
    assert settings.relation_types == [["based_in", "ORG", "LOC"], ["works_for", "PER", "ORG"]]
    assert (settings.overlap, settings.one_relation_per_pair) == ("nested", True)
    kept = pipeline("Zoë works for the Bank of Oslo.", ignore_labels=["LOC"], aggregation_strategy="simple")
    assert facts(kept)[1] == {((0, 3, "PER"), "works_for", (18, 30, "ORG"))} and len(kept) == 2


def test_scores_and_errors_show_a_relation_that_the_model_misses(trained, tmp_path):
    rows = [row | {"relations": [*row["relations"], {"head": 2, "tail": 0, "type": "home_of"}]} for row in NEW[:1]]
    path, errors = write_rows(tmp_path / "test.jsonl", rows + NEW[1:]), tmp_path / "errors.csv"
    scores = hf_reprlearn.evaluate(trained, test_file=path, errors_file=errors)
    count = sum(len(row["relations"]) for row in NEW)
    assert scores["f1"] == scores["inner_recall"] == 1
    assert scores["relation_recall"] == scores["given_entities"]["relation_recall"] == count / (count + 1)
    assert errors.read_text(encoding="utf-8-sig").count("home_of") == 1
    assert hf_reprlearn.evaluate(trained, test_file=path, overlap="flat")["recall"] == pytest.approx(2 / 3)


def test_an_export_and_its_script_give_the_same_entities_and_relations(trained, tmp_path):
    hf_reprlearn.export(trained, tmp_path / "onnx")
    texts = [row["text"] for row in NEW]
    code = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path('predict.py', None, '__main__')"
    printed = subprocess.check_output([sys.executable, "-c", code, *texts], cwd=tmp_path / "onnx", text=True)
    assert [facts(json.loads(line)) for line in printed.splitlines()] == list(map(gold_facts, NEW))
    assert hf_reprlearn.evaluate(tmp_path / "onnx", test_file=write_rows(tmp_path / "a.jsonl", NEW))["relation_f1"] == 1


def test_a_file_s_entities_are_read_only_if_they_are_to_be_given(trained, tmp_path, capsys):
    path = write_rows(tmp_path / "new.jsonl", [row | {"entities": row["entities"][1:]} for row in NEW[:1]])
    for flags, count in (([], 3), (["--given_entities"], 2)):
        assert main(["predict", str(trained), "--input_file", str(path), *flags]) == 0
        assert len(json.loads(capsys.readouterr().out)) == count


def test_a_tagger_s_predictions_are_given_entities(trained, tmp_path, capsys):
    found = [{"start": 0, "end": 1, "entity_group": "MISC"}, *NEW[0]["entities"]]
    path = write_rows(
        tmp_path / "tagged.jsonl", [{"number": 1, "input": {"text": NEW[0]["text"]}, "prediction": found}]
    )
    assert (
        main(["predict", str(trained), "--input_file", str(path), "--given_entities", "--ignore_labels", "MISC"]) == 0
    )
    assert facts(json.loads(capsys.readouterr().out)) == gold_facts(NEW[0])


def test_further_training_does_what_its_own_keys_say(trained, tmp_path):
    flags = {"train_file": write_rows(tmp_path / "a.jsonl", NEW), "max_steps": 1, "validation_fraction": 0}

    def settings(source, name, **keys):
        run = hf_reprlearn.train(RECIPE, model_name_or_path=source, output_dir=tmp_path / name, **flags, **keys)
        return run.model.settings

    with pytest.raises(hf_reprlearn.UserError, match="For a new head without them, add --grow false"):
        settings(trained, "refused", learn_relations=False)
    assert not settings(trained, "entities", learn_relations=False, grow=False).relations
    assert settings(trained, "given", given_entities=True).given_entities
    assert not settings(tmp_path / "given", "joint").given_entities


def test_further_training_gains_types_and_relations_and_keeps_the_old(trained, tmp_path):
    row = NEW[0] | {"entities": [*NEW[0]["entities"], {"start": 0, "end": len(NEW[0]["text"]), "type": "ALL"}]}
    row["relations"] = [*row["relations"], {"head": 3, "tail": 0, "type": "about"}]
    path = write_rows(tmp_path / "more.jsonl", [row, *NEW])
    flags = {"model_name_or_path": trained, "learning_rate": 1e-6, "max_steps": 1, "validation_fraction": 0}
    model = hf_reprlearn.train(RECIPE, train_file=path, output_dir=tmp_path / "out", **flags).model
    assert (model.config.labels[-1], model.settings.relations) == ("ALL", ["based_in", "works_for", "about"])
    assert facts(hf_reprlearn.pipeline(model=tmp_path / "out")(NEW[1]["text"])) == gold_facts(NEW[1])


def test_a_model_of_given_entities_reads_marks(tmp_path):
    rows = [row | {"entities": [each | {"type": "entity"} for each in row["entities"]]} for row in extraction_rows(60)]
    model, tokenizer, _ = train(tmp_path, rows, given_entities=True, max_steps=80, max_tokens_per_batch=200)
    pipeline = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer)
    bank, person = pipeline("The <e1>Bank of Oslo</e1> employs <e2>Zoë</e2>.")
    assert (bank["word"], bank["start"], bank["relations"]) == ("Bank of Oslo", 4, [])
    assert [(link["relation"], link["tail"]) for link in person["relations"]] == [("works_for", 0)]
    with pytest.raises(hf_reprlearn.UserError, match="comes without entities"):
        pipeline("The Bank of Oslo employs Zoë.")


def test_relations_across_sentences_make_the_model_read_them_together(tmp_path, caplog):
    entities = [{"start": 0, "end": 3, "type": "PER"}, {"start": 10, "end": 13, "type": "PER"}]
    rows = [{"text": "Ada came. She left.", "entities": entities, "relations": [{"head": 1, "tail": 0, "type": "is"}]}]
    model, tokenizer, _ = train(tmp_path, rows * 4)
    assert (tokenizer.splitting.split_into, model.settings.overlap) == ("blocks", "flat")
    assert (
        train(tmp_path, rows * 4, learn_relations=False, overwrite=True).tokenizer.splitting.split_into == "sentences"
    )
    with caplog.at_level(logging.WARNING):
        train(tmp_path, rows * 4, split_into="sentences", overwrite=True)
    assert "0 entities and 4 relations of the training data cross" in caplog.text


def test_crossing_entities_are_allowed_and_wide_ones_are_counted(tmp_path, caplog):
    rows = [{"text": "a b c d", "entities": [[0, 3, "X"], [2, 7, "Y"]]}] * 4
    with caplog.at_level(logging.WARNING):
        assert train(tmp_path, rows, max_span_width=2).model.settings.overlap == "any"
    assert "4 training entities have more than 2 words, and cannot be learnt. --max_span_width 3" in caplog.text


@pytest.mark.parametrize(("count", "best"), [(ENOUGH_TO_CHOOSE, 0.4), (ENOUGH_TO_CHOOSE - 1, 0.5)])
def test_enough_validation_data_chooses_the_threshold(count, best):
    found = [
        {"entity_group": "X", "start": 0, "end": 1, "word": "a", "score": 0.45},
        {"entity_group": "X", "start": 2, "end": 3, "word": "b", "score": 0.35},
    ]
    assert best_threshold([AnnotatedText("a b", [Span(0, 1, "X")], 0)] * count, [found] * count, False) == best
