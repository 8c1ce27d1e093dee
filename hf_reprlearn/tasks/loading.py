"""Loading a trained model, ours or stock, from a folder or the Hub."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from tokenizers import normalizers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForPreTraining,
    AutoTokenizer,
    Pipeline,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    logging,
)
from transformers.tokenization_utils_base import LARGE_INTEGER

from hf_reprlearn.errors import UPGRADE, UserError, explaining_missing_package
from hf_reprlearn.modeling.configuration import ReprlearnConfig, reads_text, what_it_reads
from hf_reprlearn.modeling.pickled_weights import explaining_pickled_weights
from hf_reprlearn.modeling.positions import fit_window
from hf_reprlearn.modeling.private_api import hiding_load_report
from hf_reprlearn.modeling.registry import ARCHITECTURES, PREFIX, composite_models
from hf_reprlearn.modeling.sentence_modules import SentenceModules
from hf_reprlearn.runtime.exported import is_exported
from hf_reprlearn.sharing.credentials import refuse_misnamed_token, remove_credentials
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.model_paths import refuse_missing_model
from hf_reprlearn.tasks.registry import Outline, outline_named, task_name, task_of
from hf_reprlearn.tokenization.word_tokenizer import DEFAULT_WINDOW, WordTokenizer

ModelSource: TypeAlias = str | os.PathLike[str] | PreTrainedModel
TokenizerSource: TypeAlias = str | os.PathLike[str] | PreTrainedTokenizerBase


class Loaded(NamedTuple):
    task: Outline
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase


@contextmanager
def loading(source: object, part: str = "") -> Iterator[None]:
    """Turn what transformers raises for a wrong name, a broken folder or a missing package into one message."""
    try:
        with explaining_missing_package(f"{part}{source}"), explaining_pickled_weights(source):
            yield
    except UserError:
        raise
    except (OSError, ValueError, SafetensorError, StrictDataclassError) as error:
        reason = " ".join(str(error.__cause__ if isinstance(error, StrictDataclassError) else error).split())
        absent = "" if Path(str(source)).exists() else "there is no such folder, and the Hub did not give it: "
        raise UserError(f"{part}{source} could not be loaded: {absent}{reason[:400]}") from error


@contextmanager
def quiet_loading() -> Iterator[None]:
    """Silence transformers' report of unused weights, for a load that drops a head on purpose."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def load_config(source: str | os.PathLike[str], **hub_options: Any) -> PreTrainedConfig:
    """Load the config of a model's folder or Hub id, with advice for a source that is no model."""
    source = expand_home(source)
    if (path := Path(source)).is_file():
        raise UserError(f"{source} is a file, not a model's folder. `reprlearn convert` makes one from word vectors.")
    if is_exported(path):
        raise UserError(f"{source} is an exported model, for `predict`, `evaluate` and `embed`. Name its original.")
    if path.exists() and not (path / "config.json").is_file():
        is_elmo = any(path.glob("*.hdf5"))
        way = "`reprlearn convert` makes one from ELMo's files" if is_elmo else "Name the --output_dir of a run"
        raise UserError(f"{source} is not a model folder: it has no config.json. {way}.")
    refuse_missing_model(source)
    hub_options.setdefault("trust_remote_code", False)  # left unset, transformers asks on the terminal
    with loading(source):
        kind = str(PreTrainedConfig.get_config_dict(source, **hub_options)[0].get("model_type"))
        if kind.startswith(PREFIX) and kind not in ARCHITECTURES:
            raise UserError(
                f"{source} is a {kind!r:.60} model, which this release lacks. {UPGRADE}. If the type is "
                "your own, import its module first, and use the Python functions."
            )
        config = AutoConfig.from_pretrained(source, **hub_options)
    remove_credentials(vars(config))
    return config


