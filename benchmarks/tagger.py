"""Our BiLSTM-CRF beside flair's of the same shape.

Training is an epoch under each library's own trainer and default optimizer, with no evaluation. The models so trained
then find the entities in the same sentences, as raw text, with each library's default batches.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from datasets import Dataset
from torch import nn

import hf_reprlearn
from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, timed

SHAPE = {"embedding_size": 100, "direction_size": 256, "batch_size": 32}
SENTENCES = 5000


def flops_of_a_word(model: nn.Module) -> int:
    layers = [layer for layer in model.modules() if isinstance(layer, nn.LSTM | nn.Linear)]
    return 2 * sum(weight.numel() for layer in layers for weight in layer.parameters() if weight.ndim == 2)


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


def tagging(texts: list[str], folder: Path) -> Turn:
    tagger, words = hf_reprlearn.pipeline(model=folder), sum(len(text.split()) for text in texts)
    tagger(texts[:8])
    return lambda: Done(words, timed(partial(tagger, texts)), flops=words * flops_of_a_word(tagger.model))


def comparisons(setting: Setting) -> Iterator[Comparison]:
    corpus = hf_reprlearn.load_corpus(setting.file("conll2003/eng.train*"), tag_scheme="bioes")
    rows = corpus.select_columns(["tokens", "tags"]).to_list()[: setting.size(SENTENCES)]
    texts, ours, theirs = [" ".join(row["tokens"]) for row in rows], setting.folder / "ours", setting.folder / "flair"
    sides = {
        OURS: Side(partial(training, rows, ours)),
        "flair": Side(partial(peers.flair_training, rows, SHAPE, theirs), setting.peer_python),
    }
    yield Comparison("BiLSTM-CRF, training", "words", sides, check=lambda count, _: f"{count:,} parameters")
    sides = {
        OURS: Side(partial(tagging, texts, ours)),
        "flair": Side(partial(peers.flair_tagging, texts, theirs), setting.peer_python),
    }
    yield Comparison("BiLSTM-CRF, raw text", "words", sides)
