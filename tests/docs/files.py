"""What the files, the folders and the Hub models that the docs name hold in the tests."""

import gzip
import json
import struct
from functools import partial

import numpy as np
import pandas as pd
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    BertTokenizer,
)

from tests.document_support import documents, write_documents
from tests.export_support import as_text, write_export, write_json
from tests.extraction_support import write_label_studio
from tests.field_support import news, save_gpt2
from tests.formats.vector_samples import fasttext, glove
from tests.image_support import write_classes, write_splits
from tests.parsing_support import toy_conllu
from tests.question_support import question_rows
from tests.structure_support import SEGMENTED, stories, write_weibo
from tests.support import LABELS, ROWS, SENTENCES, save_stock, write_conll
from tests.text_support import NAMES, labelled_rows, write_table
from tests.translation_support import pair_rows, save_t5
from tests.tree_support import write_sst, write_trees

ROYALS = ["king", "queen", "man", "woman", "tea", "coffee"]
LINES = [" ".join(np.random.default_rng(seed).permutation([*ROYALS, "a", "play", "Ada"])) + " ." for seed in range(40)]
TIMES = [{"tokens": words, "scores": [len(word) / 10 for word in words]} for words in map(str.split, LINES)]
PAIRS, NUMBERS = pair_rows(40), np.random.default_rng(0).random((40, 4)).round(3)
CONLLU = "".join(
    "".join(
        f"{at}\t{word}\t_\t{'NOUN' if word.istitle() else 'X'}" + "\t_" * 6 + "\n" for at, word in enumerate(words, 1)
    )
    + "\n"
    for words in SENTENCES * 5
)
ROLES = "1\tAda\t_\t_\t_\t_\t2\t_\t_\t_\t_\tARG0\n2\tleft\t_\t_\t_\t_\t0\t_\t_\t_\tleave.01\tV\n\n"


def text(content):
    return lambda path: path.write_text(content if isinstance(content, str) else "\n".join(content) + "\n", "utf-8")


def folder(**makers):
    """A key's double underscore stands for a slash."""

    def make(path):
        for name, maker in makers.items():
            (file := path / name.replace("__", "/")).parent.mkdir(parents=True, exist_ok=True)
            maker(file)

    return make


def table(rows):
    return partial(write_table, rows=rows)


def parallel(path):
    for language, side in (("en", "source"), ("fr", "target")):
        text([row[side] for row in PAIRS])(path.with_suffix(f".{language}"))


def idx(*shape):
    values = np.random.default_rng(0).integers(10 if len(shape) == 1 else 256, size=shape, dtype=np.uint8)
    return lambda path: path.write_bytes(struct.pack(f">2xBB{len(shape)}I", 8, len(shape), *shape) + values.tobytes())


def squad(path):
    def paragraph(row):
        answer = {key: values[0] for key, values in row["answers"].items()}
        return {"context": row["context"], "qas": [{"id": row["id"], "question": row["question"], "answers": [answer]}]}

    path.write_text(json.dumps({"data": [{"title": "", "paragraphs": list(map(paragraph, question_rows(8)))}]}))


def stock(auto_class=AutoModel, kind="bert", labels=(), **settings):
    settings |= {"id2label": dict(enumerate(labels))} if labels else {}
    return partial(save_stock, kind, auto_class=auto_class, max_position_embeddings=514, **settings)


def chinese_bert(path):
    stock()(path)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(SEGMENTED)) - {" "})]
    BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained(path)


def _glue_task(header, line, prefix=""):
    rows = [line.format(at=at, label=at % 2, text=LINES[at], other=LINES[-at]) for at in range(30)]
    return {f"{prefix}__{split}.tsv": text([header] * bool(header) + rows) for split in ("train", "dev")}


_MRPC, _PAIR = "\t#1 ID\t#2 ID\t#1 String\t#2 String", "\t{at}\t{at}\t{text}\t{other}"
_STSB = "index\tgenre\tfilename\tyear\told_index\tsource1\tsource2\tsentence1\tsentence2\tscore"
GLUE = {
    **_glue_task("", "gj04\t{label}\t\t{text}", "CoLA"),
    **_glue_task("sentence\tlabel", "{text}\t{label}", "SST-2"),
    **_glue_task(f"Quality{_MRPC}", "{label}" + _PAIR, "MRPC"),
    **_glue_task(_STSB, "{at}\ta\ta\t1\t1\ta\ta\t{text}\t{other}\t{label}.5", "STS-B"),
    "MRPC__test.tsv": text([f"index{_MRPC}", "0\t1\t2\tA man\tA king"]),
}
conll, reviews = partial(write_conll, rows=ROWS * 5), table(labelled_rows("single", 40))
numbers = table([dict(zip("abcd", row, strict=True)) | {"label": NAMES[at % 3]} for at, row in enumerate(NUMBERS)])
questions = partial(write_json, records=question_rows(20))
tagger = stock(AutoModelForTokenClassification, labels=LABELS)

