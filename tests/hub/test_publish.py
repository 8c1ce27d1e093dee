import ast
import json
import os
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from huggingface_hub import ModelCard, constants
from transformers import AutoModelForTokenClassification, AutoTokenizer, PhobertTokenizer

import hf_reprlearn
from hf_reprlearn import UserError, WordTokenizer
from tests.loopback_hub import READ_TOKEN, WRITE_TOKEN, Repo
from tests.support import LABELS, recurrent_tagger, save_stock
from tests.workers import command, free_port

TEXT = "Angela Merkel visited Lisbon."


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def snippet(card):
    return re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1]


def test_push_uploads_the_model_in_one_commit_and_nothing_else(reprlearn, loopback_hub, trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "model")
    shutil.copytree(trained[0], folder / "checkpoint-5")
    for name in ("train.conll", ".env", "training_args.bin", "notes.json"):
        (folder / name).write_text("private")
    before = contents(folder)
    out, err = reprlearn("push", folder, "ner", "--license", "MIT", "--public")
    assert out == f"{loopback_hub.url}/tester/ner\n"
    assert "tester/ner is public" in err
    assert contents(folder) == before

    repo = loopback_hub.repos["tester/ner"]
    uploaded, expected = dict(repo.branches["main"]), contents(trained[0])
    card, local = ModelCard(uploaded.pop("README.md").decode()), ModelCard(expected.pop("README.md").decode())
    assert (repo.commits, uploaded) == (1, expected)
    assert list(loopback_hub.large_files.values()) == [expected["model.safetensors"]]
    assert card.data.to_dict() == local.data.to_dict() | {"license": "mit"}


def test_a_stranger_runs_the_cards_example_and_gets_equal_predictions(reprlearn, loopback_hub, trained, tmp_path):
    reprlearn("push", trained[0], "tester/ner", "--public")
    card = ModelCard(loopback_hub.repos["tester/ner"].branches["main"]["README.md"].decode())
    variables = os.environ | loopback_hub.environment(tmp_path) | {"HF_TOKEN": ""}
    options = {"cwd": tmp_path, "env": variables, "stdin": subprocess.DEVNULL, "text": True}
    printed = subprocess.check_output([sys.executable, "-c", snippet(card)], **options)
    assert ast.literal_eval(printed) == [
        pytest.approx(entity) for entity in hf_reprlearn.pipeline(model=trained[0])(TEXT)
    ]


def test_the_example_of_a_local_card_runs_in_its_folder(trained, monkeypatch, capsys):
    monkeypatch.chdir(trained[0])
    exec(snippet(ModelCard.load("README.md")), {})
    assert "'word': 'Angela Merkel'" in capsys.readouterr().out


def test_a_private_repo_and_a_branch(reprlearn, loopback_hub, trained):
    out, err = reprlearn("push", trained[0], "tester/secret", "--private", "--revision", "v2")
    repo = loopback_hub.repos["tester/secret"]
    assert (repo.private, repo.branches["main"]) == (True, {})
    assert out.endswith("/tester/secret/tree/v2\n")
    assert "is private" in err
    assert "Angela Merkel" in reprlearn("predict", "tester/secret", TEXT, "--model_revision", "v2")[0]


def test_private_never_uploads_to_a_public_repo(reprlearn, loopback_hub, trained):
    loopback_hub.repos["tester/open"] = Repo()
    assert "exists and is public" in reprlearn("push", trained[0], "tester/open", "--private", status=2)[1]
    assert loopback_hub.repos["tester/open"].commits == 0


def test_a_dry_run_needs_no_token_and_sends_nothing(reprlearn, loopback_hub, trained):
    _, err = reprlearn("push", trained[0], "tester/ner", "--dry_run", HF_TOKEN="")
    assert all(name in err for name in (*contents(trained[0]), "will be private", "lists words of the training text"))
    assert loopback_hub.requests == []


@pytest.mark.parametrize("kind", ["tagger", "encoder", "stock"])
def test_a_model_that_was_saved_without_a_card_gets_one(reprlearn, loopback_hub, tmp_path, kind):
    if kind == "stock":
        save_stock("bert", tmp_path, AutoModelForTokenClassification, id2label=dict(enumerate(LABELS)))
    else:
        model, tokenizer = recurrent_tagger()
        (model if kind == "tagger" else model.encoder).save_pretrained(tmp_path, max_shard_size="2KB")
        tokenizer.save_pretrained(tmp_path)
    reprlearn("push", tmp_path, f"tester/{kind}")
    files = loopback_hub.repos[f"tester/{kind}"].branches["main"]
    assert files.keys() == {"README.md", *contents(tmp_path)}
    loopback_hub.client(exec, snippet(ModelCard(files["README.md"].decode())), {})


