"""Representation learning for NLP as Hugging Face models. Importing this registers them with the Auto classes."""

import importlib
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from hf_reprlearn import metrics, nn
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.auto import AutoModelForCoreference, AutoModelForMultiTask, AutoModelForSemanticRoles
from hf_reprlearn.modeling.registry import register_tokenizer
from hf_reprlearn.models.bert import (
    PackedBertConfig,
    PackedBertForCoreference,
    PackedBertForMaskedLM,
    PackedBertForMultipleChoice,
    PackedBertForMultiTask,
    PackedBertForQuestionAnswering,
    PackedBertForSemanticRoles,
    PackedBertForSequenceClassification,
    PackedBertForTokenClassification,
    PackedBertModel,
)
from hf_reprlearn.models.bidaf import BidafConfig, BidafForQuestionAnswering, BidafModel
from hf_reprlearn.models.bow import BowConfig, BowForMultipleChoice, BowForSequenceClassification, BowModel
from hf_reprlearn.models.cbow import CbowConfig, CbowModel
from hf_reprlearn.models.composite import (
    CompositeConfig,
    CompositeForAutoencoding,
    CompositeForCoreference,
    CompositeForMultipleChoice,
    CompositeForMultiTask,
    CompositeForQuestionAnswering,
    CompositeForSemanticRoles,
    CompositeForSequenceClassification,
    CompositeForTokenClassification,
    CompositeModel,
)
from hf_reprlearn.models.dan import DanConfig, DanForMultipleChoice, DanForSequenceClassification, DanModel
from hf_reprlearn.models.elmo import (
    ElmoConfig,
    ElmoForCoreference,
    ElmoForMultipleChoice,
    ElmoForMultiTask,
    ElmoForPreTraining,
    ElmoForQuestionAnswering,
    ElmoForSemanticRoles,
    ElmoForSequenceClassification,
    ElmoForTokenClassification,
    ElmoModel,
)
from hf_reprlearn.models.fasttext import FastTextConfig, FastTextModel
from hf_reprlearn.models.feature_crf import FeatureCrfConfig, FeatureCrfForTokenClassification, FeatureCrfModel
from hf_reprlearn.models.glove import GloveConfig, GloveModel
from hf_reprlearn.models.gpt import (
    PackedGptConfig,
    PackedGptForCausalLM,
    PackedGptForCoreference,
    PackedGptForMultipleChoice,
    PackedGptForMultiTask,
    PackedGptForQuestionAnswering,
    PackedGptForSemanticRoles,
    PackedGptForSequenceClassification,
    PackedGptForTokenClassification,
    PackedGptModel,
)
from hf_reprlearn.models.mlp import MlpConfig, MlpForAutoencoding, MlpForClassification, MlpModel
from hf_reprlearn.models.recurrent import (
    RecurrentConfig,
    RecurrentForCausalLM,
    RecurrentForCoreference,
    RecurrentForMultipleChoice,
    RecurrentForMultiTask,
    RecurrentForQuestionAnswering,
    RecurrentForSemanticRoles,
    RecurrentForSequenceClassification,
    RecurrentForSkipThought,
    RecurrentForTokenClassification,
    RecurrentModel,
)
from hf_reprlearn.models.seq2seq import (
    Seq2SeqConfig,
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
from hf_reprlearn.models.skipgram import SkipGramConfig, SkipGramModel
from hf_reprlearn.models.static import StaticVectorsConfig, StaticVectorsModel
from hf_reprlearn.models.transformer import (
    TransformerConfig,
    TransformerForAutoencoding,
    TransformerForCoreference,
    TransformerForMultipleChoice,
    TransformerForMultiTask,
    TransformerForQuestionAnswering,
    TransformerForSemanticRoles,
    TransformerForSequenceClassification,
    TransformerForTokenClassification,
    TransformerForTranslation,
    TransformerModel,
)
from hf_reprlearn.tokenization import WordTokenizer, train_subword_tokenizer

if TYPE_CHECKING:
    from hf_reprlearn.analysis.comparison import compare
    from hf_reprlearn.analysis.plots import plot
    from hf_reprlearn.analysis.probing import probe
    from hf_reprlearn.data.samplers import LengthBucketSampler
    from hf_reprlearn.data.token_batches import TokenBatchSampler
    from hf_reprlearn.exporting.folder import export
    from hf_reprlearn.hub.publish import push
    from hf_reprlearn.metrics.trainer import TaggingMetrics
    from hf_reprlearn.metrics.translation import TranslationMetrics
    from hf_reprlearn.tasks.autoencoding.collator import DenoisingCollator
    from hf_reprlearn.tasks.autoencoding.kl_annealing import KlAnnealing
    from hf_reprlearn.tasks.autoencoding.sampling import sample
    from hf_reprlearn.tasks.classification.submission import write_glue_submission
    from hf_reprlearn.tasks.display import highlight
    from hf_reprlearn.tasks.language_modeling.masked import MaskingCollator
    from hf_reprlearn.tasks.multi_task.collator import MultiTaskCollator
    from hf_reprlearn.tasks.numeric.collator import NumericCollator
    from hf_reprlearn.tasks.question_answering.task import window_questions
    from hf_reprlearn.tasks.question_answering.windows import WindowCollator
    from hf_reprlearn.tasks.semantic_roles.collator import CoreferenceCollator, RolesCollator
    from hf_reprlearn.tasks.tagging.collator import ClassificationCollator, TaggingCollator
    from hf_reprlearn.tasks.tagging.predictor import Tagger
    from hf_reprlearn.tasks.tagging.windows import window_corpus
    from hf_reprlearn.tasks.translation.collator import TranslationCollator
    from hf_reprlearn.tasks.translation.reranking import rerank, score_translations
    from hf_reprlearn.tasks.word_vectors.sources import load_vectors
    from hf_reprlearn.tasks.word_vectors.space import WordVectors
    from hf_reprlearn.tasks.word_vectors.token_rows import VectorsCollator
    from hf_reprlearn.text.schemes import label_set
    from hf_reprlearn.training.loop.parameters import parameter_groups
    from hf_reprlearn.training.loop.schedules import GradualUnfreezing, slanted_triangular
    from hf_reprlearn.training.recipe.catalogue import recipes
    from hf_reprlearn.training.run import build_trainer, distill, train
    from hf_reprlearn.training.sweep import sweep
    from hf_reprlearn.workflows.conversion import convert
    from hf_reprlearn.workflows.corpora import load_corpus
    from hf_reprlearn.workflows.embedding import embed, most_similar
    from hf_reprlearn.workflows.evaluation import evaluate
    from hf_reprlearn.workflows.preannotation import write_predictions
    from hf_reprlearn.workflows.prediction import pipeline, predict

__version__ = version("hf_reprlearn")

register_tokenizer(WordTokenizer)

# Imported on first use, because `Trainer`, `datasets` and the pipelines each take seconds to import.
_LAZY = {
    "ClassificationCollator": "tasks.tagging.collator",
    "CoreferenceCollator": "tasks.semantic_roles.collator",
    "DenoisingCollator": "tasks.autoencoding.collator",
    "GradualUnfreezing": "training.loop.schedules",
    "KlAnnealing": "tasks.autoencoding.kl_annealing",
    "LengthBucketSampler": "data.samplers",
    "MaskingCollator": "tasks.language_modeling.masked",
    "MultiTaskCollator": "tasks.multi_task.collator",
    "NumericCollator": "tasks.numeric.collator",
    "RolesCollator": "tasks.semantic_roles.collator",
    "Tagger": "tasks.tagging.predictor",
    "TaggingCollator": "tasks.tagging.collator",
    "TaggingMetrics": "metrics.trainer",
    "TokenBatchSampler": "data.token_batches",
    "TranslationCollator": "tasks.translation.collator",
    "TranslationMetrics": "metrics.translation",
    "VectorsCollator": "tasks.word_vectors.token_rows",
    "WindowCollator": "tasks.question_answering.windows",
    "WordVectors": "tasks.word_vectors.space",
    "build_trainer": "training.run",
    "compare": "analysis.comparison",
    "convert": "workflows.conversion",
    "distill": "training.run",
    "embed": "workflows.embedding",
    "evaluate": "workflows.evaluation",
    "export": "exporting.folder",
    "highlight": "tasks.display",
    "label_set": "text.schemes",
    "load_corpus": "workflows.corpora",
    "load_vectors": "tasks.word_vectors.sources",
    "most_similar": "workflows.embedding",
    "parameter_groups": "training.loop.parameters",
    "pipeline": "workflows.prediction",
    "plot": "analysis.plots",
    "predict": "workflows.prediction",
    "probe": "analysis.probing",
    "push": "hub.publish",
    "recipes": "training.recipe.catalogue",
    "rerank": "tasks.translation.reranking",
    "sample": "tasks.autoencoding.sampling",
    "score_translations": "tasks.translation.reranking",
    "slanted_triangular": "training.loop.schedules",
    "sweep": "training.sweep",
    "train": "training.run",
    "window_corpus": "tasks.tagging.windows",
    "window_questions": "tasks.question_answering.task",
    "write_glue_submission": "tasks.classification.submission",
    "write_predictions": "workflows.preannotation",
}

__all__ = [
    "AutoModelForCoreference",
    "AutoModelForMultiTask",
    "AutoModelForSemanticRoles",
    "BidafConfig",
    "BidafForQuestionAnswering",
    "BidafModel",
    "BowConfig",
    "BowForMultipleChoice",
    "BowForSequenceClassification",
    "BowModel",
    "CbowConfig",
    "CbowModel",
    "ClassificationCollator",
    "CompositeConfig",
    "CompositeForAutoencoding",
    "CompositeForCoreference",
    "CompositeForMultiTask",
    "CompositeForMultipleChoice",
    "CompositeForQuestionAnswering",
    "CompositeForSemanticRoles",
    "CompositeForSequenceClassification",
    "CompositeForTokenClassification",
    "CompositeModel",
    "CoreferenceCollator",
    "DanConfig",
    "DanForMultipleChoice",
    "DanForSequenceClassification",
    "DanModel",
    "DenoisingCollator",
    "ElmoConfig",
    "ElmoForCoreference",
    "ElmoForMultiTask",
    "ElmoForMultipleChoice",
    "ElmoForPreTraining",
    "ElmoForQuestionAnswering",
    "ElmoForSemanticRoles",
    "ElmoForSequenceClassification",
    "ElmoForTokenClassification",
    "ElmoModel",
    "FastTextConfig",
    "FastTextModel",
    "FeatureCrfConfig",
    "FeatureCrfForTokenClassification",
    "FeatureCrfModel",
    "GloveConfig",
    "GloveModel",
    "GradualUnfreezing",
    "KlAnnealing",
    "LengthBucketSampler",
    "MaskingCollator",
    "MlpConfig",
    "MlpForAutoencoding",
    "MlpForClassification",
    "MlpModel",
    "MultiTaskCollator",
    "NumericCollator",
    "PackedBertConfig",
    "PackedBertForCoreference",
    "PackedBertForMaskedLM",
    "PackedBertForMultiTask",
    "PackedBertForMultipleChoice",
    "PackedBertForQuestionAnswering",
    "PackedBertForSemanticRoles",
    "PackedBertForSequenceClassification",
    "PackedBertForTokenClassification",
    "PackedBertModel",
    "PackedGptConfig",
    "PackedGptForCausalLM",
    "PackedGptForCoreference",
    "PackedGptForMultiTask",
    "PackedGptForMultipleChoice",
    "PackedGptForQuestionAnswering",
    "PackedGptForSemanticRoles",
    "PackedGptForSequenceClassification",
    "PackedGptForTokenClassification",
    "PackedGptModel",
    "RecurrentConfig",
    "RecurrentForCausalLM",
    "RecurrentForCoreference",
    "RecurrentForMultiTask",
    "RecurrentForMultipleChoice",
    "RecurrentForQuestionAnswering",
    "RecurrentForSemanticRoles",
    "RecurrentForSequenceClassification",
    "RecurrentForSkipThought",
    "RecurrentForTokenClassification",
    "RecurrentModel",
    "RolesCollator",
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
    "SkipGramConfig",
    "SkipGramModel",
    "StaticVectorsConfig",
    "StaticVectorsModel",
    "Tagger",
    "TaggingCollator",
    "TaggingMetrics",
    "TokenBatchSampler",
    "TransformerConfig",
    "TransformerForAutoencoding",
    "TransformerForCoreference",
    "TransformerForMultiTask",
    "TransformerForMultipleChoice",
    "TransformerForQuestionAnswering",
    "TransformerForSemanticRoles",
    "TransformerForSequenceClassification",
    "TransformerForTokenClassification",
    "TransformerForTranslation",
    "TransformerModel",
    "TranslationCollator",
    "TranslationMetrics",
    "UserError",
    "VectorsCollator",
    "WindowCollator",
    "WordTokenizer",
    "WordVectors",
    "build_trainer",
    "compare",
    "convert",
    "distill",
    "embed",
    "evaluate",
    "export",
    "highlight",
    "label_set",
    "load_corpus",
    "load_vectors",
    "metrics",
    "most_similar",
    "nn",
    "parameter_groups",
    "pipeline",
    "plot",
    "predict",
    "probe",
    "push",
    "recipes",
    "rerank",
    "sample",
    "score_translations",
    "slanted_triangular",
    "sweep",
    "train",
    "train_subword_tokenizer",
    "window_corpus",
    "window_questions",
    "write_glue_submission",
    "write_predictions",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