_UNIT = '<tu><tuv xml:lang="en"><seg>{source}</seg></tuv><tuv xml:lang="pt-BR"><seg>{target}</seg></tuv></tu>'
FILES = {
    **dict.fromkeys(("my.conll", "train.conll", "test.conll", "names.conll"), conll),
    "dev.conll": partial(write_conll, rows=ROWS * 40),
    "with-oos.csv": table(labelled_rows("single", 100) + [{"text": line, "label": "oos"} for line in LINES[:10]]),
    "more.conll": partial(write_conll, rows=[{"tokens": ["Ada", word], "tags": ["B-PER", "O"]} for word in ROYALS]),
    **dict.fromkeys(("reviews.csv", "more-reviews.csv", "test.csv", "new.csv", "labelled.csv", "more.csv"), reviews),
    **dict.fromkeys(("new.txt", "lines.txt", "texts.txt", "other.txt"), text(LINES)),
    **dict.fromkeys(("books/", "text/"), folder(a=lambda path: write_documents(path, [*documents(), LINES]))),
    **dict.fromkeys(("train.conllu", "test.conllu"), text(CONLLU)),
    **dict.fromkeys(("my.jsonl", "more.jsonl", "questions.jsonl"), questions),
    **dict.fromkeys(("my/train", "my/test"), parallel),
    "export.json": lambda path: write_export(
        path.parent, "label-studio.json", [as_text(**row) for row in ROWS * 5]
    ).rename(path),
    "relations.json": write_label_studio,
    "names.csv": text(["name,type", "Ada,PER", "play,LOC", "tea,DRINK"]),
    "tickets.xlsx": pd.DataFrame({"Body": LINES, "Team": ["billing", "support"] * 20}).to_excel,
    "times.jsonl": partial(write_json, records=TIMES),
    "my.yaml": lambda path: path.write_bytes(path.with_name("both.yaml").read_bytes()),  # the recipe on the page
    "news.csv": table(news(40)),
    "more-news.csv": table(news(12, seed=1)),
    "bbc": folder(
        **{
            f"{topic}__{at}.txt": text([f"{topic} {at}", f"{LINES[at]} {topic}"])
            for topic in ("business", "entertainment", "politics", "sport", "tech")
            for at in range(20)
        }
    ),
    "trees.txt": write_trees,
    "trees": write_sst,
    "pairs.csv": table(labelled_rows("pair", 20)),
    "question-and-answer.csv": table(labelled_rows("mates", 30)),
    "SICK_test_annotated.txt": text(
        ["pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment"]
        + [f"{at}\t{LINES[at]}\t{LINES[-at]}\t{at}.5\tNEUTRAL" for at in range(1, 5)]
    ),
    "pairs.tsv": text([f"{row['source']}\t{row['target']}" for row in PAIRS]),
    "memory.tmx": text(['<tmx><header srclang="en"/><body>', *map(_UNIT.format_map, PAIRS), "</body></tmx>"]),
    "text.en": text(["cat sees dog"]),
    "theirs.fr": text(["Hund sieht Katze"]),
    "theirs.nbest": text(["0 ||| Hund sieht Katze ||| lm= 1 ||| -1.5", "0 ||| Katze ||| lm= 2 ||| -2"]),
    "table.csv": numbers,
    "images.npy": lambda path: np.save(path, np.zeros((3, 28, 28))),
    **dict.fromkeys(("photos/", "labelled/", "new-photos/"), write_classes),
    "cifar10": write_splits,
    "train-v1.1.json": squad,
    **dict.fromkeys(("treebank.conllu", "gold.conllu", "trees.conllu"), text(toy_conllu(30))),
    "roles.conllu": text(ROLES * 12),
    "documents/": folder(**{"a.jsonl": partial(write_json, records=stories(10).to_list())}),
    "glove.6B.100d.txt": lambda path: path.write_bytes(glove(ROYALS, np.random.default_rng(0).random((6, 100)))),
    "cc.de.300.bin.gz": lambda path: path.write_bytes(gzip.compress(fasttext())),
    "wordsim353.tsv": text(["king\tqueen\t8.5", "tea\tcoffee\t7", "man\ttea\t1"]),
    "conll2003": folder(**{f"eng.{split}": conll for split in ("train", "testa", "testb")}),
    "weibo": folder(**{f"weiboNER_2nd_conll.{split}": write_weibo for split in ("train", "dev", "test")}),
    "glue": folder(**GLUE),
    "aclImdb": folder(**{f"train__{('pos', 'neg')[at % 2]}__{at}.txt": text(LINES[at]) for at in range(10)}),
    "mnist": folder(
        **{f"{split}-images-idx3-ubyte": idx(20, 28, 28) for split in ("train", "t10k")},
        **{f"{split}-labels-idx1-ubyte": idx(20) for split in ("train", "t10k")},
    ),
    # A folder of a Hub model's name is found before the Hub is asked.
    **dict.fromkeys(("google-bert/bert-base-cased", "google-bert/bert-base-uncased"), stock(AutoModelForMaskedLM)),
    **dict.fromkeys(("sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased"), stock()),
    "google-bert/bert-base-chinese": chinese_bert,
    "FacebookAI/roberta-base": stock(kind="roberta"),
    "dslim/bert-base-NER": tagger,
    "my-tagger": tagger,
    "facebook/bart-large-mnli": stock(AutoModelForSequenceClassification, labels=("contradiction", "entailment")),
    "classes.json": text(json.dumps({name: f"a kind of {name}" for name in NAMES})),
    "my-classifier": stock(AutoModelForSequenceClassification, labels=NAMES),
    "distilbert/distilbert-base-cased-distilled-squad": stock(AutoModelForQuestionAnswering),
    "google-t5/t5-small": save_t5,
    "distilbert/distilgpt2": save_gpt2,
}
NUMERIC_FILES = {"test.csv": numbers, "new.csv": numbers}