@pytest.mark.parametrize(
    ("repo_id", "token", "message"),
    [
        ("tester/ner", "", "There is no Hub token"),
        ("tester/ner", "hf_loopback_expired", "token is not valid"),
        ("tester/ner", READ_TOKEN, "may not write there"),
        ("other/exists", WRITE_TOKEN, "may not write there"),
        ("tester/a b", WRITE_TOKEN, "cannot name a repo"),
    ],
)
def test_a_refusal_is_explained_and_comes_before_training(
    reprlearn, loopback_hub, trained, training, repo_id, token, message
):
    loopback_hub.repos["other/exists"] = Repo()
    assert message in reprlearn("push", trained[0], repo_id, status=2, HF_TOKEN=token)[1]
    _, err = reprlearn(*training, "--push_to_hub", "--hub_model_id", repo_id, status=2, HF_TOKEN=token)
    assert message in err
    assert "step 2/2" not in err


def push_to_a_closed_port(folder):
    with mock.patch.object(constants, "ENDPOINT", f"http://127.0.0.1:{free_port()}"):
        return command("push", folder, "tester/ner")


def test_an_unreachable_hub_is_explained(loopback_hub, trained):
    status, _, err = loopback_hub.client(push_to_a_closed_port, trained[0])
    assert status == 2
    assert "could not be reached" in err


def test_a_damaged_model_is_not_published(reprlearn, loopback_hub, trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "model")
    os.truncate(folder / "model.safetensors", 2000)
    assert "damaged" in reprlearn("push", folder, "tester/ner", status=2)[1]
    assert loopback_hub.repos == {}


def test_training_publishes_at_its_end(reprlearn, loopback_hub, training, tmp_path):
    flags = ["--push_to_hub", "--hub_private_repo", "--hub_token", WRITE_TOKEN, "--license", "mit", "--language", "de"]
    out, _ = reprlearn(*training, *flags, "--keep_checkpoints", HF_TOKEN="")
    repo = loopback_hub.repos["tester/mine"]
    files = repo.branches["main"]
    assert (repo.private, repo.commits, files.keys()) == (True, 1, contents(tmp_path / "mine").keys())
    assert json.loads(files["results.json"]) == json.loads(out)
    card = ModelCard(files["README.md"].decode())
    assert (card.data.license, card.data.language) == ("mit", "de")
    assert b"push_to_hub" not in files["README.md"] + files["recipe.yaml"]
    assert not any(WRITE_TOKEN.encode() in path.read_bytes() for path in (tmp_path / "mine").rglob("*.*"))


@pytest.mark.parametrize("failing", ["PUT /lfs/", "/commit/"])
def test_a_failed_upload_leaves_the_local_model_whole(reprlearn, loopback_hub, training, tmp_path, failing):
    loopback_hub.failing = failing
    assert "The model is whole in" in reprlearn(*training, "--push_to_hub", status=2)[1]
    assert loopback_hub.repos["tester/mine"].commits == 0
    loopback_hub.failing = None
    reprlearn("push", tmp_path / "mine", "tester/mine")
    assert "results.json" in loopback_hub.repos["tester/mine"].branches["main"]


def push_with_the_stock_trainer(folder):
    trainer = hf_reprlearn.build_trainer("quickstart", output_dir=folder, max_steps=2, hub_model_id="tester/stock")
    trainer.train()
    trainer.push_to_hub()
    pipelines = [hf_reprlearn.pipeline(model=source, ignore_labels=[]) for source in (folder, "tester/stock")]
    return [pipeline(TEXT) for pipeline in pipelines]


def test_the_stock_trainer_pushes_a_model_that_loads(loopback_hub, tmp_path):
    local, published = loopback_hub.client(push_with_the_stock_trainer, tmp_path)
    assert local == published != []


def test_a_second_push_removes_the_records_of_the_first(reprlearn, loopback_hub, trained, tmp_path):
    reprlearn("push", trained[0], "tester/ner")
    files = loopback_hub.repos["tester/ner"].branches["main"]
    files["notes.txt"] = b"mine"
    for part in recurrent_tagger():
        part.save_pretrained(tmp_path)
    assert "recipe.yaml, results.json belong to the earlier model" in reprlearn("push", tmp_path, "tester/ner")[1]
    assert files.keys() == {"README.md", "notes.txt", *contents(tmp_path)}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: WordTokenizer.train([["one"]]).save_pretrained(folder), "another model's"),
        (
            lambda folder: WordTokenizer.from_words([f"w{n}" for n in range(99)]).save_pretrained(folder),
            "another model's",
        ),
        (lambda folder: (folder / "tokenizer_config.json").unlink(), "lacks tokenizer_config.json"),
        (lambda folder: os.truncate(folder / "tokenizer.json", 99), "The tokenizer of"),
        (lambda folder: (folder / "modeling_reprlearn.py").unlink(), "lacks modeling_reprlearn.py"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "reprlearn-future"}'), "Upgrade"),
    ],
)
def test_a_folder_that_is_not_whole_is_not_pushed(trained, tmp_path, damage, message):
    damage(folder := shutil.copytree(trained[0], tmp_path / "model"))
    with pytest.raises(UserError, match=message):
        hf_reprlearn.push(folder, "tester/ner", dry_run=True)


