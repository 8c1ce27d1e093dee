"""The student of each distilling recipe beside its teacher in the stock pipeline, from raw text to answers.

Speed follows from a student's shape, so these learn briefly, from gold labels. The teacher's batch size is the fastest
of several on a part of the texts. The texts are spread evenly over the test file.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import transformers

import hf_reprlearn
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed
from hf_reprlearn.training.recipe.catalogue import read_recipe

BATCH_SIZES, TEXTS, TRIAL_TEXTS, STEPS = (1, 4, 8, 16, 32), 600, 96, 300
TAGGING, CLASSIFYING = "token-classification", "text-classification"
JOBS = {
    "Distilled tagger": ("conll2003/distilled", TAGGING, "conll2003", "eng.testb*"),
    "Distilled classifier": ("sst2/distilled", CLASSIFYING, "glue", "SST-2/dev.tsv*"),
}


def spread(texts: list[str], count: int) -> list[str]:
    return texts[:: len(texts) // count or 1]


def student(folder: Path, texts: list[str]) -> Turn:
    pipeline = hf_reprlearn.pipeline(model=folder)
    pipeline(texts[:8])
    return lambda: Done(sum(len(text.split()) for text in texts), timed(partial(pipeline, texts)))


def teacher(model: str, task: str, texts: list[str]) -> Turn:
    pipeline = transformers.pipeline(task, model, **{"aggregation_strategy": "first"} if task == TAGGING else {})
    pipeline(texts[:8])
    size = min(BATCH_SIZES, key=lambda size: timed(partial(pipeline, spread(texts, TRIAL_TEXTS), batch_size=size)))
    print(f"{model} is fastest in batches of {size}.", file=sys.stderr)
    return lambda: Done(sum(len(text.split()) for text in texts), timed(partial(pipeline, texts, batch_size=size)))


def comparisons(setting: Setting) -> Iterator[Comparison]:
    for job, (recipe, task, data, test_file) in JOBS.items():
        folder, few = setting.folder / task, {"max_steps": setting.size(STEPS), "eval_strategy": "no"}
        hf_reprlearn.train(recipe, teacher=None, data_dir=setting.data / data, output_dir=folder, **few)
        corpus = hf_reprlearn.load_corpus(setting.file(f"{data}/{test_file}"), task=task)
        texts = list(map(" ".join, corpus["tokens"])) if task == TAGGING else list(corpus["text"])
        texts = spread(texts, setting.size(TEXTS))
        theirs = partial(teacher, read_recipe(recipe).values["teacher"], task, texts)
        yield Comparison(job, "words", {OURS: Side(partial(student, folder, texts)), "Its teacher": Side(theirs)})
