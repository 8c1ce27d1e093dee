"""Run comparisons with other libraries, and record each module's in a JSON file. Linux only."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks.turns import Setting, compare, timed
from hf_reprlearn.ops.dense import fast_linear

MODULES = (
    *("crf", "tagger", "cpu_backend", "first_answer", "feature_crf", "bow", "word_vectors", "vector_files"),
    *("distilled", "bert", "fine_tuning", "question_answering", "translation", "trained_translator", "static"),
    "parser",
    "recursive",
    "name_list",
)
_OWN = ("torch", "transformers", "numba", "pytorch-crf", "python-crfsuite", "scikit-learn", "gensim", "ctranslate2")
_OWN += ("model2vec",)
_OF_PEERS = ("flair", "transformers")
_SIZE = 2048


def gigaflops() -> float:
    """The best float32 rate of a large matrix product, under torch, oneDNN or NumPy."""
    layer = torch.nn.Linear(_SIZE, _SIZE).requires_grad_(False)
    matrix = torch.randn(_SIZE, _SIZE)
    with fast_linear(layer):
        seconds = [timed(partial(layer, matrix)) for _ in range(5)]
    seconds += [timed(partial(np.matmul, matrix.numpy(), layer.weight.numpy())) for _ in range(5)]
    return round(2 * _SIZE**3 / min(seconds) / 1e9, 1)


def versions(python: str, names: tuple[str, ...]) -> dict[str, str]:
    listed = subprocess.run([python, "-m", "pip", "list", "--format=json"], capture_output=True, check=True).stdout
    return {each["name"]: each["version"] for each in json.loads(listed) if each["name"] in names}


def machine(peer_python: str) -> dict[str, Any]:
    return {
        "cpu": f"{torch.cpu.get_capabilities()['cpu_name']} with {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "gigaflops": gigaflops(),
        "versions": versions(sys.executable, _OWN),
        "peer_versions": versions(peer_python, _OF_PEERS),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    corpora = "banking77, conll2000, conll2003, glue, gutenberg, multi30k, squad, sst_trees, ud_english_ewt, wordsim"
    parser.add_argument("data", type=Path, help=f"has {corpora}")
    parser.add_argument("--only", nargs="+", choices=MODULES, default=MODULES)
    parser.add_argument("--peer_python", default=sys.executable, help="of a venv with flair and transformers 4")
    parser.add_argument("--spacy_python", help="of a venv with spaCy and en_core_web_sm; without it spaCy is left out")
    parser.add_argument("--weights", type=Path, help="has trained models, each under its recipe's name")
    parser.add_argument("--checkout", type=Path, help="of another version of this library, to compare with")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of each job")
    parser.add_argument("--device", default="cpu", help="of the CRF layers; all else runs on the CPU")
    parser.add_argument("--output_dir", type=Path, default=Path(__file__).with_name("records"))
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif list(arguments.only) != ["crf"]:
        parser.error("--device is for --only crf.")
    peer_python = str(Path(arguments.peer_python).absolute())  # resolving its link would leave the venv
    common = machine(peer_python) | {"scale": arguments.scale, "device": arguments.device}
    spacy_python = arguments.spacy_python and str(Path(arguments.spacy_python).absolute())
    if spacy_python:
        common["peer_versions"] |= versions(spacy_python, ("spacy", "en_core_web_sm", "en-core-web-sm"))
    weights = arguments.weights and arguments.weights.resolve()
    if weights and not weights.is_dir():
        parser.error(f"--weights {weights} is no folder.")
    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        records = []
        with tempfile.TemporaryDirectory() as folder:
            setting = Setting(arguments.data.resolve(), Path(folder), peer_python, arguments.scale, arguments.device)
            setting = setting._replace(spacy_python=spacy_python, weights=weights)
            setting = setting._replace(checkout=arguments.checkout and arguments.checkout.resolve())
            for comparison in importlib.import_module(f"benchmarks.{name}").comparisons(setting):
                records.append(record := compare(comparison))
                speeds = [f"{side} {median(own['speeds']):,.1f}" for side, own in record["sides"].items()]
                print(f"{comparison.job}, in {comparison.unit} a second: {'; '.join(speeds)}", flush=True)
        text = json.dumps(common | {"comparisons": records}, indent=1)
        (arguments.output_dir / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
