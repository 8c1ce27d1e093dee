"""Our BiLSTM-CRF beside flair's of the same shape.

Training is an epoch under each library's own trainer and default optimizer, with no evaluation. The models so trained
then find the entities in the test sentences, as raw text that is read once, with each library's default batches.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from datasets import Dataset
from torch import nn

import hf_reprlearn
from benchmarks import peers
from benchmarks.cpu_backend import answer_in
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed

SHAPE = {"embedding_size": 100, "direction_size": 256, "batch_size": 32}
SENTENCES, ROUNDS = 5000, 7


def flops_of_a_word(model: nn.Module) -> int:
    layers = [layer for layer in model.modules() if isinstance(layer, nn.LSTM | nn.Linear)]
    return 2 * sum(weight.numel() for layer in layers for weight in layer.parameters() if weight.ndim == 2)


def flops_of_predicting(model: Any, texts: list[str]) -> int:
    """Count only what the CPU backend computes: it multiplies the first layer's inputs once for each word type."""
    words = [word for text in texts for word in text.split()]
    of_inputs = 2 * sum(direction.weight_ih_l0.numel() for direction in model.encoder.recurrent.layers[0])
    return len(words) * (flops_of_a_word(model) - of_inputs) + len(set(words)) * of_inputs


def training(rows: list[dict[str, list[str]]], folder: Path) -> Turn:
    corpus, words = Dataset.from_list(rows), sum(len(row["tokens"]) for row in rows)
    build = partial(
        hf_reprlearn.build_trainer,
        "conll2003/bilstm-crf",
        eval_dataset=corpus.take(1),
        tag_scheme="bioes",
        lowercase=False,
        normalize_digits=False,
        embedding_size=SHAPE["embedding_size"],
        char_num_filters=0,
        hidden_size=2 * SHAPE["direction_size"],
        per_device_train_batch_size=SHAPE["batch_size"],
        num_train_epochs=1,
        eval_strategy="no",
        save_strategy="no",
        logging_strategy="no",
        output_dir=folder,
    )
    build(train_dataset=corpus, max_steps=1).train()
    trainer = build(train_dataset=corpus)

    def turn() -> Done:
        seconds = timed(trainer.train)
        trainer.save_model(folder)
        return Done(words, seconds, trainer.model.num_parameters(), 3 * words * flops_of_a_word(trainer.model))

    return turn


def predicting(texts: list[str], folder: Path) -> Turn:
    """Each turn loads the model anew, so that it has cached the words of no earlier turn. Loading is not timed."""
    words = sum(len(text.split()) for text in texts)

    def turn() -> Done:
        pipeline = hf_reprlearn.pipeline(model=folder)
        pipeline(peers.WARM_UP)
        start = time.perf_counter()
        results = pipeline(texts)
        seconds = time.perf_counter() - start
        return Done(words, seconds, list(map(answer_in, results)), flops_of_predicting(pipeline.model, texts))

    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    corpus = hf_reprlearn.load_corpus(setting.file("conll2003/eng.train*"), tag_scheme="bioes")
    rows = corpus.select_columns(["tokens", "tags"]).to_list()[: setting.size(SENTENCES)]
    test = hf_reprlearn.load_corpus(setting.file("conll2003/eng.testb*"))["tokens"]
    texts = [" ".join(words) for words in test][: setting.size(len(test))]
    ours, theirs = setting.folder / "ours", setting.folder / "flair"
    sides = {
        OURS: Side(partial(training, rows, ours)),
        "flair": Side(partial(peers.flair_training, rows, SHAPE, theirs), setting.peer_python),
    }
    yield Comparison("BiLSTM-CRF, training", "words", sides, ROUNDS, lambda count, _: f"{count:,} parameters")
    sides = {
        OURS: Side(partial(predicting, texts, ours)),
        "flair": Side(partial(peers.flair_tagging, texts, theirs), setting.peer_python),
    }
    yield Comparison("BiLSTM-CRF, raw text", "words", sides, ROUNDS)
