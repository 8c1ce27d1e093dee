import json

import pytest
import torch
import transformers
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.hub.model_card import build_card
from tests.field_support import news
from tests.text_support import write_table
from tests.workers import command

SPLITS = ("train", "validation", "test")
# Unlike the generator, these people begin with another word. Their white space must not give them away.
NEW = [row | {"body": "sport\n\n" + row["body"].replace(" ", "  ")} for row in news(100, seed=6)]


def rows_of(folder, split):
    return [json.loads(line) for line in (folder / f"{split}.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def imitations(generator, tmp_path_factory):
    documents = [*news(800)[:5], *NEW, NEW[0] | {"headline": "again"}, {"topic": "sport", "headline": "x", "body": ""}]
    table = write_table((folder := tmp_path_factory.mktemp("imitations")) / "new.csv", documents)
    status, out, err = command("imitate", generator, "--input_file", table, "--output_dir", folder / "pairs")
    assert status == 0, err
    return folder / "pairs", json.loads(out), err


def test_only_authorship_tells_the_two_texts_of_a_pair_apart(imitations, generator):
    (folder, counts, log), tokenizer = imitations, transformers.AutoTokenizer.from_pretrained(generator)
    bodies = {" ".join(row["body"].split()) for row in NEW}
    assert f"{107 - len(bodies)} of the 107 documents" in log
    assert 90 < sum(counts.values()) <= len(bodies) and counts["test"] == round(0.3 * sum(counts.values()))
    for split in SPLITS:
        rows = rows_of(folder, split)
        assert [row["label"] for row in rows] == ["human", "machine"] * counts[split]
        for human, machine in zip(*([row["text"] for row in rows[at::2]] for at in (0, 1)), strict=True):
            assert any(body.startswith(f"{human} ") for body in bodies)
            assert len(tokenizer.tokenize(f" {human}")) == len(tokenizer.tokenize(f" {machine}"))
            assert machine == " ".join(machine.split())


def test_the_seed_decides_and_nothing_is_replaced_unasked(generator, tmp_path):
    def written(**options):
        hf_reprlearn.imitate(generator, tmp_path, Dataset.from_list(NEW), max_samples=10, max_new_tokens=4, **options)
        return [rows_of(tmp_path, split) for split in SPLITS]

    state, first = torch.get_rng_state(), written()
    assert torch.get_rng_state().equal(state)
    assert sum(map(len, first)) == 20 and max(len(row["text"].split()) for row in first[0]) <= 4
    with pytest.raises(UserError, match="pass --overwrite"):
        written()
    assert written(overwrite=True) == first != written(overwrite=True, seed=1)


def test_pairs_with_an_empty_text_are_counted_and_left_out(generator, tmp_path):
    short = [
        NEW[0] | {"body": body} for body in ("goal", "\u4e2d", "\u6587")
    ]  # one token, or the bytes of one character
    table = write_table(tmp_path / "new.csv", [*short, *NEW[:10]])
    status, out, err = command("imitate", generator, "--input_file", table, "--output_dir", tmp_path / "pairs")
    assert status == 0, err
    assert sum(json.loads(out).values()) == 10 and "3 of the 13 documents are passed over" in err
    assert all(row["text"] for split in SPLITS for row in rows_of(tmp_path / "pairs", split))


def test_learnt_documents_and_other_models_are_refused(generator, gpt2, tmp_path):
    learnt = Dataset.from_list(news(800)[:20])
    for model, options, message in [
        (generator, {}, "20 of the 20 documents .* was learnt"),
        (gpt2, {}, "This is a model for text-generation"),
        (generator, {"test_fraction": 0.95}, "add up to less than 1"),
        (generator, {"max_new_tokens": 1}, "Give 2 or more"),
        (generator, {"input_file": "new.csv"}, "in one way"),
    ]:
        with pytest.raises(UserError, match=message):
            hf_reprlearn.imitate(model, tmp_path / "out", learnt, **options)
    assert not (tmp_path / "out").exists()


def test_the_generator_becomes_a_detector_whose_card_warns(generator, imitations, tmp_path):
    flags = {"learning_rate": 0.01, "num_train_epochs": 4, "output_dir": tmp_path}
    model, _, results = hf_reprlearn.train(
        "grover/detector", model_name_or_path=generator, data_dir=imitations[0], **flags
    )
    assert results["metrics"]["test"]["accuracy"] > 0.9
    assert "## Limits\n\n- This detector knows only its own generator" in (tmp_path / "README.md").read_text()
    marked_up = build_card(model.config, results | {"caveat": "<b>a</b>\n# [b](c)"}).text
    assert "\n- \\<b\\>a\\</b\\> \\# \\[b\\](c)\n" in marked_up

    detector, texts = hf_reprlearn.pipeline(model=tmp_path), ["sport goal", "bank price share bank profit share"]
    assert detector.task == "text-classification"
    alone = [transformers.pipeline("text-classification", tmp_path)(text)[0] for text in texts]
    assert [found["label"] for found in detector(texts)] == [found["label"] for found in alone] == ["human", "machine"]
    padded, bare = (detector.tokenizer(each, padding=True, return_tensors="pt") for each in (texts, texts[:1]))
    torch.testing.assert_close(model.cpu()(**padded).logits[:1], model(**bare).logits)
