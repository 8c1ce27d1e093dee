"""Further training validates only on examples that the model has not learnt."""

import random
import shutil

import numpy as np
import pytest
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.seen import FINGERPRINTS, NOTHING_SEEN, SeenExamples, fingerprints_of
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.language_modeling.data import DocumentReader
from hf_reprlearn.tasks.tagging.data import TaggingReader
from hf_reprlearn.training import run
from tests.question_support import TINY
from tests.support import scramble

ANSWER = {"text": ["Ada"], "answer_start": [0]}
SMALL = {"hidden_size": 4}
# A recipe's flags, the column that tells its examples apart, and an example that holds a given word.
TASKS = {
    "quickstart": (SMALL, "tokens", lambda word, _: {"tokens": ["Ada", word], "tags": ["B-PER", "O"]}),
    "glue/dan": ({"embedding_size": 4}, "text", lambda word, number: {"text": word, "label": "ab"[number % 2]}),
    "squad/bidaf": (TINY, "context", lambda word, _: {"context": f"Ada {word}", "question": "Who?", "answers": ANSWER}),
    "multi30k/luong": (
        SMALL | {"embedding_size": 4, "max_vocab_size": 300, "num_beams": 1, "source_lang": "en", "target_lang": "de"},
        "source",
        lambda word, _: {"source": word, "target": "Wort"},
    ),
    "pretrain/lstm": (SMALL | {"embedding_size": 4, "block_size": 8}, "text", lambda word, _: {"text": f"a {word}"}),
    "numeric/mlp": ({}, None, lambda _, number: {"x": number + 0.5, "y": 1.5, "label": "ab"[number % 2]}),
}


@pytest.fixture
def rounds(tmp_path, monkeypatch):
    """Trains a recipe on its first so many examples, and returns the results and what each split held."""
    loaded, load = [], run._load_splits
    monkeypatch.setattr(run, "_load_splits", lambda *args: loaded.append(load(*args)) or loaded[-1])

    def train(recipe, count, name, start=None, **more):
        flags, column, example = TASKS[recipe]
        words = ("".join(random.Random(number).choices("abcdefgh", k=9)) for number in range(count))
        data = Dataset.from_list([example(word, number) for number, word in enumerate(words)])
        flags = {"model_name_or_path": tmp_path / start} if start else flags
        flags = flags | {key: TASKS[recipe][0].get(key) for key in ("source_lang", "target_lang") if "multi" in recipe}
        flags["validation_fraction"] = 0.1
        results = hf_reprlearn.train(
            recipe, train_dataset=data, output_dir=tmp_path / name, max_steps=1, **flags | more
        )
        splits = loaded[-1].train, loaded[-1].validation
        return results[2], *({str(row) for row in (each[column] if column else each.features)} for each in splits)

    return train


@pytest.mark.parametrize("recipe", TASKS)
def test_no_round_validates_on_what_an_earlier_one_has_learnt(recipe, rounds):
    _, learnt, held = rounds(recipe, 60, "first")
    results, _, more_held = rounds(recipe, 100, "second", "first", seed=1)
    assert held < more_held and len(more_held) == 10 and not more_held & learnt
    assert "may_be_learnt" not in results["data"]["validation"]


def test_the_record_lasts_through_checkpoints_and_rounds_on_other_data(rounds, tmp_path):
    _, learnt, held = rounds("quickstart", 100, "first", keep_checkpoints=True)
    rounds("quickstart", 40, "second", "first/checkpoint-1", seed=1)
    assert rounds("quickstart", 100, "third", "second", seed=2)[1:] == (learnt, held)
    saved = (tmp_path / "third" / FINGERPRINTS).read_bytes()
    assert len(saved) < 8 * 100 + 1000 and b"ada" not in saved.lower()


def test_a_model_that_has_learnt_everything_needs_a_validation_file(rounds):
    validation = Dataset.from_list([TASKS["quickstart"][2]("left", 0)])
    rounds("quickstart", 30, "first", eval_dataset=validation)
    with pytest.raises(UserError, match=r"already learnt 30 of the 30 examples.*--validation_file"):
        rounds("quickstart", 30, "second", "first")


