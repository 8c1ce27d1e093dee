"""Recurrent encoder-decoders, with and without attention."""

# ruff: noqa: F403, F405
from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.seq2seq.configuration_seq2seq import Seq2SeqConfig
from hf_reprlearn.models.seq2seq.modeling_seq2seq import *

__all__ = [
    "Seq2SeqConfig",
    "Seq2SeqForAutoencoding",
    "Seq2SeqForCoreference",
    "Seq2SeqForMultiTask",
    "Seq2SeqForMultipleChoice",
    "Seq2SeqForQuestionAnswering",
    "Seq2SeqForSemanticRoles",
    "Seq2SeqForSequenceClassification",
    "Seq2SeqForTokenClassification",
    "Seq2SeqForTranslation",
    "Seq2SeqModel",
]

register_package(__name__)
