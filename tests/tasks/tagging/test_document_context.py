"""Data is read with the documents of its original files, and a run records the context that it really had."""

import json
import shutil
from itertools import groupby

import datasets
import pytest
import torch
import yaml
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.tasks.language_modeling.data import DocumentData, DocumentReader
from hf_reprlearn.tasks.tagging import known_documents
from hf_reprlearn.tasks.tagging.benchmarks import BENCHMARKS
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from tests.document_support import documents
from tests.support import ROWS, write_conll

HUB_TAGS = BENCHMARKS["conll2003"].labels
WIKITEXT = " \n = Rain = \n \n It falls . \n It stops . \n \n = = Kinds = = \n \n Drizzle is one . \n"


def on_hub(monkeypatch, **splits):
    monkeypatch.setattr(datasets, "load_dataset", lambda *arguments, **options: splits)


def conll_copy(rows):
    """The Hub's layout: running ids, integer tags, and no trace of -DOCSTART-."""
    tags = [[HUB_TAGS.index(tag) for tag in row["tags"]] for row in rows]
    tokens = [row["tokens"] for row in rows]
    return Dataset.from_dict({"id": list(map(str, range(len(tags)))), "tokens": tokens, "ner_tags": tags})


def wikitext_copy(text):
    """The Hub's layout: a row for each line, with its line break, and "" for a blank one."""
    return Dataset.from_dict({"text": [line if line.strip() else "" for line in text.splitlines(keepends=True)]})


@pytest.fixture
def known(monkeypatch):
    """Make `ROWS` a known split of two documents."""
    sizes = {known_documents.sentence_checksum(Dataset.from_list(ROWS)): [3, 1]}
    monkeypatch.setattr(known_documents, "document_sizes", lambda: sizes)


@pytest.mark.parametrize("split", ["train", "validation", "test"])
def test_a_hub_copy_of_conll2003_is_read_as_its_files_are(split, data_dir, monkeypatch):
    original = TaggingReader(DataArguments(dataset_name="conll2003", data_dir=str(data_dir / "conll2003"))).load_split(
        split
    )
    on_hub(monkeypatch, **{split: conll_copy(original.to_list())})
    assert TaggingReader(DataArguments(dataset_name="conll2003")).load_split(split).to_dict() == original.to_dict()


def test_the_known_documents_are_those_that_conll2003_is_published_with():
    counts = [(len(sizes), sum(sizes)) for sizes in known_documents.document_sizes().values()]
    assert counts == [(946, 14041), (216, 3250), (231, 3453)]


@pytest.mark.parametrize(
    ("rows", "options", "ids"),
    [
        (ROWS, {}, [0, 0, 0, 1]),
        (ROWS, {"streaming": True}, [0, 0, 0, 1]),
        (ROWS, {"restore_documents": False}, [0, 1, 2, 3]),
        (ROWS[::-1], {}, [0, 1, 2, 3]),
    ],
)
def test_only_an_exact_copy_gets_the_known_documents(rows, options, ids, known, monkeypatch):
    on_hub(monkeypatch, test=conll_copy(rows).to_iterable_dataset() if "streaming" in options else conll_copy(rows))
    assert (
        list(TaggingReader(DataArguments(dataset_name="conll2003", **options)).load_split("test")["document_id"]) == ids
    )


@pytest.mark.parametrize("name", ["wikitext-2", "wikitext-103", "Salesforce/wikitext"])
@pytest.mark.parametrize("options", [{}, {"join_lines": True}])
def test_the_hubs_wikitext_is_read_as_its_files_are(name, options, tmp_path, monkeypatch):
    (tmp_path / "wiki.train.tokens").write_text(WIKITEXT)
    original = DocumentReader(DocumentData(dataset_name="wikitext-2", data_dir=str(tmp_path), **options)).load_split(
        "train"
    )
    on_hub(monkeypatch, train=wikitext_copy(WIKITEXT))
    assert (
        DocumentReader(DocumentData(dataset_name=name, **options)).load_split("train").to_dict() == original.to_dict()
    )
    assert [len(list(rows)) for _, rows in groupby(original["document_id"])] == ([4] if options else [1, 2, 1, 1])


def test_a_row_of_any_other_data_set_is_a_document(monkeypatch):
    on_hub(monkeypatch, train=wikitext_copy(WIKITEXT))
    assert len(set(DocumentReader(DocumentData(dataset_name="some/reviews")).load_split("train")["document_id"])) == 5


def marked(path):
    path.write_text(f"-DOCSTART- O\n\n{write_conll(path).read_text(encoding='utf-8')}", encoding="utf-8")
    return path


def tag(folder, **options):
    return hf_reprlearn.train("quickstart", output_dir=folder, **{"max_steps": 1, "hidden_size": 8} | options)


