"""The `Parser` of a loaded model."""

from typing import Any

from hf_reprlearn.runtime.parsing.parser import SETTINGS_FIELD, Parser
from hf_reprlearn.tasks.word_features import features_of
from hf_reprlearn.tokenization import WordTokenizer


def parser_of(model: Any, tokenizer: WordTokenizer) -> Parser:
    """The encoder runs on the model's device, and arcs are scored and decoded on the CPU."""
    return Parser(features_of(model, tokenizer, SETTINGS_FIELD))
