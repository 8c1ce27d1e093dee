"""Tokenizers, built on `tokenizers`."""

from hf_reprlearn.tokenization.word_tokenizer import WordTokenizer

__all__ = ["WordTokenizer"]
