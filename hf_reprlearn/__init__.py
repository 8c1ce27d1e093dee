"""Representation learning for NLP as Hugging Face models. Importing this registers them with the Auto classes.

Each public name is listed once: a model class in its folder's `__all__`, and any other here.
"""

import ast
import importlib
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_reprlearn.tasks.imports import imported, paused_collection

with paused_collection():
    from hf_reprlearn import metrics as metrics
    from hf_reprlearn import nn as nn
    from hf_reprlearn.errors import UserError as UserError
    from hf_reprlearn.modeling.auto import AutoModelForCoreference as AutoModelForCoreference
    from hf_reprlearn.modeling.auto import AutoModelForMultiTask as AutoModelForMultiTask
    from hf_reprlearn.modeling.auto import AutoModelForSemanticRoles as AutoModelForSemanticRoles
    from hf_reprlearn.modeling.registry import register_tokenizer
    from hf_reprlearn.models.bert import *
    from hf_reprlearn.models.bidaf import *
    from hf_reprlearn.models.bow import *
    from hf_reprlearn.models.cbow import *
    from hf_reprlearn.models.cnn import *
    from hf_reprlearn.models.composite import *
    from hf_reprlearn.models.dan import *
    from hf_reprlearn.models.elmo import *
    from hf_reprlearn.models.fasttext import *
    from hf_reprlearn.models.feature_crf import *
    from hf_reprlearn.models.glove import *
    from hf_reprlearn.models.gpt import *
    from hf_reprlearn.models.mlp import *
    from hf_reprlearn.models.recurrent import *
    from hf_reprlearn.models.recursive import *
    from hf_reprlearn.models.seq2seq import *
    from hf_reprlearn.models.skipgram import *
    from hf_reprlearn.models.static import *
    from hf_reprlearn.models.transformer import *
    from hf_reprlearn.tasks.extraction.models import *
    from hf_reprlearn.tasks.parsing.models import *
    from hf_reprlearn.tokenization import WordTokenizer as WordTokenizer
    from hf_reprlearn.tokenization import train_subword_tokenizer as train_subword_tokenizer

# These are imported on first use, by `__getattr__`, because `Trainer`, `datasets` and the pipelines each take seconds.
if TYPE_CHECKING:
    from hf_reprlearn.analysis.comparison import compare as compare
    from hf_reprlearn.analysis.plots import plot as plot
    from hf_reprlearn.analysis.probing import probe as probe
    from hf_reprlearn.data.samplers import LengthBucketSampler as LengthBucketSampler
    from hf_reprlearn.data.token_batches import TokenBatchSampler as TokenBatchSampler
    from hf_reprlearn.exporting.folder import export as export
    from hf_reprlearn.formats.vectors.files import read_vectors as read_vectors
    from hf_reprlearn.formats.vectors.files import write_vectors as write_vectors
    from hf_reprlearn.formats.vectors.word_tests import read_word_test as read_word_test
    from hf_reprlearn.hub.publish import push as push
    from hf_reprlearn.metrics.trainer import TaggingMetrics as TaggingMetrics
    from hf_reprlearn.metrics.translation import TranslationMetrics as TranslationMetrics
    from hf_reprlearn.tasks.autoencoding.collator import DenoisingCollator as DenoisingCollator
    from hf_reprlearn.tasks.autoencoding.kl_annealing import KlAnnealing as KlAnnealing
    from hf_reprlearn.tasks.autoencoding.sampling import sample as sample
    from hf_reprlearn.tasks.classification.collator import ClassificationCollator as ClassificationCollator
    from hf_reprlearn.tasks.classification.submission import write_glue_submission as write_glue_submission
    from hf_reprlearn.tasks.classification.trees.collator import TreeCollator as TreeCollator
    from hf_reprlearn.tasks.coreference.collator import CoreferenceCollator as CoreferenceCollator
    from hf_reprlearn.tasks.display import highlight as highlight
    from hf_reprlearn.tasks.extraction.collator import ExtractionCollator as ExtractionCollator
    from hf_reprlearn.tasks.field_generation.imitation import imitate as imitate
    from hf_reprlearn.tasks.images.collator import ImageCollator as ImageCollator
    from hf_reprlearn.tasks.language_modeling.masked import MaskingCollator as MaskingCollator
    from hf_reprlearn.tasks.multi_task.collator import MultiTaskCollator as MultiTaskCollator
    from hf_reprlearn.tasks.numeric.collator import NumericCollator as NumericCollator
    from hf_reprlearn.tasks.parsing.collator import ParsingCollator as ParsingCollator
    from hf_reprlearn.tasks.pipeline_loading import pipeline as pipeline
    from hf_reprlearn.tasks.question_answering.task import window_questions as window_questions
    from hf_reprlearn.tasks.question_answering.windows import WindowCollator as WindowCollator
    from hf_reprlearn.tasks.semantic_roles.collator import RolesCollator as RolesCollator
    from hf_reprlearn.tasks.tagging.collator import TaggingCollator as TaggingCollator
    from hf_reprlearn.tasks.tagging.predictor import Tagger as Tagger
    from hf_reprlearn.tasks.tagging.windows import window_corpus as window_corpus
    from hf_reprlearn.tasks.translation.collator import TranslationCollator as TranslationCollator
    from hf_reprlearn.tasks.translation.reranking import rerank as rerank
    from hf_reprlearn.tasks.translation.reranking import score_translations as score_translations
    from hf_reprlearn.tasks.word_vectors.sources import load_vectors as load_vectors
    from hf_reprlearn.tasks.word_vectors.space import WordVectors as WordVectors
    from hf_reprlearn.tasks.word_vectors.token_rows import VectorsCollator as VectorsCollator
    from hf_reprlearn.text.schemes import label_set as label_set
    from hf_reprlearn.training.loop.parameters import parameter_groups as parameter_groups
    from hf_reprlearn.training.loop.schedules import GradualUnfreezing as GradualUnfreezing
    from hf_reprlearn.training.loop.schedules import slanted_triangular as slanted_triangular
    from hf_reprlearn.training.recipe.catalogue import recipes as recipes
    from hf_reprlearn.training.run import build_trainer as build_trainer
    from hf_reprlearn.training.run import distill as distill
    from hf_reprlearn.training.run import train as train
    from hf_reprlearn.training.sweep import sweep as sweep
    from hf_reprlearn.workflows.conversion import convert as convert
    from hf_reprlearn.workflows.corpora import load_corpus as load_corpus
    from hf_reprlearn.workflows.embedding import embed as embed
    from hf_reprlearn.workflows.embedding import load_embedder as load_embedder
    from hf_reprlearn.workflows.embedding import most_similar as most_similar
    from hf_reprlearn.workflows.evaluation import evaluate as evaluate
    from hf_reprlearn.workflows.prediction import predict as predict
    from hf_reprlearn.workflows.prediction import write_predictions as write_predictions

__version__ = version("hf_reprlearn")

register_tokenizer(WordTokenizer)


def _public_names() -> dict[str, str]:
    """Read from this file's imports which module holds each public name. `X as X` marks one, as for type checkers."""
    modules: dict[str, str] = {}
    for node in ast.walk(ast.parse(Path(__file__).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            names = [alias.name for alias in node.names if alias.asname]
            if node.names[0].name == "*":
                names = importlib.import_module(node.module).__all__
            modules |= dict.fromkeys(names, node.module)
    return modules


_MODULES = _public_names()

if not TYPE_CHECKING:  # a type checker would take a computed list for an empty one
    __all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return imported(_MODULES[name], name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
