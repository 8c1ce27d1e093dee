"""Documents with fields, and a tiny GPT-2 that can learn them."""

import json

import numpy as np
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

FIELDS = ["topic", "headline", "body"]
WORDS = {"sport": ["goal", "match", "team", "coach"], "money": ["bank", "price", "share", "profit"]}


def news(count, seed=0):
    """Each word of a headline and of a body belongs to the topic."""
    draws, rows = np.random.default_rng(seed), []
    for topic in draws.choice(list(WORDS), count).tolist():
        headline, body = (" ".join(draws.choice(WORDS[topic], size)) for size in (2, draws.integers(5, 9)))
        rows.append({"topic": topic, "headline": headline, "body": body})
    return rows


def gpt2_tokenizer():
    """One that has every byte, and a token for each word of `news`."""
    learner = ByteLevelBPETokenizer()
    words = [*FIELDS, *(f" {word}" for topic, own in WORDS.items() for word in (topic, *own))]
    learner.train_from_iterator(words, min_frequency=1, special_tokens=["<|endoftext|>"], show_progress=False)
    model = json.loads(learner.to_str())["model"]
    return GPT2Tokenizer(vocab=model["vocab"], merges=list(map(tuple, model["merges"])))


def save_gpt2(folder, width=32):
    torch.manual_seed(0)
    tokenizer, dropouts = gpt2_tokenizer(), dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    shape = {"n_embd": width, "n_layer": 1, "n_head": 2, "n_positions": 128}
    config = GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape, **dropouts)
    GPT2LMHeadModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
