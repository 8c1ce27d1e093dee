"""What becomes public, by every way of pushing."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from datasets import Dataset
from huggingface_hub import ModelCard

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.hub.provenance import Exposure, describe_provenance
from hf_reprlearn.tokenization import WordTokenizer
from tests.loopback_hub import Repo
from tests.support import ROWS, SENTENCES, recurrent_tagger, stock_tokenizer

BOOKKEEPING = b"fingerprints of the training examples"


def add_bookkeeping(folder):
    (folder / "_reprlearn").mkdir(exist_ok=True)
    (folder / "_reprlearn/seen").write_bytes(BOOKKEEPING)


@pytest.fixture
def public_repo(loopback_hub):
    loopback_hub.repos["tester/open"] = Repo()
    return loopback_hub.repos["tester/open"]


@pytest.mark.parametrize(("flags", "private"), [([], True), (["--private"], True), (["--public"], False)])
def test_a_new_repo_is_private_unless_public_is_given(reprlearn, loopback_hub, trained, flags, private):
    reprlearn("push", trained[0], "tester/ner", *flags)
    assert loopback_hub.repos["tester/ner"].private is private


@pytest.mark.parametrize(
    ("flags", "private"), [([], True), (["--public"], False), (["--hub_private_repo", "false"], False)]
)
def test_likewise_in_training(reprlearn, loopback_hub, training, flags, private):
    reprlearn(*training, "--push_to_hub", *flags)
    repo = loopback_hub.repos["tester/mine"]
    assert (repo.private, repo.commits) == (private, 1)
    assert b"public" not in repo.branches["main"]["README.md"] + repo.branches["main"]["recipe.yaml"]


def test_private_and_public_exclude_each_other(reprlearn, loopback_hub, trained, training):
    assert "both given" in reprlearn("push", trained[0], "ner", "--public", "--private", status=2)[1]
    assert "both given" in reprlearn(*training, "--push_to_hub", "--public", "--hub_private_repo", status=2)[1]
    assert loopback_hub.repos == {}


def test_public_leaves_a_private_repo_private(reprlearn, loopback_hub, trained):
    loopback_hub.repos["tester/ner"] = Repo(private=True)
    assert "tester/ner is private" in reprlearn("push", trained[0], "tester/ner", "--public")[1]


def test_a_vocabulary_of_own_text_goes_to_a_public_repo_only_with_public(reprlearn, public_repo, trained):
    assert "lists words of the training text" in reprlearn("push", trained[0], "tester/open", status=2)[1]
    assert public_repo.commits == 0
    reprlearn("push", trained[0], "tester/open", "--public")
    assert public_repo.commits == 1


def test_training_is_refused_before_its_first_step(reprlearn, public_repo, training, tmp_path):
    _, err = reprlearn(*training, "--push_to_hub", "--hub_model_id", "tester/open", status=2)
    assert "Pass --public" in err
    assert "step 2/2" not in err
    assert not (tmp_path / "mine/model.safetensors").exists()


def test_a_benchmarks_vocabulary_needs_no_flag_while_its_record_fits_it(reprlearn, public_repo, tmp_path):
    flags = ["--max_steps", 2, "--output_dir", tmp_path, "--push_to_hub", "--hub_model_id", "tester/open"]
    reprlearn("train", "quickstart", *flags)
    assert public_repo.commits == 1
    for part in recurrent_tagger():
        part.save_pretrained(tmp_path)
    assert "were saved after the run" in reprlearn("push", tmp_path, "tester/open", status=2)[1]
    shutil.rmtree(tmp_path / "_reprlearn")
    assert "nothing shows" in reprlearn("push", tmp_path, "tester/open", status=2)[1]
    (tmp_path / "results.json").unlink()
    assert "nothing shows" in reprlearn("push", tmp_path, "tester/open", status=2)[1]


def fine_tune(folder, data):
    options = {"push_to_hub": True, "hub_model_id": "tester/open", "max_steps": 2, "output_dir": folder}
    hf_reprlearn.train("conll2003/bert-crf", model_name_or_path="tester/base", max_seq_length=32, **options, **data)


def test_a_hub_models_vocabulary_is_as_public_as_that_model(
    reprlearn, loopback_hub, public_repo, stock_folders, training, tmp_path
):
    reprlearn("push", stock_folders["bert"], "tester/base")
    in_memory = {"train_dataset": Dataset.from_list(ROWS * 5)}
    with pytest.raises(UserError, match="comes from tester/base, which is not public"):
        loopback_hub.client(fine_tune, tmp_path / "a", in_memory)
    loopback_hub.repos["tester/base"].private = False
    with pytest.raises(UserError, match="name your data files"):
        loopback_hub.client(fine_tune, tmp_path / "b", {"train_file": training[3]})
    assert public_repo.commits == 0
    loopback_hub.client(fine_tune, tmp_path / "c", in_memory)
    assert ModelCard(public_repo.branches["main"]["README.md"].decode()).data.base_model == "tester/base"


BENCHMARK, OWN = {"name": "sst5", "credit": "Socher et al. 2013"}, {"name": "mine"}


@pytest.mark.parametrize(
    ("values", "data", "kind", "risk"),
    [
        ({}, BENCHMARK, "words", None),
        ({}, BENCHMARK, "subwords", None),
        ({"model_name_or_path": "a/b"}, OWN, "subwords", None),
        ({}, OWN, "subwords", "lists words"),
        ({"model_name_or_path": "a/b"}, OWN, "words", "lists words"),
        ({}, OWN | {"hub_id": "me/private"}, "words", "lists words"),
        ({}, BENCHMARK | {"name": "glue/sst2", "hub_id": "me/private"}, "words", "lists words"),
        ({}, BENCHMARK | {"tasks": {"a": BENCHMARK, "b": OWN}}, "words", "lists words"),
        ({"tasks": [{"name": "a", "data-dir": "d"}]}, BENCHMARK, "words", "lists words"),
        *(({key: "x"}, BENCHMARK, "words", "lists words") for key in ("data_dir", "unlabeled_file", "pairs_file")),
        *(
            ({key: "."}, BENCHMARK, "words", "nothing shows")
            for key in ("model_name_or_path", "tokenizer_name", "word_vectors", "contextual_model")
        ),
    ],
    ids=str,
)
def test_where_a_vocabulary_may_come_from(values, data, kind, risk):
    tokenizer = WordTokenizer.train(SENTENCES) if kind == "words" else stock_tokenizer("roberta")
    found = Exposure(tokenizer, json.loads(json.dumps(describe_provenance(values, data, tokenizer)))).risk()
    assert found is None if risk is None else risk in found


@pytest.mark.parametrize(("cuts", "origin"), [({"marks": ["-"]}, "public"), ({"suffixes": ["klinik"]}, "own text")])
def test_affixes_that_a_tagger_has_learnt_are_parts_of_its_text(cuts, origin):
    tokenizer = WordTokenizer.from_hub(stock_tokenizer("roberta"))
    tokenizer.init_kwargs["word_cuts"] = cuts
    assert describe_provenance({"model_name_or_path": "a/b"}, {"name": "mine"}, tokenizer)["vocabulary"] == origin


def push_by(way, folder, repo_id, **options):
    """Every way sees a folder with bookkeeping in it."""
    if way == "trainer":
        new = Path(tempfile.mkdtemp(dir=folder))
        trainer = hf_reprlearn.build_trainer(
            "quickstart", train_dataset=Dataset.from_list(ROWS * 5), output_dir=new, hub_model_id=repo_id
        )
        add_bookkeeping(new)
        (new / "README.md").write_text("Mine.")
        (new / "notes.txt").write_bytes(BOOKKEEPING)
        trainer.push_to_hub(**options)
        assert (new / "README.md").read_text() == "Mine."
        return
    add_bookkeeping(folder)
    pipeline = hf_reprlearn.pipeline(model=folder)
    parts = {"model": pipeline.model, "config": pipeline.model.config, "tokenizer": pipeline.tokenizer}
    part, _, saves = way.partition(" ")
    if way == "push":
        hf_reprlearn.push(folder, repo_id, **options)
    elif saves:
        parts[part].save_pretrained(str(folder), push_to_hub=True, repo_id=repo_id, **options)
    else:
        parts.get(part, pipeline).push_to_hub(repo_id, **options)


WITH_VOCABULARY = ["push", "trainer", "tokenizer", "tokenizer saved", "pipeline"]


@pytest.mark.parametrize("way", [*WITH_VOCABULARY, "model", "model saved", "config", "config saved"])
def test_every_way_creates_a_private_repo_and_sends_no_bookkeeping(loopback_hub, folder, way):
    loopback_hub.client(push_by, way, folder, "tester/ner")
    repo = loopback_hub.repos["tester/ner"]
    assert (repo.private, repo.commits) == (True, 1)
    assert not any("_reprlearn/" in name or content == BOOKKEEPING for name, content in repo.branches["main"].items())


@pytest.mark.parametrize("way", WITH_VOCABULARY)
def test_every_way_gives_a_public_repo_the_vocabulary_only_when_told(loopback_hub, public_repo, folder, way):
    with pytest.raises(UserError, match="tester/open is public"):
        loopback_hub.client(push_by, way, folder, "tester/open")
    assert public_repo.commits == 0
    loopback_hub.client(push_by, way, folder, "tester/open", private=False)
    assert "tokenizer.json" in public_repo.branches["main"]
