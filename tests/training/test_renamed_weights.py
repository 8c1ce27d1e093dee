"""The first BERT's files say `LayerNorm.gamma`, and transformers saves such a model under those names again."""

import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import hf_reprlearn
from tests.support import ROWS, save_stock, write_conll
from tests.text_support import labelled_rows


@pytest.mark.parametrize("recipe", ["glue/encoder", "conll2003/bert-crf"])
def test_the_best_checkpoint_and_a_resumed_one_come_back_whole(recipe, tmp_path):
    file = save_stock("bert", tmp_path / "bert") / "model.safetensors"
    older = {
        key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value.clone()
        for key, value in load_file(file).items()
    }
    assert any("gamma" in key for key in older)
    save_file(older, file, {"format": "pt"})
    if recipe == "glue/encoder":
        lines = [f"{row['text']}\t{row['label']}" for row in labelled_rows("single", 20)]
        (data := tmp_path / "data.tsv").write_text("\n".join(["text\tlabel", *lines]), encoding="utf-8")
    else:
        write_conll(data := tmp_path / "data.conll", rows=ROWS * 3)
    options = {"model_name_or_path": file.parent, "train_file": data, "validation_file": data, "max_seq_length": 32}
    options |= {"max_steps": 4, "eval_steps": 2, "warmup_steps": 0, "learning_rate": 0.01, "use_cpu": True}
    options |= {"metric_for_best_model": "loss", "keep_checkpoints": True}

    trainer = hf_reprlearn.build_trainer(recipe, output_dir=tmp_path / "out", **options)
    trainer.train()
    model = trainer.model
    expected = {key: value.clone() for key, value in model.state_dict().items()}
    halfway = tmp_path / "out/checkpoint-2"
    shutil.copytree(halfway, tmp_path / "again/checkpoint-2")
    resumed = hf_reprlearn.train(recipe, output_dir=tmp_path / "again", resume_from_checkpoint=True, **options).model
    torch.testing.assert_close(resumed.state_dict(), expected, rtol=0, atol=0)

    trainer.state.best_model_checkpoint = str(halfway)
    trainer._load_best_model()
    torch.testing.assert_close(model.state_dict(), type(model).from_pretrained(halfway).state_dict(), rtol=0, atol=0)
