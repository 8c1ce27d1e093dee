"""Run a tagger under torch, as ONNX, and as ONNX in 8 bits, and print a Markdown table.

    python benchmarks/export.py MODEL TEST_FILE [--python PYTHON]

Speeds are from raw text to entities: of all the file's sentences at once, and of one at a time. The three take turns,
and the figures are medians. "First answer" is a whole run of predict.py on one sentence, under `--python`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import hf_reprlearn

ROUNDS, ALONE = 3, 300


def seconds(function: Callable[..., object], *args: object, **kwargs: object) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("test_file")
    parser.add_argument("--python", default=sys.executable, help="such as that of a venv without torch")
    arguments = parser.parse_args()
    sentences = list(hf_reprlearn.load_corpus(arguments.test_file, task="token-classification")["tokens"])
    texts, words = list(map(" ".join, sentences)), sum(map(len, sentences))
    with tempfile.TemporaryDirectory() as root:
        folders = {"torch": Path(arguments.model), "ONNX": Path(root, "float"), "ONNX, int8": Path(root, "int8")}
        for name in list(folders)[1:]:
            hf_reprlearn.export(arguments.model, folders[name], int8="int8" in name)
        pipelines = {name: hf_reprlearn.pipeline(model=folder) for name, folder in folders.items()}
        tags = {name: [tag for each in own.tagger(sentences) for tag in each.tags] for name, own in pipelines.items()}
        together, alone = ({name: [] for name in folders} for _ in range(2))
        for _ in range(ROUNDS):
            for name, pipeline in pipelines.items():
                together[name].append(seconds(pipeline, texts))
                alone[name] += [seconds(pipeline, text) for text in texts[:: len(texts) // ALONE or 1]]

        print("| Runs as | F1 | Tags unlike torch's | Words a second | One sentence, ms | First answer, s | MB |")
        print("|---|---:|---:|---:|---:|---:|---:|")
        for name, folder in folders.items():
            f1 = hf_reprlearn.evaluate(folder, test_file=arguments.test_file)["f1"]
            unlike = sum(ours != other for ours, other in zip(tags[name], tags["torch"], strict=True))
            command = [arguments.python, folder / "predict.py", texts[0]]
            if name == "torch":
                command[:2] = [sys.executable, "-m", "reprlearn_cli", "predict", folder]
            first = median(seconds(subprocess.run, command, check=True, capture_output=True) for _ in range(ROUNDS))
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
            speeds = f"{words / median(together[name]):,.0f} | {1000 * median(alone[name]):.2f} | {first:.2f}"
            print(f"| {name} | {100 * f1:.2f} | {unlike} of {words:,} | {speeds} | {size:.1f} |")


if __name__ == "__main__":
    main()
