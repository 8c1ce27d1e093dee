"""The probes of docs/results.md:  python examples/probes.py DATA_DIR ELMO_FOLDER OUTPUT_DIR [NAME ...]

DATA_DIR has ud_english_ewt, sick, glue and gutenberg. ELMO_FOLDER is the output of pretrain/elmo-small. The records
keep no sentence of a corpus, except for the public-domain books.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hf_reprlearn

data, elmo, output = map(Path, sys.argv[1:4])
HUB_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PLAYS = ["He wrote a play for the theatre .", "The children play in the garden .", "Will you play the piano for us ?"]
ACTORS = [("Mary", "John"), ("the dog", "the cat"), ("the teacher", "the student"), ("the king", "the queen")]
VERBS = [("admires", "admired"), ("follows", "followed"), ("helps", "helped"), ("sees", "seen"), ("calls", "called")]


def file(pattern: str) -> str:
    return str(next(data.glob(pattern)))


def without_texts(model: str | Path, **options: Any) -> dict[str, Any]:
    result = hf_reprlearn.probe(model, **options)
    return result | {
        "clusters": {key: value for key, value in result["clusters"].items() if not isinstance(value, list)}
    }


def word_classes(model: str | Path) -> dict[str, Any]:
    splits = {"train_file": "train", "validation_file": "dev", "test_file": "test"}
    files = {key: file(f"ud_english_ewt/*-{split}.conllu*") for key, split in splits.items()}
    return without_texts(model, **files, max_vectors=10_000)


def entailment(model: str | Path) -> dict[str, Any]:
    return without_texts(model, dataset_name="sick", data_dir=data / "sick", max_vectors=2500)


def sentiment() -> dict[str, Any]:
    glue = {"dataset_name": "glue", "task_name": "sst2", "data_dir": data / "glue"}
    return without_texts("distilbert/distilgpt2", **glue, max_vectors=1500, control=False)


def senses() -> dict[str, Any]:
    return hf_reprlearn.probe(
        HUB_ENCODER, input_file=file("gutenberg/233_sister_carrie*"), word="play", contexts=PLAYS, neighbors=3
    )


def word_order() -> dict[str, Any]:
    """How near "A follows B" is to the same words in another order, and to the same meaning in other words."""
    forms = {
        "active": "{a} {does} {b}.",
        "swapped": "{b} {does} {a}.",
        "passive": "{b} is {done} by {a}.",
        "swapped passive": "{a} is {done} by {b}.",
    }
    vectors = {}
    for name, form in forms.items():
        texts = [form.format(a=a, b=b, does=does, done=done) for a, b in ACTORS for does, done in VERBS]
        found = hf_reprlearn.embed("google-t5/t5-small", [text[0].upper() + text[1:] for text in texts])
        vectors[name] = found / np.linalg.norm(found, axis=1, keepdims=True)
    cosines = {name: (vectors["active"] * own).sum(1) for name, own in vectors.items() if name != "active"}
    return {
        "sentences": len(vectors["active"]),
        "cosines": {name: float(own.mean()) for name, own in cosines.items()},
        "passive_is_nearer_than": {name: int((cosines["passive"] > own).sum()) for name, own in cosines.items()},
    }


STUDIES = {"sentiment": sentiment, "senses": senses, "word-order": word_order}
for label, model in {"minilm": HUB_ENCODER, "elmo": elmo}.items():
    STUDIES |= {
        f"word-classes-{label}": partial(word_classes, model),
        f"entailment-{label}": partial(entailment, model),
    }
output.mkdir(parents=True, exist_ok=True)
for name in sys.argv[4:] or STUDIES:
    (output / f"{name}.json").write_text(json.dumps(STUDIES[name](), indent=1) + "\n", encoding="utf-8")
