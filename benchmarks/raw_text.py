"""Measure how taggers do on raw text, and record the figures in model_cards/raw-text.json.

    python -m benchmarks.raw_text DATA documents --models TAGGER dslim/bert-base-NER EXPORT
    python -m benchmarks.raw_text DATA sentences weibo stock

DATA has conll2003, ud_english_ewt, ud_chinese_gsdsimp and weibo_ner. `sentences` needs pysbd.
"""

import argparse
import gzip
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any

import transformers
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn.text.schemes import spans_from_tags
from hf_reprlearn.text.sentences import sentence_offsets

RECORD = Path(__file__).parents[1] / "model_cards" / "raw-text.json"
SEEDS = (1, 2, 3)

Annotated = dict[str, Any]
"""A `text`, and its `spans` as (start, end, type)."""

_NO_SPACE_BEFORE = re.compile(r"[,.;:!?%)]|\.\.\.|n't|'(s|re|ve|ll|d|m)?", re.IGNORECASE)
_ENDS_WITH_STOP = re.compile(r"[.!?][”)]*$")


def f1(found: set[Any], expected: set[Any]) -> float:
    return 2 * len(found & expected) / (len(found) + len(expected))


def span_f1(entities: Iterable[list[dict[str, Any]]], texts: Sequence[Annotated]) -> float:
    found = {(at, each["start"], each["end"], each["entity_group"]) for at, own in enumerate(entities) for each in own}
    return f1(found, {(at, *span) for at, text in enumerate(texts) for span in text["spans"]})


def detokenised(row: dict[str, Any], is_curly: bool) -> Annotated:
    """Write a CoNLL sentence as a person would, with its punctuation attached."""
    text, offsets, is_quoting, is_open = "", [], False, True
    for at, word in enumerate(row["tokens"]):
        opens = word == '"' and not is_quoting and at < len(row["tokens"]) - 1
        is_attached = is_open or _NO_SPACE_BEFORE.fullmatch(word) or (word == '"' and not opens)
        is_quoting, is_open = opens or (is_quoting and word != '"'), opens or word in ("(", "$")
        text += " " * (not is_attached)
        offsets.append((len(text), len(text) + len(word)))
        text += word.replace('"', "“" if opens else "”").replace("'", "’") if is_curly else word
    spans = [(offsets[start][0], offsets[end - 1][1], name) for start, end, name in spans_from_tags(row["tags"])]
    return {"text": text, "spans": spans}


def joined(sentences: Sequence[Annotated]) -> Annotated:
    """Make a document. An empty line follows a headline and a table's row, and a space any other sentence."""
    text, spans = "", []
    for at, sentence in enumerate(sentences):
        spans += [(start + len(text), end + len(text), name) for start, end, name in sentence["spans"]]
        is_prose = at and _ENDS_WITH_STOP.search(sentence["text"]) and not sentence["text"].isupper()
        text += sentence["text"] + (" " if is_prose else "\n\n")
    return {"text": text, "spans": spans}


def documents(arguments: argparse.Namespace) -> dict[str, Any]:
    """Score each model on CoNLL-2003 as sentences and as whole documents."""
    rows = hf_reprlearn.load_corpus(next(arguments.data.glob(f"conll2003/eng.{arguments.split}*"))).to_list()
    by_document = [list(own) for _, own in groupby(rows, lambda row: row["document_id"])]
    whole = [joined([detokenised(row, True) for row in own]) for own in by_document]
    ways = {
        "sentences": ([detokenised(row, True) for row in rows], "none"),
        "documents": (whole, None),
        "unsplit": (whole, "none"),
    }
    record = {}
    for name, model in (each.split("=") if "=" in each else (each, each) for each in arguments.models):
        tagger = hf_reprlearn.pipeline("token-classification", model=model)
        record[name] = {
            way: span_f1(tagger([each["text"] for each in texts], split_into=rule), texts)
            for way, (texts, rule) in ways.items()
        }
    return record