def load_tokenizer(
    source: TokenizerSource,
    config: PreTrainedConfig | None = None,
    needs_words: bool = True,
    as_stock: bool = False,
    **hub_options: Any,
) -> PreTrainedTokenizerBase:
    """Load a tokenizer whose window is no longer than the positions of the model that `config` describes.

    With `needs_words` a stock tokenizer is wrapped by `WordTokenizer.from_hub`, which takes `as_stock`.
    Otherwise it is returned as it is.
    """
    refuse_misnamed_token(hub_options)
    source = expand_home(source)
    hub_options.setdefault("trust_remote_code", False)
    if isinstance(config, ReprlearnConfig) and isinstance(source, str | os.PathLike) and Path(source).is_dir():
        for name in ("tokenizer.json", "tokenizer_config.json"):
            if not Path(source, name).is_file():
                raise UserError(
                    f"{source} has no tokenizer: it lacks {name}. Save it with `tokenizer.save_pretrained`."
                )
    with loading(source, "The tokenizer of "):
        if needs_words:
            tokenizer: PreTrainedTokenizerBase = WordTokenizer.from_hub(source, as_stock=as_stock, **hub_options)
        else:
            is_name = isinstance(source, str | os.PathLike)
            tokenizer = AutoTokenizer.from_pretrained(source, **hub_options) if is_name else source
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token  # GPT-2 has none
            if tokenizer.model_max_length >= LARGE_INTEGER:
                tokenizer.model_max_length = DEFAULT_WINDOW
    remove_credentials(tokenizer.init_kwargs)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers builds when the files are missing
        raise UserError(f"{source} has no tokenizer. Save it there with `tokenizer.save_pretrained`.")
    size = getattr(config.get_text_config(), "vocab_size", len(tokenizer)) if config else len(tokenizer)
    is_word_level = getattr(tokenizer, "is_word_level", False)
    if len(tokenizer) > size or (is_word_level and len(tokenizer) < size):  # a Hub model may have spare rows
        raise UserError(
            f"The tokenizer has {len(tokenizer)} tokens, but the model has vectors for {size}. It is another model's."
        )
    if config is not None and (positions := getattr(config.get_text_config(), "max_position_embeddings", 0)) > 0:
        tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
    return tokenizer


def load_model(
    model: ModelSource,
    tokenizer: TokenizerSource | None = None,
    device: str | int | torch.device | None = None,
    task: Outline | None = None,
    model_options: Mapping[str, Any] | None = None,
    head_name: str | None = None,
    **hub_options: Any,
) -> Loaded:
    """Load a model with its head, and its tokenizer.

    Args:
        model: A folder, a Hub id, an exported folder, or a model in memory.
        tokenizer: By default the model's own.
        device: By default the best there is. A model in memory stays where it is.
        task: The task to run. By default that of the model's head.
        model_options: Arguments of the model's `from_pretrained` alone.
        head_name: Picks one head of a multi-task model, as an ordinary model.
        hub_options: Arguments of every `from_pretrained`, such as `revision` and `token`.
    """
    refuse_misnamed_token([*hub_options, *(model_options or ())])
    model = expand_home(model)
    if task is not None and (task_to_load := getattr(task.pipeline_class, "task_to_load", None)):
        name = task_to_load(model, hub_options) if head_name is None else None
        other = outline_named(name) if name else None
        return load_model(model, tokenizer, device, other, model_options, head_name, **hub_options)._replace(task=task)
    if is_exported(model) and head_name is None:
        if tokenizer is not None or model_options or str(device) not in ("None", "cpu", "-1"):
            raise UserError(f"{model} is an exported model. It runs as it is, on the CPU, with its own tokenizer.")
        return _load_exported(os.fspath(model), task)
    if head_name is not None:
        own, whole, words = load_model(model, tokenizer, device, None, model_options, **hub_options)
        if not has_named_heads(whole.config):
            raise UserError(f"--head_name is for a model of several tasks, and this one is for {own.name}.")
        alone = whole.single_task(head_name)
        return Loaded(_check_task(alone.config, task, f"The head {head_name}"), alone, words)
    model_options = model_options or {}
    as_encoder = task is not None and getattr(task.pipeline_class, "takes_any_encoder", False)
    if model_options and (as_encoder or not isinstance(model, str | os.PathLike)):
        raise UserError(f"{', '.join(model_options)} can be given only for a model that is to be loaded with its head.")
    if isinstance(model, str | os.PathLike):
        source = os.fspath(model)
        config = load_config(source, **hub_options)
        if task is not None and as_encoder:
            model = _load_encoder(source, config, **hub_options)
        else:
            task = _check_task(config, task, source)
            model = _load_whole(task.auto_class, source, **{**hub_options, **model_options})
        if device is None and "device_map" not in model_options:
            device = torch.accelerator.current_accelerator(check_available=True)
    elif isinstance(model, Pipeline):
        raise UserError("This is a pipeline. Pass its `model`, and its `tokenizer` as tokenizer=.")
    else:
        source = model.name_or_path
        task = task or _task_of_model(model)
    task.check_runnable(model.config, source or "This model")
    if reads_text(model.config) != task.reads_text:
        raise UserError(f"{source or 'This model'} reads {what_it_reads(model.config)}, unlike {task.name}.")
    if tokenizer is None and not source and task.reads_text:
        raise UserError("This model was not loaded from a folder or the Hub, so pass its `tokenizer` too.")
    if device is not None:
        try:
            model = model.to("cpu" if device == -1 else device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"--device {device} cannot be used: {str(error).splitlines()[0]}") from error
    if not task.reads_text:
        return Loaded(task, model, None)
    options = hub_options if tokenizer is None else {}
    loaded = load_tokenizer(
        source if tokenizer is None else tokenizer, model.config, task.needs_words, as_stock=True, **options
    )
    if as_encoder and (modules := sentence_modules_of(model)) is not None:
        loaded = _as_modules_read(copy.deepcopy(loaded) if loaded is tokenizer else loaded, modules)
    fit_window(loaded, model)
    return Loaded(task, model, loaded)