def test_without_a_record_the_card_does_not_claim_that_examples_are_unseen(rounds, tmp_path):
    rounds("quickstart", 30, "first")
    shutil.rmtree((tmp_path / "first" / FINGERPRINTS).parent)
    for name, start in (("second", "first"), ("third", "second")):
        assert rounds("quickstart", 30, name, start)[0]["data"]["validation"]["may_be_learnt"]
        card = (tmp_path / name / "README.md").read_text()
        assert "may have learnt it" in card and "held out from training" not in card


def test_a_damaged_record_is_named(rounds, tmp_path):
    rounds("quickstart", 30, "first")
    (tmp_path / "first" / FINGERPRINTS).write_bytes(b"PK")
    with pytest.raises(UserError, match=r"fingerprints\.npz cannot be read"):
        SeenExamples.load(tmp_path / "first")


def test_an_example_is_known_by_its_text_and_the_kind_of_its_answer():
    def fingerprint(**row):
        reader = TaggingReader if "tokens" in row else LabelledReader
        return fingerprints_of(Dataset.from_list([row]), reader.columns)[0]

    tagged = fingerprint(tokens=["Ada", "can't"], tags=["B-PER", "O"])
    assert tagged == fingerprint(tokens=["ada", "ca", "n't"], tags=["O", "O", "O"], document_id=3)
    assert tagged != fingerprint(tokens=["Ada", "can"], tags=["B-PER", "O"])
    assert fingerprint(text="Ada", label="a") == fingerprint(text="Ada", label="b") != fingerprint(text="Ada")
    assert fingerprint(text="a", text_pair="bc") != fingerprint(text="ab", text_pair="c")


@pytest.mark.parametrize("seed", range(8))
def test_random_rounds_never_hold_out_a_learnt_text_or_lose_one(seed):
    draws, seen, learnt = np.random.default_rng(seed), NOTHING_SEEN, set()
    for size in (40, 80, 160):
        texts = [str(number) for number in draws.integers(2 * size, size=size)]
        dataset = Dataset.from_dict({"text": texts, "document_id": np.sort(draws.integers(size // 2, size=size))})
        train, validation = hold_out(dataset, 0.2, seed, "data", seen, DocumentReader.columns)
        assert sorted([*train["text"], *validation["text"]]) == sorted(texts)
        assert len(validation) and not learnt & set(validation["text"])
        seen |= SeenExamples(*(fingerprints_of(split, DocumentReader.columns) for split in (train, validation)))
        learnt |= set(train["text"])


def test_a_student_validates_on_nothing_that_its_teacher_has_learnt(rounds, tmp_path):
    _, learnt, _ = rounds("glue/dan", 60, "teacher")
    assert not learnt & rounds("glue/dan", 100, "student", teacher=tmp_path / "teacher", feature_cache_gb=0, seed=1)[2]


def test_the_card_counts_test_examples_that_any_round_has_learnt(rounds, tmp_path):
    _, learnt, held = rounds("glue/dan", 60, "first")
    test = Dataset.from_list([{"text": text, "label": "a"} for text in (*sorted(learnt)[-5:], *held)])
    assert rounds("glue/dan", 20, "second", "first", test_dataset=test)[0]["data"]["test"]["learnt"] == 5
    assert "5 of its examples also occur in the training data" in (tmp_path / "second" / "README.md").read_text()


def test_weights_that_are_saved_over_a_run_inherit_neither_its_record_nor_its_card(rounds, tmp_path):
    rounds("glue/dan", 60, "first")
    model = hf_reprlearn.pipeline(model=tmp_path / "first").model
    model.save_pretrained(tmp_path / "first")
    assert SeenExamples.load(tmp_path / "first").is_complete
    scramble(model).save_pretrained(tmp_path / "first")
    assert not SeenExamples.load(tmp_path / "first").is_complete
    with pytest.raises(UserError, match="were saved after the run"):
        hf_reprlearn.push(tmp_path / "first", "tester/model", dry_run=True)
