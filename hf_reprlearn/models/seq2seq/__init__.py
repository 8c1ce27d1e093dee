"""Recurrent encoder-decoders, with and without attention."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.seq2seq.configuration_seq2seq import Seq2SeqConfig
from hf_reprlearn.models.seq2seq.modeling_seq2seq import (
    Seq2SeqForAutoencoding,
    Seq2SeqForCoreference,
    Seq2SeqForMultipleChoice,
    Seq2SeqForMultiTask,
    Seq2SeqForQuestionAnswering,
    Seq2SeqForSemanticRoles,
    Seq2SeqForSequenceClassification,
    Seq2SeqForTokenClassification,
    Seq2SeqForTranslation,
    Seq2SeqModel,
)

register(
    Seq2SeqModel,
    Seq2SeqForAutoencoding,
    Seq2SeqForMultipleChoice,
    Seq2SeqForQuestionAnswering,
    Seq2SeqForSequenceClassification,
    Seq2SeqForTokenClassification,
    Seq2SeqForMultiTask,
    Seq2SeqForSemanticRoles,
    Seq2SeqForCoreference,
    Seq2SeqForTranslation,
)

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
