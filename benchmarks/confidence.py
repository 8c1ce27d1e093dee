"""Measure what calibration does to the scores of taggers and classifiers on test data. It times nothing.

    python -m benchmarks.confidence DATA TAGGER [TAGGER ...]    # writes benchmarks/records/scores/confidence.json

DATA has the folders `conll2003`, `banking77` and `clinc150`. Each TAGGER is the output folder of a `conll2003/` recipe.
The classifiers are trained here. Every temperature and threshold is fitted on validation data.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import hf_reprlearn
from hf_reprlearn.tasks.loading import load_model
from hf_reprlearn.text.heads import CALIBRATION

RECORD = Path(__file__).with_name("records") / "scores" / "confidence.json"

STOCK_TAGGER, STOCK_SENTENCES = "dslim/bert-base-NER", 1000
CLASSIFIERS = (("glue/bow", "Banking77"), ("glue/bow", "CLINC150"), ("ladder/text-frozen", "CLINC150"))
_KEPT = ("f1", "accuracy", "calibration_error", "by_threshold", "temperature", "threshold")
_KEPT_OF_ABSTAINING = ("in_scope_accuracy", "out_of_scope_recall")


def scores(model: Any, tokenizer: Any, **data: Any) -> dict[str, Any]:
    found = hf_reprlearn.evaluate(model, tokenizer=tokenizer, split="test", **data)
    return {key: found[key] for key in (*_KEPT, *_KEPT_OF_ABSTAINING) if key in found}


def without_calibration(model: Any) -> Any:
    vars(model.config).pop(CALIBRATION, None)
    return model


def tagger_row(source: str, name: str, data_dir: Path, sentences: int | None = None) -> dict[str, Any]:
    _, model, tokenizer = load_model(source)
    data = {"dataset_name": "conll2003", "data_dir": data_dir / "conll2003", "max_eval_samples": sentences}
    before = scores(without_calibration(model), tokenizer, **data)
    hf_reprlearn.evaluate(model, tokenizer=tokenizer, calibrate=True, **data)
    about = {"model": name, "data": "CoNLL-2003", "sentences": sentences}
    return about | {"before": before, "after": scores(model, tokenizer, **data)}


def classifier_row(recipe: str, name: str, data_dir: Path) -> dict[str, Any]:
    """Training calibrates the model. For CLINC150 it is calibrated again, with the validation texts out of scope."""
    data = {"data_dir": data_dir / name.lower()}
    with tempfile.TemporaryDirectory() as folder:
        model, tokenizer, _ = hf_reprlearn.train(recipe, output_dir=folder, dataset_name=None, **data)
    row = {"model": recipe, "data": name, "sentences": None, "after": scores(model, tokenizer, **data)}
    row["before"] = scores(without_calibration(model), tokenizer, **data)
    if name == "CLINC150":
        hf_reprlearn.evaluate(model, tokenizer=tokenizer, calibrate=True, out_of_scope=True, **data)
        row["abstaining"] = scores(model, tokenizer, out_of_scope=True, **data)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", metavar="DATA", type=Path)
    parser.add_argument("taggers", metavar="TAGGER", type=Path, nargs="+")
    arguments = parser.parse_args()
    rows = [
        tagger_row(str(folder), json.loads((folder / "results.json").read_bytes())["recipe"], arguments.data_dir)
        for folder in arguments.taggers
    ]
    rows.append(tagger_row(STOCK_TAGGER, STOCK_TAGGER, arguments.data_dir, STOCK_SENTENCES))
    rows += [classifier_row(recipe, name, arguments.data_dir) for recipe, name in CLASSIFIERS]
    RECORD.parent.mkdir(exist_ok=True)
    RECORD.write_text(f"{json.dumps({'rows': rows}, indent=2)}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
