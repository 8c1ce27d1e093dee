"""flair's side of `tagger.py`: reads the data and then job names as JSON lines, and answers each with its seconds."""

import contextlib
import json
import logging
import sys
import tempfile
import time
from typing import Any

import flair
import torch
from flair.data import Corpus, Sentence, get_spans_from_bio
from flair.embeddings import OneHotEmbeddings
from flair.models import SequenceTagger
from flair.trainers import ModelTrainer


def build(request: dict[str, Any]) -> tuple[SequenceTagger, Corpus]:
    sentences = [Sentence(words) for words in request["tokens"]]
    for sentence, tags in zip(sentences, request["tags"], strict=True):
        for positions, _, label in get_spans_from_bio(tags):
            sentence[positions[0] : positions[-1] + 1].add_label("ner", label)
    corpus = Corpus(sentences, sample_missing_splits=False)
    tagger = SequenceTagger(
        OneHotEmbeddings.from_corpus(corpus, min_freq=1, embedding_length=request["embedding_size"]),
        corpus.make_label_dictionary("ner"),
        "ner",
        hidden_size=request["direction_size"],
        reproject_embeddings=False,
    )
    return tagger, corpus


def main() -> None:
    logging.getLogger("flair").setLevel(logging.ERROR)
    request, answers = json.loads(sys.stdin.readline()), sys.stdout
    flair.device = torch.device("cpu")
    torch.set_num_threads(request["threads"])
    with contextlib.redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as folder:
        tagger, corpus = build(request)
        parameters = sum(parameter.numel() for parameter in tagger.parameters())
        print(json.dumps({"version": flair.__version__, "parameters": parameters}), file=answers, flush=True)
        for job in map(json.loads, sys.stdin):
            start = time.perf_counter()
            if job == "training":
                ModelTrainer(tagger, corpus).train(
                    folder,
                    max_epochs=1,
                    mini_batch_size=request["batch_size"],
                    embeddings_storage_mode="none",
                    save_final_model=False,
                )
            else:
                sentences = [Sentence(words) for words in request["tokens"]]
                tagger.eval().predict(sentences, mini_batch_size=request["tagging_batch"])
            print(time.perf_counter() - start, file=answers, flush=True)


if __name__ == "__main__":
    main()
