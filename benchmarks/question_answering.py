"""The question-answering pipeline beside that of transformers 4.57, on questions drawn from SQuAD's dev set.

    python benchmarks/question_answering.py dev-v1.1.json PYTHON_OF_A_VENV_WITH_TRANSFORMERS_4

Each side runs in a process of its own, in turns. The peer is timed with its default batching and in batches of 8, and
the faster counts.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from statistics import median

MODEL = "distilbert/distilbert-base-cased-distilled-squad"


def answer(side: str, model: str, questions: list[dict[str, str]]) -> tuple[float, list[str]]:
    """Return the questions a second, and the answers."""
    if side == "ours":
        from hf_reprlearn import pipeline
    else:
        from transformers import pipeline
    reader, speeds = pipeline("question-answering", model=model, device="cpu"), []
    reader(questions[:2])
    for batch_size in [1] if side == "ours" else [8, 1]:
        started = time.perf_counter()
        answers = reader(questions, batch_size=batch_size)
        speeds.append(len(questions) / (time.perf_counter() - started))
    return max(speeds), [each["answer"] for each in answers]


def main() -> None:
    if sys.argv[1:2] == ["--side"]:
        print(json.dumps(answer(*sys.argv[2:], json.load(sys.stdin))))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dev_file")
    parser.add_argument("peer_python")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    from hf_reprlearn import load_corpus

    rows = load_corpus(arguments.dev_file, task="question-answering").select_columns(["question", "context"]).to_list()
    questions = json.dumps(random.Random(0).sample(rows, arguments.questions))
    speeds: dict[str, list[float]] = {"ours": [], "peer": []}
    answers = {}
    for _ in range(arguments.rounds):
        for side, python in (("ours", sys.executable), ("peer", arguments.peer_python)):
            command = [python, __file__, "--side", side, arguments.model]
            run = subprocess.run(command, input=questions, stdout=subprocess.PIPE, text=True, check=True)
            speed, answers[side] = json.loads(run.stdout)
            speeds[side].append(speed)
    ours, peer = map(median, speeds.values())
    same = sum(first == second for first, second in zip(*answers.values(), strict=True))
    print(f"questions a second: transformers 4 {peer:.1f}, ours {ours:.1f}, ratio {ours / peer:.2f}")
    print(f"the same answer: {same} of {arguments.questions}")


if __name__ == "__main__":
    main()
