import json
import statistics

import numpy as np
import optuna
import pytest
import torch
from datasets import Dataset
from sklearn.utils.class_weight import compute_class_weight
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn import functional

import hf_reprlearn
from hf_reprlearn import UserError
from reprlearn_cli import main
from tests.document_support import pretrain
from tests.support import POSITIONS, ROWS, write_conll
from tests.text_support import labelled_rows, learn


def test_a_dry_run_describes_the_data_and_leaves_nothing(small, tmp_path, capsys, stock_folders):
    other = {"tokens": ["Rain"], "tags": ["B-PER"]}
    test = write_conll(
        tmp_path / "test.conll", [other, {"tokens": ["Unheard", "of", "Ada"], "tags": ["O", "O", "B-PER"]}]
    )
    flags = small | {
        "test_file": test,
        "max_seq_length": 8,
        "word_vectors": stock_folders["bert"],
        "keep_unseen_words": False,
    }
    assert main(["train", "quickstart", "--dry_run", *(f"--{key}={value}" for key, value in flags.items())]) == 0
    report = json.loads(capsys.readouterr().out)
    train, test = report["data"]["train"], report["data"]["test"]
    assert train["labels"] == {"LOC": 16, "PER": 12} and train["without_a_label"] == 4
    assert (train["duplicates"], train["longer_than_window"], train["tokens_per_example"]["most"]) == (12, 4, 10)
    assert (test["also_in_train"], test["unknown_rate"]) == (1, 0.5)
    assert report["data"]["conflicting_labels"] == {"texts": 1, "examples": ["Rain"]}
    assert 0 < report["data"]["word_vectors"]["coverage"] <= 1 and report["training"]["seconds_per_step"] > 0
    assert not small["output_dir"].exists()
    assert hf_reprlearn.train("quickstart", **flags).results["steps"] == report["training"]["steps"]


def test_a_dry_run_changes_no_weight_and_no_earlier_model(trained, small):
    files = {path: path.read_bytes() for path in trained[0].rglob("*") if path.is_file()}
    flags = small | {"output_dir": trained[0], "model_name_or_path": trained[0], "head_learning_rate": 0.1}
    weights = hf_reprlearn.train(
        "quickstart", **flags, dry_run=True, overwrite=True, weight_decay=0.1
    ).model.state_dict()
    torch.testing.assert_close(weights, trained[1].model.state_dict(), rtol=0, atol=0)
    assert files == {path: path.read_bytes() for path in trained[0].rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["multi", "scored"])
def test_a_dry_run_counts_a_classifiers_labels(kind, tmp_path):
    flags = {"dry_run": True, "max_steps": 3, "num_buckets": 9, "validation_fraction": 0.1}
    rows, data = labelled_rows(kind), learn("glue/bow", kind, tmp_path, **flags).results["data"]
    labels = [row["label"] for row in labelled_rows(kind, seed=1)]
    if kind == "multi":
        assert data["test"]["labels"]["metal"] == sum("metal" in label for label in labels)
    else:
        assert data["test"]["labels"] == {"least": 0.5, "mean": pytest.approx(np.mean(labels)), "most": 4.5}
    assert data["train"]["sentences"] + data["validation"]["sentences"] == len(rows)


@pytest.mark.parametrize("recipe", ["glue/dan", "glue/encoder"])
def test_balanced_weights_are_scikit_learns_and_weigh_the_loss(recipe, stock_folders, tmp_path):
    rows = [row for at, row in enumerate(labelled_rows("single")) if row["label"] == "metal" or at % 4 == 0]
    data, labels = Dataset.from_list(rows), [row["label"] for row in rows]
    model = {"model_name_or_path": stock_folders["bert"], "max_seq_length": POSITIONS} if "encoder" in recipe else {}
    trainer = hf_reprlearn.build_trainer(
        recipe, train_dataset=data, eval_dataset=data, class_weights="balanced", output_dir=tmp_path, **model
    )
    weights = compute_class_weight("balanced", classes=np.unique(labels), y=labels)
    assert list(trainer.model.config.class_weights.values()) == pytest.approx(weights)
    batch = trainer.data_collator(rows[:20])
    loss, output = trainer.compute_loss(trainer.model.eval(), dict(batch), return_outputs=True)
    expected = functional.cross_entropy(output.logits, batch["labels"], torch.tensor(weights).float(), reduction="sum")
    torch.testing.assert_close(loss, expected / 20)
    assert trainer.args.metric_for_best_model == "macro_f1"


