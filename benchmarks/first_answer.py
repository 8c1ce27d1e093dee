"""The time from starting a command to its end, for one sentence or for a mistaken flag.

The tagger is `conll2003/distilled`. Every side has run once before, so its files are in the system's cache, its modules
are compiled, and so are our kernels. With `--spacy_python`, spaCy's small English model finds entities too.
"""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed

TEXT = "Angela Merkel visited Lisbon."
REPRLEARN = (sys.executable, "-m", "reprlearn_cli")
_TRANSFORMERS = "import transformers; transformers.PreTrainedModel, transformers.Pipeline"
_SPACY = "import spacy, sys; print(spacy.load('en_core_web_sm', enable=['ner'])(sys.argv[1]).ents)"


def running(command: tuple[object, ...], status: int) -> Turn:
    def run() -> None:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if done.returncode != status:
            raise RuntimeError(done.stderr)

    run()
    return lambda: Done(1, seconds := timed(run), seconds)


def side(*command: object, status: int = 0) -> Side:
    return Side(partial(running, command, status))


def in_seconds(seconds: float, _: float) -> str:
    return f"{seconds:.2f} s in the last round"


def comparisons(setting: Setting) -> Iterator[Comparison]:
    import hf_reprlearn  # only here, since each side's process imports this module
    from benchmarks.cpu_backend import model_folder

    tagger, exported = model_folder(setting, "conll2003/distilled", "conll2003"), setting.folder / "onnx"
    hf_reprlearn.export(tagger, exported)
    for folder in (Path(hf_reprlearn.__file__).parent, exported):
        compileall.compile_dir(folder, quiet=1)  # as pip does
    jobs = {
        "First answer of an export": {
            OURS: side(*REPRLEARN, "predict", exported, TEXT),
            "Its predict.py": side(sys.executable, exported / "predict.py", TEXT),
        },
        "First answer of a torch model": {
            OURS: side(*REPRLEARN, "predict", tagger, TEXT),
            "Only importing transformers' models and pipelines": side(sys.executable, "-c", _TRANSFORMERS),
        },
        "A mistaken flag": {
            OURS: side(*REPRLEARN, "train", "quickstart", "--learning_rat", 1, status=2),
            "Only importing NumPy": side(sys.executable, "-c", "import numpy"),
        },
    }
    if python := setting.spacy_python:
        answer, mistake = side(python, "-c", _SPACY, TEXT), side(python, "-m", "spacy", "train", "--outpt", status=2)
        for sides, peer in zip(jobs.values(), (answer, answer, mistake), strict=True):
            sides["spaCy"] = peer
    for job, sides in jobs.items():
        yield Comparison(job, "runs", sides, setting.size(3), in_seconds)
