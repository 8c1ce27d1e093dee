"""Choosing what runs a translator: torch, or for an export CTranslate2."""

from functools import partial

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.runtime.translation.exported import ExportedTranslator
from hf_reprlearn.runtime.translation.language_pair import Direction
from hf_reprlearn.runtime.translation.sentences import SentenceTranslator
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.translation.predictor import Translator


def translator_for(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, direction: Direction
) -> SentenceTranslator:
    """Return the translator of sentences for a model, or for the export that stands in for one."""
    if not isinstance(model, ExportedModel):
        return Translator(model, tokenizer, direction)
    tidy_text = partial(tokenizer.decode, skip_special_tokens=True, clean_up_tokenization_spaces=True)
    return ExportedTranslator(model.exported, direction, tidy_text)