def test_a_heavy_class_wins_the_doubtful_texts(tmp_path):
    data = Dataset.from_list([{"text": "same", "label": "spam" if at % 4 == 0 else "ham"} for at in range(80)])
    flags = {"train_dataset": data, "eval_dataset": data, "num_buckets": 9, "learning_rate": 0.1, "num_train_epochs": 9}
    for weights, expected in ((None, "ham"), (["spam=9"], "spam")):
        hf_reprlearn.train("glue/bow", **flags, class_weights=weights, output_dir=tmp_path / expected)
        assert hf_reprlearn.pipeline(model=tmp_path / expected)("same")[0]["label"] == expected
    for weights, message in (
        ("spm=2", "Did you mean 'spam'"),
        ("spam=x", "needs a number"),
        ({"spam": -1}, "negative"),
    ):
        with pytest.raises(UserError, match=message):
            hf_reprlearn.train("glue/bow", **flags, class_weights=weights, output_dir=tmp_path / "c")
    with pytest.raises(UserError, match="are for classes"):
        learn("glue/bow", "number", tmp_path / "c", class_weights="balanced")


def test_seeds_run_in_turn_and_a_finished_one_is_not_trained_again(small, capsys):
    flags, folder = [f"--{key}={value}" for key, value in small.items()], small["output_dir"]
    assert main(["train", "quickstart", *flags, "--seeds", "1", "2"]) == 0
    header, row = capsys.readouterr().out.splitlines()
    written = (folder / "seed-1/model.safetensors").stat().st_mtime_ns
    summary = hf_reprlearn.sweep("quickstart", [1, 2, 3], **small)
    assert (folder / "seed-1/model.safetensors").stat().st_mtime_ns == written
    runs = [json.loads((folder / f"seed-{seed}/results.json").read_text()) for seed in (1, 2, 3)]
    scores = [run["metrics"]["validation"]["accuracy"] for run in runs]
    (accuracy,) = (row for row in summary["scores"] if row["metric"] == "accuracy")
    assert [run["seed"] for run in runs] == [1, 2, 3] and accuracy["values"] == scores
    assert (accuracy["mean"], accuracy["std"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert header.split()[2:4] == ["mean", "std"] and row.split()[:2] == ["validation", "f1"]
    assert json.loads((folder / "summary.json").read_text()) == summary
    with pytest.raises(UserError, match="other settings"):
        hf_reprlearn.sweep("quickstart", [1], **small, learning_rate=0.5)


def test_glue_tasks_end_in_their_average(data_dir, tmp_path):
    flags = {"data_dir": data_dir / "glue", "max_train_samples": 99, "max_steps": 5, "num_buckets": 99}
    with pytest.raises(UserError, match="Did you mean 'mrpc'"):
        hf_reprlearn.sweep("glue/bow", task_name=["cola", "mrcp"], output_dir=tmp_path, **flags)
    assert not any(tmp_path.iterdir())
    summary = hf_reprlearn.sweep("glue/bow", task_name=["CoLA", "mrpc"], output_dir=tmp_path, **flags)
    cola, mrpc = (
        json.loads((tmp_path / name / "seed-42/results.json").read_text())["metrics"]["test"]
        for name in ("cola", "mrpc")
    )
    expected = statistics.mean([cola["matthews_correlation"], (mrpc["f1"] + mrpc["accuracy"]) / 2])
    assert summary["glue_average"]["mean"] == pytest.approx(expected)


def test_optuna_searches_any_key_and_each_trials_model_has_its_score(small):
    trainer = hf_reprlearn.build_trainer("quickstart", **small | {"num_train_epochs": 4}, per_device_train_batch_size=2)
    grid = {"learning_rate": [0.0, 0.02], "hidden_size": [16]}

    def space(trial):
        return {key: trial.suggest_categorical(key, values) for key, values in grid.items()}

    best = trainer.hyperparameter_search(space, n_trials=2, backend="optuna", sampler=optuna.samplers.GridSampler(grid))
    folder = small["output_dir"] / f"run-{best.run_id}"
    assert best.hyperparameters == {"learning_rate": 0.02, "hidden_size": 16}
    assert hf_reprlearn.evaluate(folder, test_file=small["train_file"])["f1"] == best.objective
    assert json.loads((folder / "config.json").read_text())["hidden_size"] == 16
    assert trainer.train().global_step == 32


def test_trials_with_other_seeds_have_the_same_validation_data(tmp_path):
    data = Dataset.from_list(labelled_rows("single"))
    flags = {"num_buckets": 9, "validation_fraction": 0.1, "output_dir": tmp_path}
    trainer = hf_reprlearn.build_trainer("glue/bow", train_dataset=data, **flags)
    other = trainer.rebuild({"seed": 1})
    assert other.args.seed == 1 and other.eval_dataset["text"][:] == trainer.eval_dataset["text"][:]


def test_a_search_can_prune_and_takes_the_callers_own_model(small):
    trainer = hf_reprlearn.build_trainer("quickstart", **small)
    pruner = optuna.pruners.ThresholdPruner(lower=2)
    with pytest.raises(ValueError, match="No trials are completed"):
        trainer.hyperparameter_search(lambda trial: {}, n_trials=1, pruner=pruner)
    made, config = [], trainer.model.config
    trainer.model_init = lambda: made.append(1) or hf_reprlearn.RecurrentForTokenClassification(config)
    best = trainer.hyperparameter_search(lambda trial: {}, lambda metrics: metrics["eval_loss"], n_trials=2)
    assert len(made) == 2 and best.objective > 0


def several_tasks(folder, **flags):
    data = {"names": Dataset.from_list(ROWS * 4), "topic": Dataset.from_list(labelled_rows("single", 20))}
    tasks = [{"name": "names", "weight": 3}, {"name": "topic", "task": "text-classification"}]
    return hf_reprlearn.train("quickstart", tasks=tasks, train_dataset=data, output_dir=folder / "out", **flags)


@pytest.mark.parametrize(
    ("run", "terms"),
    [
        (several_tasks, {"names", "topic"}),
        (lambda folder, **flags: learn("glue/bow", "number", folder / "out", num_buckets=9, **flags), {"data", "l2"}),
        (
            lambda folder, **flags: pretrain("pretrain/bert", folder, next_sentence_prediction=True, **flags),
            {"words", "next_sentence"},
        ),
        (
            lambda folder, **flags: hf_reprlearn.train(
                "mnist/vae", train_dataset=np.random.default_rng(0).random((99, 4)), output_dir=folder / "out", **flags
            ),
            {"reconstruction", "kl"},
        ),
    ],
)
def test_tensorboard_gets_every_term_and_they_add_up_to_the_loss(run, terms, tmp_path):
    steps = {"max_steps": 4, "logging_steps": 2, "gradient_accumulation_steps": 2, "per_device_train_batch_size": 2}
    run(tmp_path, report_to="tensorboard", **steps)
    events = EventAccumulator(str(next((tmp_path / "out/runs").iterdir()))).Reload()
    names = [name for name in events.Tags()["scalars"] if name.startswith("train/loss_")]
    assert {name.removeprefix("train/loss_") for name in names} == terms
    total, *parts = ([event.value for event in events.Scalars(name)] for name in ("train/loss", *names))
    assert len(total) == 2 and np.sum(parts, 0) == pytest.approx(total, rel=1e-4)