def _paragraphs(path: Path) -> list[list[str]]:
    """Read the sentences of a treebank by paragraph. One that marks none is a single paragraph."""
    found: list[list[str]] = [[]]
    for line in (
        (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode().split("\n")
    ):
        if line.startswith(("# newpar", "# newdoc")) and found[-1]:
            found.append([])
        elif line.startswith("# text = "):
            found[-1].append(line.removeprefix("# text = "))
    return found


def _places(sentences: Iterable[str]) -> set[tuple[int, int]]:
    """Place sentences among the characters that are not white space, as the CoNLL 2018 scorer does."""
    return set(pairwise(accumulate(filter(None, (len("".join(each.split())) for each in sentences)), initial=0)))


def sentences(arguments: argparse.Namespace) -> dict[str, Any]:
    """Score our sentence splitter and pysbd on two treebanks."""
    import pysbd

    record = {}
    for folder, language, space in (("ud_english_ewt", "en", " "), ("ud_chinese_gsdsimp", "zh", "")):
        paragraphs = _paragraphs(next(arguments.data.glob(f"{folder}/*-test.conllu*")))
        texts, gold = [space.join(own) for own in paragraphs], _places(each for own in paragraphs for each in own)
        text, peer = "\n\n".join(texts), pysbd.Segmenter(language=language)
        record[language] = {
            "ours": f1(_places(text[start:end] for start, end in sentence_offsets(text)), gold),
            "pysbd": f1(_places(each for text in texts for each in peer.segment(text)), gold),
            "sentences": len(gold),
        }
    return record


def weibo_texts(data: Path, split: str) -> list[Annotated]:
    rows = hf_reprlearn.load_corpus(next(data.glob(f"weibo_ner/weiboNER_2nd_conll.{split}*")), split_characters=True)
    texts = []
    for row in rows:
        edges = [0, *accumulate(map(len, row["tokens"]))]
        spans = [(edges[start], edges[end], name) for start, end, name in spans_from_tags(row["tags"])]
        texts.append({"text": "".join(row["tokens"]), "spans": spans})
    return texts


def weibo(arguments: argparse.Namespace) -> dict[str, Any]:
    """Train `weibo/ner` on the column files, and on the same messages as raw text with character spans."""
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for key, split in (("train_file", "train"), ("validation_file", "dev"), ("test_file", "test")):
            files[key] = Path(folder, f"{split}.jsonl")
            files[key].write_text("".join(f"{json.dumps(each)}\n" for each in weibo_texts(arguments.data, split)))

        def scores(name: str, data: dict[str, Any]) -> Iterator[float]:
            for seed in SEEDS:
                run = hf_reprlearn.train("weibo/ner", seed=seed, output_dir=f"{folder}/{name}-{seed}", **data)
                yield run.results["metrics"]["test"]["f1"]

        forms = {"columns": {"data_dir": arguments.data / "weibo_ner"}, "raw": files}
        return {name: list(scores(name, data)) for name, data in forms.items()}


def train_stock_tagger(texts: Sequence[Annotated], folder: str) -> None:
    """Fine-tune the first four layers of XLM-R on raw text, with nothing but transformers."""
    name, types = "FacebookAI/xlm-roberta-base", sorted({span[2] for text in texts for span in text["spans"]})
    labels = ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "BI")]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def encoded(text: Annotated) -> dict[str, Any]:
        encoding, tags = tokenizer(text["text"], return_offsets_mapping=True), []
        for (start, end), before in zip(
            encoding["offset_mapping"], [(0, 0), *encoding["offset_mapping"]], strict=False
        ):
            span = next((span for span in text["spans"] if start < span[1] and end > span[0]), None)
            tag = "O" if span is None else f"{'I' if before[1] > span[0] else 'B'}-{span[2]}"
            tags.append(labels.index(tag) if end else -100)
        return {"input_ids": encoding["input_ids"], "labels": tags}

    transformers.set_seed(0)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        name, num_hidden_layers=4, id2label=dict(enumerate(labels))
    )
    model.get_input_embeddings().requires_grad_(False)
    settings = {"learning_rate": 2e-4, "warmup_steps": 0.1, "train_sampling_strategy": "group_by_length"}
    transformers.Trainer(
        model,
        transformers.TrainingArguments(folder, save_strategy="no", dataloader_pin_memory=False, **settings),
        transformers.DataCollatorForTokenClassification(tokenizer),
        Dataset.from_list(list(map(encoded, texts))),
    ).train()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def stock(arguments: argparse.Namespace) -> dict[str, Any]:
    """Score a stock XLM-R tagger on Weibo's raw text, in the stock pipeline and in ours."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.stock_tagger or scratch
        if not Path(folder, "config.json").exists():
            train_stock_tagger(weibo_texts(arguments.data, "train"), folder)
        texts = weibo_texts(arguments.data, "test" if arguments.split == "testb" else "dev")
        pipelines = {
            "stock": transformers.pipeline("token-classification", folder, aggregation_strategy="simple"),
            "ours": hf_reprlearn.pipeline("token-classification", model=folder),
        }
        return {name: span_f1(tagger([each["text"] for each in texts]), texts) for name, tagger in pipelines.items()}


PARTS = {part.__name__: part for part in (documents, sentences, weibo, stock)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--models", nargs="+", default=["dslim/bert-base-NER"], help="each may be NAME=FOLDER")
    parser.add_argument("--stock_tagger", help="a folder in which the stock tagger is kept")
    parser.add_argument("--split", choices=["testa", "testb"], default="testb", help="testa tries without recording")
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(name, json.dumps(figures := PARTS[name](arguments), indent=1))
        if arguments.split == "testb":
            record = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
            RECORD.write_text(json.dumps(record | {name: figures}, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
