"""Our question-answering pipeline beside that of transformers 4, on questions drawn from SQuAD's dev set."""

import random
from collections.abc import Iterator
from functools import partial

import hf_reprlearn
from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, alike

MODEL, QUESTIONS = "distilbert/distilbert-base-cased-distilled-squad", 100


def answering(questions: list[dict[str, str]]) -> Turn:
    reader = hf_reprlearn.pipeline("question-answering", model=MODEL)
    reader(questions[:2])
    return lambda: Done(len(questions), answer=[each["answer"] for each in reader(questions)])


def comparisons(setting: Setting) -> Iterator[Comparison]:
    corpus = hf_reprlearn.load_corpus(setting.file("squad/dev-v1.1.json*"), task="question-answering")
    rows = corpus.select_columns(["question", "context"]).to_list()
    questions = random.Random(0).sample(rows, setting.size(QUESTIONS))
    sides = {OURS: Side(partial(answering, questions))}
    for name, batch_size in {"transformers 4": 1, "The same in batches of 8": 8}.items():
        sides[name] = Side(partial(peers.old_reader, MODEL, questions, batch_size), setting.peer_python)
    yield Comparison("Question answering", "questions", sides, 2, alike)
