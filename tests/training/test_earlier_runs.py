"""Going on with runs that began before some of today's defaults."""

import json
import shutil

import torch
from safetensors.torch import load_file

import hf_reprlearn
from tests.text_support import labelled_rows, write_table


def test_a_frozen_encoders_head_goes_on_as_it_began(stock_folders, tmp_path):
    data = write_table(tmp_path / "data.csv", labelled_rows("single", 40))
    flags = {"train_file": data, "model_name_or_path": stock_folders["bert"], "keep_checkpoints": True}
    earlier = {"unit_vectors": False, "fit_head": False, "min_validation_examples": 0, "min_steps": 6}
    hf_reprlearn.train("ladder/text-frozen", output_dir=tmp_path / "whole", **flags, **earlier)
    path = shutil.copytree(tmp_path / "whole/checkpoint-3", tmp_path / "left/checkpoint-3") / "run.json"
    record = json.loads(path.read_text())
    del record["run"]["--unit_vectors"], record["run"]["--min_validation_examples"]
    path.write_text(json.dumps(record))

    model = hf_reprlearn.train(
        "ladder/text-frozen", output_dir=tmp_path / "left", resume_from_checkpoint=True, **flags
    ).model
    assert not model.config.unit_vectors
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("left", "whole")))


def test_a_sweep_sums_up_only_the_splits_that_all_its_runs_have(tmp_path, caplog):
    data = write_table(tmp_path / "data.csv", labelled_rows("single", 40))
    flags = {"train_file": data, "test_file": data, "max_steps": 2, "output_dir": tmp_path / "out"}
    hf_reprlearn.sweep("glue/bow", [1], **flags)
    results = json.loads((path := tmp_path / "out/seed-1/results.json").read_text())
    results["metrics"] = {"validation": {"accuracy": -1}, **results["metrics"]}  # it held a few examples out
    path.write_text(json.dumps(results))

    rows = hf_reprlearn.sweep("glue/bow", [1, 2], **flags)["scores"]
    assert {(row["split"], len(row["values"])) for row in rows} == {("test", 2)}
    assert "Only 1 of the 2 runs have validation scores" in caplog.text
