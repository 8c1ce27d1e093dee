"""The example of a task from outside the package does all that a built-in one does."""

import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.hub.metadata import faults
from hf_reprlearn.tasks.base import Task
from tests.docs.examples import PAGES, ROOT, Files, run_page
from tests.docs.files import FILES, TIMES
from tests.tasks.conformance.test_tasks import TABLES, write_table
from tests.workers import in_processes


def _use_the_example(folder):
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.syspath_prepend(ROOT / "examples")
        patch.setattr(Task, "min_validation_examples", 0)  # so that some of these few examples are held out
        run_page(PAGES["adding-a-task"], Files(FILES), None)

        found = list(hf_reprlearn.predict("times", [" ".join(row["tokens"]) for row in TIMES]))
        pairs = [(word["score"], len(word["word"]) / 10) for words in found for word in words]
        for suffix in TABLES:
            scores = hf_reprlearn.evaluate("times", test_file=write_table(Path(f"test.{suffix}"), TIMES))
            assert 0.9 < scores["pearson"] == pytest.approx(np.corrcoef(pairs, rowvar=False)[0, 1], abs=1e-5)
        assert [len(words) for words in hf_reprlearn.predict("times", ["", "a"])] == [0, 1]
        with pytest.raises(UserError, match=r"bad\.jsonl, line 1 needs"):
            hf_reprlearn.evaluate("times", test_file=write_table(Path("bad.jsonl"), [{"tokens": ["a"], "scores": []}]))

        card = ModelCard.load("times/README.md")
        assert (
            f"{json.loads(Path('times/results.json').read_text())['metrics']['validation']['pearson']:.4f}" in card.text
        )
        assert not list(faults(card.data.to_dict()))
        assert "import hf_reprlearn\nimport word_scores\n" in card.text
        hf_reprlearn.push("times", "tester/times", dry_run=True)

        run = {"task": "word-scores", "train_file": "times.jsonl", "max_steps": 6, "save_steps": 3, "eval_steps": 6}
        whole = hf_reprlearn.train("quickstart", output_dir="whole", keep_checkpoints=True, **run)
        resumed = hf_reprlearn.train(
            "quickstart", output_dir="rest", resume_from_checkpoint="whole/checkpoint-3", **run
        )
        torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)

        patch.setattr("word_scores.WordScores.metric_names", lambda *_: ["error"])
        with pytest.raises(UserError, match="Is a higher error better"):
            hf_reprlearn.train("quickstart", output_dir="unsure", **run)


def test_a_task_of_under_100_lines_trains_resumes_evaluates_predicts_and_gets_a_card(tmp_path):
    assert len((ROOT / "examples/word_scores.py").read_text().splitlines()) < 100
    assert in_processes(1, _use_the_example, tmp_path) == [0]  # since it registers itself
    with pytest.raises(UserError, match="'word-scores', a task that is not registered"):
        hf_reprlearn.pipeline(model=tmp_path / "times")