def sentence_modules_of(model: PreTrainedModel) -> SentenceModules | None:
    """Return the sentence-transformers files that were loaded with a model, if they decide its vectors."""
    return getattr(model, "sentence_modules", None)


def _as_modules_read(tokenizer: PreTrainedTokenizerBase, modules: SentenceModules) -> PreTrainedTokenizerBase:
    """Give a tokenizer the window and the letter case that sentence-transformers would."""
    tokenizer.model_max_length = modules.window or tokenizer.model_max_length
    if modules.lowercase:
        if (backend := getattr(tokenizer, "backend_tokenizer", None)) is None:
            raise UserError(f"{modules.source} has do_lower_case, which needs a tokenizer with a tokenizer.json.")
        own = backend.normalizer
        is_sequence = isinstance(own, normalizers.Sequence)
        steps = [] if own is None else list(own) if is_sequence else [own]
        if not any(isinstance(step, normalizers.Lowercase) for step in steps):
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
    return tokenizer


def _load_exported(folder: str, wanted: Outline | None) -> Loaded:
    model = ExportedModel(folder)
    task = outline_named(model.exported.task)
    if wanted is not None and wanted.name != task.name:
        as_encoder = getattr(wanted.pipeline_class, "takes_any_encoder", False)
        hint = f" Export its original with --task {wanted.name}." if as_encoder else ""
        raise UserError(f"{folder} was exported for {task.name}, and can do nothing else.{hint}")
    with loading(folder, "The tokenizer of "):
        return Loaded(task, model, AutoTokenizer.from_pretrained(folder, trust_remote_code=False))


def has_named_heads(config: PreTrainedConfig) -> bool:
    """Return whether a model has several heads, of which `single_task(name)` picks one."""
    return hasattr(getattr(config, "model_class", None), "single_task")


def _check_task(config: PreTrainedConfig, wanted: Outline | None, source: str) -> Outline:
    """Return the task to run: the model's own, or a wanted one that uses the same kind of head."""
    own = task_of(config, source)
    if wanted is None or wanted.name == own.name:
        return own
    if wanted.auto_class is not own.auto_class or own.auto_class is AutoModelForPreTraining:  # which holds any head
        hint = " Choose one of its heads with head_name." if has_named_heads(config) else ""
        raise UserError(f"{source} is a model for {own.name}, not for {wanted.name}.{hint}")
    return wanted


def _load_encoder(source: str, config: PreTrainedConfig, **hub_options: Any) -> PreTrainedModel:
    """Load what makes the vectors of texts: an encoder, with our head or the sentence-transformers modules on it."""
    with loading(source), quiet_loading():
        modules = SentenceModules(source, hub_options)
        if isinstance(config, ReprlearnConfig):
            auto_class = (config.model_class and config.model_class.embedding_class(config)) or AutoModel
            model = auto_class.from_pretrained(source, use_safetensors=True, **hub_options)
            if config.task and not modules.extras:  # the files only repeat how our head pools
                return model
        else:
            model = composite_models()[AutoModel].from_encoder_pretrained(source, encoder_kwargs=hub_options)
            model.config.pooling = modules.pooling or "mean"
    model.sentence_modules = modules
    return model


def check_saved_model(folder: Path) -> tuple[PreTrainedConfig, PreTrainedTokenizerBase]:
    """Load a folder's model, with or without a head, to see that it is whole. Return its config and tokenizer."""
    config = load_config(folder)
    has_head = task_name(config) or any("For" in name for name in config.architectures or ())
    _load_whole(task_of(config, str(folder)).auto_class if has_head else AutoModel, str(folder))
    return config, load_tokenizer(folder, config, needs_words=False) if reads_text(config) else None


def _load_whole(auto_class: Any, source: str, **hub_options: Any) -> PreTrainedModel:
    options = {"use_safetensors": True, "use_kernels": False} | hub_options
    with loading(source), hiding_load_report("UNEXPECTED", "MISSING", "MISMATCH"):  # those are checked below
        model, report = auto_class.from_pretrained(
            source, **options, output_loading_info=True, ignore_mismatched_sizes=True
        )
    remove_credentials(vars(model.config))
    unfit = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if isinstance(model.config, ReprlearnConfig):  # a stock checkpoint often holds a pooler that nothing uses
        unfit.update(report["unexpected_keys"])
    if unfit:
        raise UserError(f"{source} is damaged: its weights do not fit its config at {', '.join(sorted(unfit)[:3])}.")
    return model


def _task_of_model(model: PreTrainedModel) -> Outline:
    name = type(model).__name__
    return task_of(PreTrainedConfig(architectures=[name], task=getattr(model.config, "task", None)), name)
