"""What the conformance suite needs to know about each task: some examples, and how to score predictions by hand."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
from sacrebleu import corpus_chrf
from scipy.stats import spearmanr
from seqeval.metrics.sequence_labeling import get_entities

from hf_reprlearn.formats.brackets import tree_cells
from hf_reprlearn.text.phrase_trees import parse_tree
from tests.document_support import documents
from tests.extraction_support import SMALL, extraction_rows, facts, gold_facts
from tests.field_support import news, save_gpt2
from tests.image_support import image_rows
from tests.parsing_support import tree_rows
from tests.question_support import question_rows
from tests.structure_support import propositions, stories
from tests.support import ROWS
from tests.text_support import NAMES, labelled_rows
from tests.translation_support import pair_rows
from tests.tree_support import sentiment_trees
from tests.vector_support import TOPICS


@dataclass(frozen=True)
class Case:
    """One task. A further case of the same task has a full stop and a word after its name.

    `rows` are labelled examples, and `inputs` turns one into the cells that `predict` reads. `rescore` computes a
    `metric` of `evaluate` from predictions and their rows, without the library. A task that lacks one of the two has
    the reason in `exempt`. `unwrap` takes a result out of a list that only the pipeline puts around it.
    A task that trains nothing has no `recipe`, and `runs` the model of another case. One that can only tune a
    Hub model has a function that saves one, `starts_from`.
    """

    recipe: str
    rows: list[dict]
    inputs: Callable[[dict], dict] | None = None
    metric: tuple[str, ...] = ()
    rescore: Callable[[list, list[dict]], float] | None = None
    flags: dict = field(default_factory=dict)
    parameters: dict = field(default_factory=dict)
    unwrap: Callable = lambda result: result
    scored_rows: list[dict] | None = None
    exempt: str = ""
    runs: str = ""
    starts_from: Callable | None = None


def _f1(found, gold):
    return 2 * len(found & gold) / (len(found) + len(gold))


def _span(words, first, last):
    """The characters of words `first` to `last`, when spaces join them all."""
    return len(" ".join([*words[:first], ""])), len(" ".join(words[: last + 1]))


def _entity_f1(predictions, rows):
    found = {
        (at, each["entity_group"], each["start"], each["end"]) for at, own in enumerate(predictions) for each in own
    }
    gold = {
        (at, kind, *_span(row["tokens"], first, last))
        for at, row in enumerate(rows)
        for kind, first, last in get_entities(row["tags"])
    }
    return _f1(found, gold)


def _role_f1(predictions, rows):
    found = {
        (at, frame["start"], each["role"], each["start"], each["end"])
        for at, frames in enumerate(predictions)
        for frame in frames
        for each in frame["arguments"]
    }
    gold = {
        (at, _span(row["tokens"], verb, verb)[0], role, *_span(row["tokens"], first, last))
        for at, row in enumerate(rows)
        for verb, tags in zip(row["predicates"], row["roles"], strict=True)
        for role, first, last in get_entities(tags)
    }
    return _f1(found, gold)


def _words(row):
    return [word for sentence in row["sentences"] for word in sentence]


def _mention_f1(predictions, rows):
    found = {(at, each["start"], each["end"]) for at, own in enumerate(predictions) for group in own for each in group}
    gold = {
        (at, *_span(_words(row), *each)) for at, row in enumerate(rows) for group in row["clusters"] for each in group
    }
    return _f1(found, gold)


def _uas(predictions, rows):
    found = [word["head"] for (sentence,) in predictions for word in sentence["words"]]
    return np.mean(np.equal(found, [head for row in rows for head in row["head"]]))


def _relation_f1(predictions, rows):
    sides = map(facts, predictions), map(gold_facts, rows)
    return _f1(*({(at, each) for at, (_, own) in enumerate(side) for each in own} for side in sides))


def _share(is_right):
    return lambda predictions, rows: np.mean(list(map(is_right, predictions, rows)))


def _cells(*names):
    return lambda row: {name: row[name] for name in names}


def _joined_tokens(row):
    return {"text": " ".join(row["tokens"])}


def _chrf(predictions, rows):
    texts = [each["translation_text"] for each in predictions]
    return corpus_chrf(texts, [[row["target"] for row in rows]]).score


_ACCURACY = {"metric": ("accuracy",), "rescore": _share(lambda found, row: found["label"] == row["label"])}
_LINES = [{"text": line} for document in documents(12) for line in document]
_BOOKS = [{"text": "\n".join(document)} for document in documents(12)]
_NUMBERS = [
    {"a": round(at % 3 + noise[0], 3), "b": round(noise[1], 3), "label": NAMES[at % 3]}
    for at, noise in enumerate(np.random.default_rng(0).random((40, 2)).tolist())
]
_CHOICES = [
    {"text": row["sent1"], "choices": [row["ending0"], row["ending1"]], "label": row["label"]}
    for row in labelled_rows("choices", 40)
]
_ON_LIKELIHOOD = "Its score is a likelihood, which no prediction shows."
_AN_ENCODER = "It is an encoder, and has no pipeline."
_HALF = {"validation_fraction": 0.4}

CASES = {
    "token-classification": Case("quickstart", ROWS * 6, _joined_tokens, ("f1",), _entity_f1),
    "text-classification": Case("glue/dan", labelled_rows("single", 40), _cells("text"), **_ACCURACY),
    "text-classification.trees": Case(
        "sst5/tree-lstm",
        [tree_cells(parse_tree(tree)) for tree in sentiment_trees(40)],
        _cells("text"),
        **_ACCURACY,
        flags={"word_vectors": None, "bracket_hidden_size": 8, "num_bracket_layers": 1},
    ),
    "multiple-choice": Case(
        "swag/esim",
        _CHOICES,
        _cells("text", "choices"),
        ("accuracy",),
        _share(lambda found, row: found["label"] == row["label"]),
    ),
    "sentence-similarity": Case(
        "sentence/use",
        labelled_rows("pair", 40),
        _cells("text", "text_pair"),
        ("spearmanr",),
        lambda found, rows: spearmanr([each["score"] for each in found], [row["label"] for row in rows])[0],
        flags={"word_vectors": None},
        scored_rows=labelled_rows("scored", 12),
    ),
    "zero-shot-classification": Case(
        "",
        labelled_rows("single", 40),
        _cells("text"),
        ("accuracy",),
        _share(lambda found, row: found["labels"][0] == row["label"]),
        parameters={
            "task": "zero-shot-classification",
            "candidate_labels": json.dumps({name: words[0] for name, words in zip(NAMES, TOPICS, strict=True)}),
        },
        runs="sentence-similarity",
    ),
    "question-answering": Case(
        "squad/bidaf",
        [{key: value for key, value in row.items() if key != "title"} for row in question_rows(40)],
        _cells("question", "context"),
        ("exact_match",),
        _share(lambda found, row: 100 * (found["answer"].strip(" .") in row["answers"]["text"])),
        flags={"word_vectors": None},
    ),
    "translation": Case(
        "multi30k/luong",
        pair_rows(40),
        lambda row: {"text": row["source"]},
        ("chrf",),
        _chrf,
        flags={"source_lang": "en", "target_lang": "de"},
        unwrap=itemgetter(0),  # as transformers 4 did
    ),
    "word-vectors": Case(
        "vectors/cbow", _LINES, flags={"num_threads": 1, "min_count": 1}, exempt="Word vectors predict nothing."
    ),
    "text-generation": Case(
        "pretrain/gpt",
        _LINES,
        _cells("text"),
        parameters={"max_new_tokens": 3, "do_sample": False},
        exempt=_ON_LIKELIHOOD,
    ),
    "field-generation": Case(
        "grover/generator",
        [{"text": row["headline"], "body": row["body"]} for row in news(40)],
        _cells("text"),
        flags={"field_names": ["text", "body"]},
        parameters={"max_new_tokens": 3, "do_sample": False},
        exempt=_ON_LIKELIHOOD,
        starts_from=save_gpt2,
    ),
    "fill-mask": Case(
        "pretrain/bert", _BOOKS, lambda row: {"text": f"{row['text'][:12]} [MASK]"}, flags=_HALF, exempt=_ON_LIKELIHOOD
    ),
    "bidirectional-lm": Case("pretrain/elmo-small", _LINES, exempt=_AN_ENCODER),
    "skip-thought": Case("pretrain/skip-thought", _BOOKS, flags=_HALF, exempt=_AN_ENCODER),
    "text-autoencoding": Case("ptb/autoencoder", _LINES, _cells("text"), exempt=_ON_LIKELIHOOD),
    "numeric-autoencoding": Case(
        "numeric/autoencoder",
        list(map(_cells("a", "b"), _NUMBERS)),
        _cells("a", "b"),
        ("mse",),
        lambda found, rows: np.mean([each["error"] for each in found]),
        flags={"latent_size": 1},
    ),
    "numeric-classification": Case("numeric/mlp", _NUMBERS, _cells("a", "b"), **_ACCURACY),
    "image-pretraining": Case(
        "cifar10/relative-position", list(map(_cells("image"), image_rows())), exempt=_AN_ENCODER
    ),
    "image-classification": Case("cifar10/classify", image_rows(), _cells("image"), **_ACCURACY),
    "multi-task": Case(
        "weibo/joint",
        ROWS * 6,
        _joined_tokens,
        ("names", "f1"),
        lambda found, rows: _entity_f1([each["names"] for each in found], rows),
        flags={
            "tasks": [{"name": "names"}, {"name": "again"}],
            **{"word_vectors": None, "split_characters": False, "metric_for_best_model": "names_f1"},
        },
    ),
    "semantic-role-labeling": Case(
        "up-ewt/srl",
        propositions().to_list() * 2,
        _joined_tokens,
        ("end_to_end", "f1"),
        _role_f1,
        flags={"role_hidden_size": 16, "num_role_layers": 2, "word_vectors": None},
    ),
    "dependency-parsing": Case(
        "ud-ewt/biaffine", [row for row in tree_rows(60) if "n't" not in row["tokens"]], _joined_tokens, ("uas",), _uas
    ),
    "entity-extraction": Case(
        "germeval2014/entities",
        extraction_rows(40),
        _cells("text"),
        ("strict_relation_f1",),
        _relation_f1,
        flags=SMALL | {"max_tokens_per_batch": 120},
    ),
    "coreference": Case(
        "litbank/coref",
        stories(16).to_list(),
        lambda row: {"text": " ".join(_words(row))},
        ("mentions", "f1"),
        _mention_f1,
        flags={
            "span_size": 8,
            "scorer_size": 8,
            "max_span_width": 2,
            "hidden_size": 32,
            "dropout": 0,
            "per_device_train_batch_size": 8,
            "word_vectors": None,
        },
    ),
}