def claims(folder):
    """Whether each part of a run's record says that sentences were read with their documents."""
    results, card = json.loads((folder / "results.json").read_bytes()), (folder / "README.md").read_text("utf-8")
    return {
        "config": json.loads((folder / "config.json").read_bytes())["document_context"],
        "recipe": yaml.safe_load((folder / "recipe.yaml").read_bytes()).get("document_context", False),
        "card's scores": "read with their document" in card,
        "card's limits": "trained on single sentences" not in card,
        **{split: scores["document_context"] for split, scores in results["metrics"].items()},
    }


@pytest.mark.parametrize(("rows", "in_context"), [(ROWS, True), (ROWS[::-1], False)])
def test_a_run_on_a_hub_copy_records_the_context_that_it_had(rows, in_context, known, tmp_path, monkeypatch):
    on_hub(monkeypatch, **dict.fromkeys(("train", "validation", "test"), conll_copy(rows)))
    tag(tmp_path, dataset_name="conll2003", document_context=True)
    assert set(claims(tmp_path).values()) == {in_context}


def test_a_model_that_learnt_from_an_unmarked_file_is_scored_on_single_sentences(tmp_path):
    files = {"train_file": write_conll(tmp_path / "a.conll"), "validation_file": marked(tmp_path / "b.conll")}
    scores = tag(tmp_path / "out", document_context=True, **files).results["metrics"]["validation"]
    assert set(claims(tmp_path / "out").values()) == {False}
    assert hf_reprlearn.evaluate(tmp_path / "out", test_file=files["validation_file"]) == scores


def test_a_model_with_context_reports_none_where_it_has_none(tmp_path):
    files = dict.fromkeys(("train_file", "validation_file"), marked(tmp_path / "a.conll"))
    tag(tmp_path / "first", document_context=True, **files)
    assert set(claims(tmp_path / "first").values()) == {True}
    assert not hf_reprlearn.evaluate(tmp_path / "first", test_file=write_conll(tmp_path / "b.conll"))[
        "document_context"
    ]
    tag(tmp_path / "further", model_name_or_path=tmp_path / "first", **files)
    assert set(claims(tmp_path / "further").values()) == {False}


@pytest.mark.parametrize(
    ("text", "in_context"), [("Ada left .\nRain fell .\n", True), ("Ada left .\n\nRain .\n", False)]
)
def test_a_student_has_context_if_its_unlabelled_text_has_documents(text, in_context, trained, tmp_path):
    (tmp_path / "text.txt").write_text(text)
    gold = [row | {"tokens": [f"{word}s" for word in row["tokens"]]} for row in ROWS]
    files = {"train_file": write_conll(tmp_path / "a.conll", gold), "validation_file": marked(tmp_path / "b.conll")}
    teaching = {"teacher": trained[0], "unlabeled_file": tmp_path / "text.txt", "feature_cache_gb": 0}
    tag(tmp_path / "out", document_context=True, **files, **teaching)
    assert set(claims(tmp_path / "out").values()) == {in_context}


def resumed_from_an_early_record(recipe, options, tmp_path, written):
    """Resume from a first checkpoint that has no `restore_documents`, and compare with the run that went on."""
    options = options | {"max_steps": 2, "save_steps": 1, "keep_checkpoints": True, "load_best_model_at_end": False}
    whole = hf_reprlearn.train(recipe, output_dir=tmp_path / "whole", restore_documents=False, **options).model
    record = shutil.copytree(tmp_path / "whole" / "checkpoint-1", tmp_path / "out" / "checkpoint-1") / "run.json"
    saved = json.loads(record.read_bytes())
    del saved["run"]["--restore_documents"]
    record.write_text(json.dumps(saved | {"run": saved["run"] | written}))
    model = hf_reprlearn.train(recipe, output_dir=tmp_path / "out", resume_from_checkpoint=True, **options).model
    torch.testing.assert_close(model.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_tagger_that_began_without_the_documents_resumes_without_them(known, tmp_path, monkeypatch):
    on_hub(monkeypatch, train=conll_copy(ROWS), validation=conll_copy(ROWS))
    options = {"dataset_name": "conll2003", "document_context": True, "hidden_size": 8}
    resumed_from_an_early_record("quickstart", options, tmp_path, {"--document_context": True})
    assert set(claims(tmp_path / "out").values()) == {False}


def test_a_language_model_that_began_without_the_documents_resumes_without_them(tmp_path, monkeypatch):
    copy = wikitext_copy("\n\n".join("\n".join(lines) for lines in documents(20)))
    on_hub(monkeypatch, train=copy, validation=copy)
    shape = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1, "block_size": 8}
    resumed_from_an_early_record("pretrain/gpt", shape, tmp_path, {})


def test_context_cannot_be_turned_off_in_a_resume(tmp_path):
    options = dict.fromkeys(("train_file", "validation_file"), marked(tmp_path / "a.conll")) | {
        "keep_checkpoints": True
    }
    tag(tmp_path / "out", document_context=True, **options)
    with pytest.raises(UserError, match="--document_context was True"):
        tag(tmp_path / "out", document_context=False, resume_from_checkpoint=True, **options)