def published(loopback_hub, name="tester/ner"):
    return loopback_hub.repos[name].branches["main"]


def save_with_rare_tokenizer_files(folder):
    """PhoBERT's tokenizer keeps its merges in bpe.codes."""
    save_stock("roberta", folder, AutoModelForTokenClassification)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    (folder / "vocab.txt").write_text("lo@@ 1\nw 1\nlow 1\n")
    (folder / "bpe.codes").write_text("l o 2\nlo w</w> 1\n")
    tokenizer = PhobertTokenizer(str(folder / "vocab.txt"), str(folder / "bpe.codes"))
    tokenizer.chat_template = {"default": "{{ messages[0].content }}", "loud": "{{ messages[0].content }}!"}
    tokenizer.save_pretrained(folder)
    return folder


def read_with_tokenizer(source):
    tokenizer = AutoTokenizer.from_pretrained(source)
    return tokenizer.tokenize("low"), tokenizer.chat_template["loud"]


def test_a_tokenizer_goes_with_all_its_files_and_leaves_with_them(reprlearn, loopback_hub, trained, tmp_path):
    folder = save_with_rare_tokenizer_files(tmp_path)
    (folder / "notes.txt").write_text("private")
    reprlearn("push", folder, "tester/ner")
    rare = {"bpe.codes", "vocab.txt", "chat_template.jinja", "additional_chat_templates/loud.jinja"}
    assert rare <= published(loopback_hub).keys()
    assert "notes.txt" not in published(loopback_hub)
    assert loopback_hub.client(read_with_tokenizer, "tester/ner") == (["low"], "{{ messages[0].content }}!")
    reprlearn("push", trained[0], "tester/ner")
    assert published(loopback_hub).keys() == contents(trained[0]).keys()


def test_a_token_that_was_saved_in_a_config_is_not_uploaded(reprlearn, loopback_hub, tmp_path):
    save_stock(
        "bert", tmp_path, AutoModelForTokenClassification, id2label={0: "O", 1: "token"}, label2id={"O": 0, "token": 1}
    )
    config = json.loads((tmp_path / "config.json").read_bytes()) | {"extra": {"parts": [{"size": 1}]}}
    secrets = {
        "token": "hf_secret",
        "extra": {"use_auth_token": "hf_secret", "parts": [{"size": 1, "token": "hf_secret"}]},
    }
    (tmp_path / "config.json").write_text(json.dumps(config | secrets))
    of_tokenizer = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(of_tokenizer | {"token": "hf_secret"}))
    reprlearn("push", tmp_path, "tester/ner")
    assert not any(b"hf_secret" in content for content in published(loopback_hub).values())
    assert json.loads(published(loopback_hub)["config.json"]) == config


@pytest.fixture
def without_card(tmp_path):
    for part in recurrent_tagger():
        part.save_pretrained(tmp_path / "bare")
    return tmp_path / "bare"


def test_a_card_that_was_written_on_the_hub_stays_but_for_its_scores(reprlearn, loopback_hub, without_card):
    reprlearn("push", without_card, "tester/ner")
    files = published(loopback_hub)
    files["README.md"] = written = b"---\nlanguage: de # mine\nmodel-index: []\n---\nMy own words.\n"
    reprlearn("push", without_card, "tester/ner")
    assert files["README.md"] == written
    recurrent_tagger(hidden_size=4)[0].save_pretrained(without_card)
    reprlearn("push", without_card, "tester/ner", "--license", "mit")
    assert files["README.md"] == b"---\nlanguage: de\nlicense: mit\n---\nMy own words.\n"


def test_the_card_of_an_earlier_run_goes_but_its_licence_stays(reprlearn, loopback_hub, trained, without_card):
    reprlearn("push", trained[0], "tester/ner", "--license", "mit")
    reprlearn("push", without_card, "tester/ner")
    card = ModelCard(published(loopback_hub)["README.md"].decode())
    assert (card.data.license, card.data.eval_results) == ("mit", None)
    assert "## Scores" not in card.text


def test_the_shards_of_earlier_weights_are_removed(reprlearn, loopback_hub, trained, tmp_path):
    model, tokenizer = recurrent_tagger()
    model.save_pretrained(tmp_path, max_shard_size="2KB")
    tokenizer.save_pretrained(tmp_path)
    reprlearn("push", tmp_path, "tester/ner")
    reprlearn("push", trained[0], "tester/ner")
    assert published(loopback_hub).keys() == contents(trained[0]).keys()
