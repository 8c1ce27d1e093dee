"""Small data and models that need no download."""

import json
import os
import re

import pytest
import torch
from huggingface_hub import ModelCard
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import (
    AutoModel,
    BertConfig,
    BertTokenizer,
    DistilBertConfig,
    DistilBertTokenizer,
    RobertaConfig,
    RobertaTokenizer,
)

from hf_reprlearn import RecurrentConfig, RecurrentForTokenClassification, WordTokenizer
from hf_reprlearn.resources import RECIPES_DIR

SAMPLE = RECIPES_DIR / "samples" / "ner"
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
DEVICE = DEVICES[-1]  # which the library takes by default

# What is too slow for every run of the tests runs where there is a GPU, and when `make test-gpu` is rehearsed.
IS_GPU_RUN = DEVICE == "cuda" or os.environ.get("REPRLEARN_GPU_REHEARSAL") == "1"
for_gpus = pytest.mark.skipif(not IS_GPU_RUN, reason="is for `make test-gpu`")

LABELS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
ROWS = [
    {"tokens": text.split(), "tags": tags.split()}
    for text, tags in [
        ("Angela Merkel visited Lisbon .", "B-PER I-PER O B-LOC O"),
        ("Rain", "O"),
        ("The U.S. envoy met Zoë Okafor in New York today", "O B-LOC O O B-PER I-PER O B-LOC I-LOC O"),
        ("Paris thanked Ada", "B-LOC O B-PER"),
    ]
]
SENTENCES = [row["tokens"] for row in ROWS]

STOCK_ENCODERS = ("bert", "distilbert", "roberta")
POSITIONS = 64


def write_conll(path, rows=ROWS):
    lines = ["".join(f"{word} {tag}\n" for word, tag in zip(row["tokens"], row["tags"], strict=True)) for row in rows]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def stock_tokenizer(kind):
    """A tokenizer with so few merges that most words are several tokens."""
    if kind != "roberta":
        letters = sorted({letter for words in SENTENCES for word in words for letter in word} | set("xyzq,'"))
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "The", "met", "vis", "##ited", "##on", *letters]
        vocab = {token: index for index, token in enumerate(tokens + [f"##{letter}" for letter in letters])}
        tokenizer_class = BertTokenizer if kind == "bert" else DistilBertTokenizer
        return tokenizer_class(vocab=vocab, do_lower_case=False, model_max_length=POSITIONS)
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=290,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(map(" ".join, SENTENCES), trainer)
    model = json.loads(backend.to_str())["model"]
    return RobertaTokenizer(vocab=model["vocab"], merges=list(map(tuple, model["merges"])), model_max_length=POSITIONS)


def stock_config(kind, vocab_size, dropout=0.0):
    if kind == "distilbert":
        shape = {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 16}
        return DistilBertConfig(
            vocab_size=vocab_size,
            max_position_embeddings=POSITIONS,
            dropout=dropout,
            attention_dropout=dropout,
            **shape,
        )
    config_class, spare = (BertConfig, 0) if kind == "bert" else (RobertaConfig, 2)
    return config_class(
        vocab_size=vocab_size,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=POSITIONS + spare,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
    )


def save_stock(kind, folder, auto_class=AutoModel, **settings):
    """Save a random stock model with its tokenizer, as a download from the Hub would be."""
    torch.manual_seed(0)
    tokenizer = stock_tokenizer(kind)
    config = stock_config(kind, len(tokenizer))
    config.update(settings)
    auto_class.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def scramble(model):
    """Give every parameter a value that no initialiser would, so that zeros hide nothing and tags vary."""
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.5 * torch.randn(parameter.shape, generator=generator).to(parameter))
    return model.eval()


def recurrent_tagger(labels=LABELS, **settings):
    """A random BiLSTM-CRF and its tokenizer."""
    torch.manual_seed(0)
    tokenizer = WordTokenizer.train(SENTENCES)
    shape = {"embedding_size": 8, "char_num_filters": 4, "hidden_size": 8} | settings
    return scramble(
        RecurrentForTokenClassification(RecurrentConfig.for_tokenizer(tokenizer, labels, **shape))
    ), tokenizer


def run_card(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    capsys.readouterr()
    exec(re.search(r"```python\n(.*?)```", ModelCard.load("README.md").text, re.DOTALL)[1], {})
    return capsys.readouterr().out
