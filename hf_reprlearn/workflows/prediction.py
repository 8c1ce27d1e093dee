"""Pipelines for raw text and numbers."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, cast

import torch
from transformers import Pipeline

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_lines
from hf_reprlearn.formats.texts import read_text_rows
from hf_reprlearn.modeling.autoencoding import AUTOENCODING
from hf_reprlearn.modeling.language_modeling import CAUSAL, MASKED, PRETRAINING
from hf_reprlearn.modeling.sequence_classification import MULTIPLE_CHOICE, SIMILARITY, TASK
from hf_reprlearn.sharing.credentials import refuse_misnamed_token
from hf_reprlearn.tasks.autoencoding.pipeline import AutoencodingPipeline
from hf_reprlearn.tasks.classification.pipeline import (
    ClassificationPipeline,
    MultipleChoicePipeline,
    SimilarityPipeline,
)
from hf_reprlearn.tasks.classification.predictor import columns_of
from hf_reprlearn.tasks.coreference.task import Coreference
from hf_reprlearn.tasks.language_modeling.pipeline import GenerationPipeline, MaskPipeline
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config, load_model
from hf_reprlearn.tasks.multi_task.pipeline import CoreferencePipeline, MultiTaskPipeline, SemanticRolesPipeline
from hf_reprlearn.tasks.multi_task.task import MultiTask
from hf_reprlearn.tasks.numeric.inputs import in_groups, is_one, known_of
from hf_reprlearn.tasks.numeric.pipeline import NumericClassificationPipeline
from hf_reprlearn.tasks.numeric.reading import read_numeric
from hf_reprlearn.tasks.numeric.rows import Wanted
from hf_reprlearn.tasks.numeric.task import NumericClassification
from hf_reprlearn.tasks.question_answering.pipeline import QuestionAnsweringPipeline
from hf_reprlearn.tasks.question_answering.records import read_questions
from hf_reprlearn.tasks.question_answering.task import QuestionAnswering
from hf_reprlearn.tasks.registry import task_named
from hf_reprlearn.tasks.semantic_roles.task import SemanticRoles
from hf_reprlearn.tasks.tagging.pipeline import TaggingPipeline
from hf_reprlearn.tasks.tagging.task import TokenClassification
from hf_reprlearn.tasks.translation.aligned import read_side
from hf_reprlearn.tasks.translation.pipeline import TranslationPipeline
from hf_reprlearn.tasks.translation.task import Translation

PIPELINES = {
    TokenClassification.name: TaggingPipeline,
    TASK: ClassificationPipeline,
    MULTIPLE_CHOICE: MultipleChoicePipeline,
    QuestionAnswering.name: QuestionAnsweringPipeline,
    SIMILARITY: SimilarityPipeline,
    Translation.name: TranslationPipeline,
    CAUSAL: GenerationPipeline,
    MASKED: MaskPipeline,
    NumericClassification.name: NumericClassificationPipeline,
    MultiTask.name: MultiTaskPipeline,
    SemanticRoles.name: SemanticRolesPipeline,
    Coreference.name: CoreferencePipeline,
    **dict.fromkeys(AUTOENCODING, AutoencodingPipeline),
}
_USUAL_READER = "distilbert/distilbert-base-cased-distilled-squad"  # the default of transformers 4
_USUAL_TRANSLATOR = "google-t5/t5-base"  # likewise
_HUB_OPTIONS = ("revision", "token", "trust_remote_code", "cache_dir", "local_files_only", "dtype")


def pipeline(
    task: str | None = None,
    model: ModelSource | None = None,
    tokenizer: TokenizerSource | None = None,
    *,
    device: str | int | torch.device | None = None,
    head_name: str | None = None,
    **options: Any,
) -> Pipeline:
    """Build the pipeline of a model, ours or stock.

    Args:
        task: A task name of transformers, such as "ner" or "translation_en_to_de". By default the model's.
        model: A folder, Hub id or loaded model. Only "question-answering" and "translation_xx_to_yy" have a default.
        tokenizer: By default the one saved with the model.
        device: By default the best there is; a loaded model stays where it is.
        head_name: Run only this head of a multi-task model.
        options: `revision`, `token`, `trust_remote_code`, `cache_dir`, `local_files_only`, `dtype`, `config`,
            `device_map` and `model_kwargs` for loading, and the pipeline's own parameters.
    """
    refuse_misnamed_token(options)
    if languages := re.fullmatch(r"translation_(\w+)_to_(\w+)", task or ""):
        task, options = Translation.name, {"src_lang": languages[1], "tgt_lang": languages[2]} | options
        model = _USUAL_TRANSLATOR if model is None else model
    if task == "feature-extraction":
        raise UserError("`hf_reprlearn.embed` gives a text's vector, and the stock pipeline those of its tokens.")
    if model is None and task == QuestionAnswering.name:
        model = _USUAL_READER
    if model is None:
        raise UserError(f"Name the model, as in pipeline({task or 'token-classification'!r}, model='out').")
    options = {"dtype" if name == "torch_dtype" else name: value for name, value in options.items()}
    of_model = dict(options.pop("model_kwargs", None) or {})
    hub_options = {name: given.pop(name) for given in (of_model, options) for name in _HUB_OPTIONS if name in given}
    of_model |= {name: value for name in ("config", "device_map") if (value := options.pop(name, None)) is not None}
    if isinstance(of_model.get("config"), str | os.PathLike):
        of_model["config"] = load_config(of_model["config"], **hub_options)
    wanted = None if task is None else task_named(task)
    loaded = load_model(model, tokenizer, device, wanted, of_model, head_name, **hub_options)
    if (name := loaded.task.name) in PRETRAINING and name not in PIPELINES:
        raise UserError(f"A {name} model is an encoder. `reprlearn embed` gives its vectors, and recipes add a head.")
    if name not in PIPELINES:
        raise UserError("Word vectors predict nothing. `reprlearn embed` and `hf_reprlearn.load_vectors` give them.")
    place = None if getattr(loaded.model, "hf_device_map", None) else loaded.model.device
    return PIPELINES[name](loaded.model, loaded.tokenizer, task=name, device=place, **options)


def predict(
    model: ModelSource,
    texts: str | Iterable[Any] | None = None,
    *,
    input_file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Iterator[Any]:
    """Stream one prediction for each of `texts`, or each line or row of `input_file`. `options` go to `pipeline`."""
    if (texts is None) == (input_file is None):
        raise UserError("Give either texts or an input_file.")
    run = pipeline(model=model, **options)
    if run.tokenizer is None:
        if input_file is not None:
            texts = read_numeric(input_file, Wanted(encoding=encoding, known=known_of(run.model.config))).features
        return run(chain.from_iterable(in_groups([texts] if is_one(texts, run.model.config) else texts)))
    if input_file is None:
        given = iter([texts] if isinstance(texts, str | Mapping) else cast(Iterable[Any], texts))
        return run.each(given) if isinstance(run, TranslationPipeline) else run(given)
    if isinstance(run, TranslationPipeline):
        return run.each(read_side(input_file, encoding))
    if isinstance(run, QuestionAnsweringPipeline):
        return run(read_questions(input_file, encoding))
    if isinstance(run, TaggingPipeline | ClassificationPipeline):
        rows = read_text_rows(
            input_file, encoding, None, columns_of(run.model.config), isinstance(run, TaggingPipeline)
        )
        return run(row.example for row in rows)
    return run(line for _, line in read_lines(input_file, encoding))
