"""A toy language pair, and tiny translators."""

import random

import torch
from datasets import Dataset
from transformers import AutoModelForSeq2SeqLM, T5Config

import hf_reprlearn
from hf_reprlearn import Seq2SeqConfig, TransformerConfig
from tests.support import scramble

WORDS = {"cat": "Katze", "dog": "Hund", "sees": "sieht", "red": "rot", "big": "groß", "house": "Haus", "and": "und"}
TINY = {"max_vocab_size": 320, "hidden_size": 16, "num_hidden_layers": 1, "num_beams": 2}
_TRANSFORMER = {"num_attention_heads": 2, "intermediate_size": 16, "num_decoder_layers": 2, "num_hidden_layers": 2}
SHAPES = {
    "post-norm": (TransformerConfig, _TRANSFORMER),
    "pre-norm": (TransformerConfig, _TRANSFORMER | {"norm_first": True, "positions": "learned"}),
    "sutskever": (Seq2SeqConfig, {"attention_score": "none", "reverse_source": True, "num_hidden_layers": 2}),
    "bahdanau": (Seq2SeqConfig, {"attention_score": "additive", "cell": "gru"}),
    "bahdanau-unfed": (Seq2SeqConfig, {"attention_score": "additive", "input_feeding": False}),
    "dot": (Seq2SeqConfig, {"attention_score": "dot", "num_hidden_layers": 2}),
    "general-unfed": (Seq2SeqConfig, {"attention_score": "general", "input_feeding": False}),
    "concat": (Seq2SeqConfig, {"attention_score": "concat", "cell": "rnn"}),
}


def pair_rows(count, seed=0):
    """Each word has one translation, and the target has them in reverse."""
    rng = random.Random(seed)
    sentences = [rng.sample(list(WORDS), rng.randint(2, 5)) for _ in range(count)]
    return [{"source": " ".join(words), "target": " ".join(WORDS[word] for word in words[::-1])} for words in sentences]


def learn(recipe, folder, count=400, **overrides):
    splits = {"train_dataset": pair_rows(count), "eval_dataset": pair_rows(12, 1), "test_dataset": pair_rows(20, 2)}
    data = {key: Dataset.from_list(rows) for key, rows in splits.items()}
    return hf_reprlearn.train(
        recipe, output_dir=folder, **data | {"source_lang": "en", "target_lang": "de"} | overrides
    )


def random_translator(name, vocab_size=12, **settings):
    """Ids 0, 1 and 2 pad, start and end."""
    config_class, shape = SHAPES[name]
    ids = {"vocab_size": vocab_size, "pad_token_id": 0, "decoder_start_token_id": 1, "eos_token_id": 2}
    sizes = {"hidden_size": 8, "dropout": 0} | ({"embedding_size": 6} if config_class is Seq2SeqConfig else {})
    torch.manual_seed(0)
    return scramble(AutoModelForSeq2SeqLM.from_config(config_class(**ids | sizes | shape | settings)))


def save_t5(folder):
    """A tiny random T5 that lists its tasks, as the real one does."""
    tokenizer = hf_reprlearn.train_subword_tokenizer([*WORDS, *WORDS.values()], 300, 1)
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {name}: ", "num_beams": 4}
        for code, name in (("de", "German"), ("fr", "French"))
    }
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
    ids = {"vocab_size": len(tokenizer), "decoder_start_token_id": 0, "eos_token_id": 2}
    torch.manual_seed(0)
    AutoModelForSeq2SeqLM.from_config(T5Config(task_specific_params=tasks, **shape, **ids)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
