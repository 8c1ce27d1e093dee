"""Tokenizers, built on `tokenizers`."""

from hf_reprlearn.tokenization.subwords import train_subword_tokenizer
from hf_reprlearn.tokenization.word_tokenizer import WordTokenizer

__all__ = ["WordTokenizer", "train_subword_tokenizer"]
