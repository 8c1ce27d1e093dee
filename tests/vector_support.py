"""Small corpora and models of word vectors."""

import random

import numpy as np
import torch

from hf_reprlearn import CbowModel, FastTextModel, SkipGramModel, WordTokenizer, WordVectors
from hf_reprlearn.text.ngrams import NgramRule
from tests.support import scramble

WORD2VEC = [CbowModel, SkipGramModel, FastTextModel]
RULE = NgramRule(2, 3, 1000)
TOPICS = [
    ["cat", "dog", "horse", "sheep", "goat", "mouse"],
    ["iron", "zinc", "gold", "lead", "tin", "nickel"],
    ["oslo", "lima", "rome", "bern", "kyiv", "zürich"],
]
WORDS = [word for topic in TOPICS for word in topic]


def topic_lines(count):
    """Lines whose words all come from one topic."""
    generator = random.Random(0)
    return [" ".join(generator.choices(generator.choice(TOPICS), k=generator.randint(2, 9))) for _ in range(count)]


def topic_gap(model, tokenizer):
    """How much nearer the least similar words of one topic are than the most similar words of two."""
    vectors = WordVectors(model, tokenizer)
    cosines = np.array([[vectors.similarity(first, second) for first in WORDS] for second in WORDS])
    same = np.kron(np.eye(len(TOPICS)), np.ones((6, 6))) > 0
    return cosines[same].min() - cosines[~same].max()


def small_model(model_class, words=WORDS, **settings):
    torch.manual_seed(0)
    tokenizer = WordTokenizer.train([words], characters=False, ngrams=RULE if model_class is FastTextModel else None)
    counts = torch.arange(len(tokenizer)) ** 2
    return scramble(model_class.for_tokenizer(tokenizer, counts, **{"embedding_size": 6} | settings)), tokenizer


def random_draws(model, seed, shape=(3, 20)):
    """Return a batch with its draws, and its sentences: lists of each kept (id, window, negatives, place)."""
    generator, config = torch.Generator().manual_seed(seed), model.config
    ids = torch.randint(1, config.vocab_size, shape, generator=generator)
    sizes = torch.randint(0, config.window + 1, shape, generator=generator)
    negatives = torch.randint(3, config.vocab_size, (*shape, config.num_negatives), generator=generator)
    sentences = []
    for row in range(shape[0]):
        sentences.append([])
        for column, (index, size) in enumerate(zip(ids[row].tolist(), sizes[row].tolist(), strict=True)):
            if index == config.sep_token_id:
                sentences.append([])
            elif index != config.unk_token_id and size:
                sentences[-1].append((index, size, negatives[row, column].tolist(), (row, column)))
    return {"input_ids": ids, "labels": ids, "window_sizes": sizes, "negative_ids": negatives}, sentences
