"""Three steps of every bundled recipe, shrunken, on a user's file and on its benchmark's original files.

`python -m tests.pinned.runs [NAME ...]` pins what they give today. Run it when a recipe is meant to change.
"""

import hashlib
import json
import os
import random
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import torch

import hf_reprlearn
from hf_reprlearn.training.recipe import catalogue
from tests.docs.examples import Files, write_tiny_recipes
from tests.docs.files import FILES, LINES, stock, table, text
from tests.field_support import FIELDS, save_gpt2
from tests.parsing_support import toy_conllu
from tests.structure_support import write_weibo
from tests.text_support import labelled_rows

EXPECTED = Path(__file__).with_name("expected.json")

OWN_FILES = {
    "token-classification": "my.conll",
    "text-classification": "reviews.csv",
    "multiple-choice": "choices.csv",
    "sentence-similarity": "pairs.csv",
    "question-answering": "my.jsonl",
    "translation": "pairs.tsv",
    "semantic-role-labeling": "roles.conllu",
    "dependency-parsing": "treebank.conllu",
    "entity-extraction": "relations.json",
    "coreference": "documents/",
    "field-generation": "news.csv",
    "numeric-classification": "table.csv",
    "numeric-autoencoding": "table.csv",
    "image-pretraining": "photos/",
    "image-classification": "labelled/",
}
OWN_FLAGS = {
    **{name: {"train_file": "pairs.csv"} for name in ("glue/esim", "sick/esim", "sick/siamese", "snli/esim")},
    **{name: {"train_file": "weibo.conll"} for name in ("weibo/ner", "weibo/joint")},
    **{name: {"model_name_or_path": "lstm"} for name in ("ulmfit/adapt", "ulmfit/classify")},
    **{f"pretrain/{name}-paper": {"validation_fraction": 0.4} for name in ("bert", "skip-thought")},
    **{name: {"train_file": "trees.txt"} for name in ("sst5/rntn", "sst5/tree-lstm")},
    "ulmfit/pretrain": {"word_vectors": "vectors"},
    "conll2003/compiled": {"teacher": "my-tagger", "unlabeled_file": "new.txt"},
    "ud-ewt/distilled": {"teacher": "parser", "unlabeled_file": "new.txt"},
    "grover/generator": {"model_name_or_path": "gpt2", "field_names": FIELDS},
    "grover/detector": {"model_name_or_path": "gpt2"},
    "sst2/distilled": {"teacher": "my-classifier"},
}
# A recipe for each benchmark, with its folder among the real corpora and any other flags.
BENCHMARKS = {
    "conll2003": ("conll2003/bilstm-crf", "conll2003", {}),
    "conll2000": ("conll2000/feature-crf", "conll2000", {}),
    "ud-ewt": ("ud-ewt/bilstm", "ud_english_ewt", {}),
    "ud-thai-tud": ("ud-ewt/biaffine", "ud_thai_tud", {"dataset_name": "ud-thai-tud"}),
    "weibo": ("weibo/joint", "weibo_ner", {}),
    **{task: ("glue/dan", "glue", {"task_name": task}) for task in ("cola", "mrpc", "rte", "stsb")},
    "sst5": ("sst5/bilstm", "sst5", {}),
    "sst5-trees": ("sst5/tree-lstm", "sst_trees", {}),
    "sick": ("sick/siamese", "sick", {}),
    "snli": ("sentence/use", "pair_samples", {"validation_file": "pairs.csv"}),
    "squad": ("squad/bidaf", "squad", {}),
    "multi30k": ("multi30k/luong", "multi30k", {}),
    "wmt14": ("wmt14/luong", "wmt", {}),
    "ptb": ("ptb/lstm", "ptb", {}),
    "wikitext-2": ("pretrain/gpt", "wikitext-2", {}),
    "mnist": ("mnist/mlp", "mnist", {}),
    "up-ewt": ("up-ewt/srl", "up_english_ewt", {}),
    "litbank-entities": ("litbank/entities", "litbank_entities", {}),
    "conll04": ("conll04/relations", "conll04", {}),
    "semeval2010": ("semeval2010/relations", "semeval2010_task8", {}),
    "litbank": ("litbank/coref", "litbank_coref", {"max_train_samples": 2, "max_eval_samples": 1}),
}
_ANY_VALIDATION = {"min_validation_examples": 0}  # so that these few examples are held out, and choose a checkpoint
NAMES = [*catalogue.bundled_recipes(), *BENCHMARKS]


