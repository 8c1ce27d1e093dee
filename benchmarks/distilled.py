"""The student of each distilling recipe beside its teacher in the stock pipeline, from raw text to answers.

A student reads the whole test file once, with nothing cached, and is scored on those answers. Without `--weights` it
first learns briefly, from gold labels, which is enough to show its speed. A teacher, which is slow and caches nothing,
is timed on texts that are spread evenly over the file, in the fastest of several batch sizes, and scored on all of it.

Other taggers join in: `conll2003/bilstm-crf` if `--weights` has it, and spaCy's small English model with
`--spacy_python`. That was trained on OntoNotes, whose types and edges differ from CoNLL-2003's.
"""

import os
import sys
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import transformers

import hf_reprlearn
from benchmarks import peers
from benchmarks.cpu_backend import answer_in, model_folder
from benchmarks.tagger import predicting
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed
from hf_reprlearn.text.schemes import spans_from_tags
from hf_reprlearn.training.recipe.catalogue import read_recipe

BATCH_SIZES, TEXTS, TRIAL_TEXTS = (1, 4, 8, 16, 32), 300, 48
WITHOUT_TEACHER = "conll2003/bilstm-crf"
TAGGING, CLASSIFYING = "token-classification", "text-classification"
SST2_CLASSES = ("negative", "positive")  # its file numbers them
JOBS = {
    "Distilled tagger": ("conll2003/distilled", TAGGING, "conll2003", "eng.testb*"),
    "Distilled classifier": ("sst2/distilled", CLASSIFYING, "glue", "SST-2/dev.tsv*"),
}


def spread(items: list[Any], count: int) -> list[Any]:
    return items[:: len(items) // count or 1]


def teacher(model: str, task: str, scored: list[str], texts: list[str]) -> Turn:
    pipeline = transformers.pipeline(task, model, **{"aggregation_strategy": "first"} if task == TAGGING else {})
    by_length = sorted(set(scored), key=lambda text: (len(text), text))
    found = dict(zip(by_length, map(answer_in, pipeline(by_length, batch_size=16)), strict=True))
    words, answers = sum(len(text.split()) for text in texts), [found[text] for text in scored]
    size = min(BATCH_SIZES, key=lambda size: timed(partial(pipeline, spread(texts, TRIAL_TEXTS), batch_size=size)))
    print(f"{model} is fastest in batches of {size}.", file=sys.stderr)
    return lambda: Done(words, timed(partial(pipeline, texts, batch_size=size)), answers)


def character_spans(row: dict[str, list[str]]) -> set[tuple[int, int, str]]:
    """Return the gold spans of a sentence whose words are joined with spaces."""
    starts = [*accumulate((len(word) + 1 for word in row["tokens"]), initial=0)]
    return {(starts[first], starts[stop] - 1, name) for first, stop, name in spans_from_tags(row["tags"])}


def score(task: str, rows: list[dict[str, Any]], answers: list[Any], _: Any) -> str:
    pairs = list(zip(rows, answers, strict=True))
    if task == CLASSIFYING:
        right = sum(SST2_CLASSES[int(row["label"])] == label.lower() for row, label in pairs)
        return f"accuracy {100 * right / len(pairs):.1f}"
    spans = [(character_spans(row), set(found)) for row, found in pairs]
    right, total = sum(len(gold & found) for gold, found in spans), sum(len(gold) + len(found) for gold, found in spans)
    return f"F1 {200 * right / max(total, 1):.1f} on raw text"


def comparisons(setting: Setting) -> Iterator[Comparison]:
    for job, (recipe, task, data, test_file) in JOBS.items():
        rows = hf_reprlearn.load_corpus(setting.file(f"{data}/{test_file}"), task=task).to_list()
        rows = spread(rows, setting.size(len(rows)))
        texts = [" ".join(row["tokens"]) if task == TAGGING else row["text"] for row in rows]
        theirs = partial(
            teacher, read_recipe(recipe).values["teacher"], task, texts, spread(texts, setting.size(TEXTS))
        )
        sides = {
            OURS: Side(partial(predicting, texts, model_folder(setting, recipe, data))),
            "Its teacher": Side(theirs),
        }
        if task == TAGGING and setting.weights is not None and (setting.weights / WITHOUT_TEACHER).is_dir():
            sides[WITHOUT_TEACHER] = Side(partial(predicting, texts, setting.weights / WITHOUT_TEACHER))
        if task == TAGGING and setting.spacy_python is not None:
            cores = len(os.sched_getaffinity(0))
            sides["spaCy"] = Side(partial(peers.spacy_entities, texts, cores), setting.spacy_python)
        yield Comparison(job, "words", sides, check=partial(score, task, rows))