def _language_model(path):
    text(LINES)(lines := path.with_suffix(".txt"))
    hf_reprlearn.train("pretrain/lstm", train_file=lines, output_dir=path)


def _word_vectors(path):
    text(LINES)(lines := path.with_suffix(".txt"))
    hf_reprlearn.train("ulmfit/vectors", train_file=lines, output_dir=path, num_threads=1, min_count=1)


def _parser(path):
    """A teacher's weights are in its student's checksum, so these are drawn: trained ones differ between processors."""
    text(toy_conllu(30, seed=1))(treebank := path.with_suffix(".conllu"))
    model, draws = hf_reprlearn.train("ud-ewt/biaffine", train_file=treebank, output_dir=path).model, random.Random(0)
    for weights in model.state_dict().values():
        weights.view(-1).copy_(torch.tensor([draws.uniform(-0.5, 0.5) for _ in range(weights.numel())]))
    model.save_pretrained(path)


_MAKERS = FILES | {
    "choices.csv": table(labelled_rows("choices", 30)),
    "weibo.conll": lambda path: write_weibo(path, copies=4),
    "lstm": _language_model,
    "vectors": _word_vectors,
    "parser": _parser,
    "gpt2": save_gpt2,
    "distilbert/distilgpt2": _language_model,
    "google-bert/bert-large-uncased": stock(),
}


def _flags(name, data_dir):
    if name in BENCHMARKS:
        recipe, folder, flags = BENCHMARKS[name]
        limits = {
            "max_train_samples": 60,
            "max_eval_samples": 6,
            "max_predict_samples": flags.get("max_eval_samples", 6),
        }
        Path("data").symlink_to(data_dir / folder)
        return recipe, {"data_dir": "data"} | limits | flags | _ANY_VALIDATION
    task = catalogue.read_recipe(name).values.get("task", "token-classification")
    flags = {"train_file": OWN_FILES.get(task, "books/")} | OWN_FLAGS.get(name, {})
    flags |= {} if task == "word-vectors" else _ANY_VALIDATION
    flags |= {"source_lang": "en", "target_lang": "de"} if task == "translation" else {}
    return name, flags | ({"num_threads": 1, "min_count": 1} if task == "word-vectors" else {})


def run(name, tiny_recipes, folder, data_dir=None):
    """Train in an empty folder. `exact` holds everywhere, `close` up to rounding, and `weights` on one machine."""
    with chdir(folder), mock.patch.object(catalogue, "RECIPES_DIR", tiny_recipes):
        recipe, flags = _flags(name, data_dir)
        Files(_MAKERS).provide(" ".join(map(str, [recipe, *flags.values()])))
        flags |= {"max_steps": 3, "warmup_steps": 0, "logging_steps": 1, "feature_cache_gb": 0, "use_cpu": True}
        model, _, results = hf_reprlearn.train(recipe, output_dir="out", **flags)
        logs = json.loads(Path("out/history.json").read_text())["log_history"]
    weights = [tensor.double() for _, tensor in sorted(model.state_dict().items())]
    return {
        "exact": {key: results[key] for key in ("data", "checksum", "parameters", "steps")}
        | {"metrics": {split: sorted(scores) for split, scores in results["metrics"].items()}},
        "close": [log["loss"] for log in logs if "loss" in log]
        + [sum(tensor.square().sum().item() for tensor in weights)],
        "weights": hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in weights)).hexdigest()[:16],
    }


def main(names):
    pinned = json.loads(EXPECTED.read_text(encoding="utf-8")) if names else {}
    with tempfile.TemporaryDirectory() as scratch:
        write_tiny_recipes(recipes := Path(scratch, "recipes"))
        for name in names or NAMES:
            data_dir = Path(os.environ["REPRLEARN_DATA_DIR"]).resolve() if name in BENCHMARKS else None
            pinned[name] = run(name, recipes, tempfile.mkdtemp(dir=scratch), data_dir)
    lines = (f"{json.dumps(name)}: {json.dumps(pinned[name])}" for name in NAMES)
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
