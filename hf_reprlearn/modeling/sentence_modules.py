"""The files by which sentence-transformers knows how a text becomes a vector: writing ours, and reading any."""

import json
import os
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.private_api import optional_file
from hf_reprlearn.nn.sentence_head import SHARED_MODES, Dense, Normalize, SentenceHead

MODULES, POOLING = "modules.json", "1_Pooling/config.json"

_LIBRARY = "sentence_transformers."
_PLAIN_MODULES = [
    {"idx": index, "name": str(index), "path": path, "type": f"{_LIBRARY}models.{kind}"}
    for index, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
]
_MODE_KEYS = {  # in the order in which they are joined
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_WRITTEN_MODES = ("max", "mean", "cls")
_ENCODER_FILES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_ENCODER_DEFAULTS = {"transformer_task": "feature-extraction", "module_output_name": "token_embeddings"}
_ENCODER_KEYS = (
    "max_seq_length",
    "do_lower_case",
    "modality_config",
    "unpad_inputs",
    "query_length",
    "document_length",
)
_PLAIN_TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}
_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only")


def write_modules(folder: str | os.PathLike[str], pooling: str | None, size: int, bidirectional: bool) -> None:
    """Write them if sentence-transformers has this pooling. Without them it takes the mean."""
    mode = next((mode for mode, name in SHARED_MODES.items() if name == pooling), None)
    if mode is None or (pooling == "last" and bidirectional):
        return
    modes = {"word_embedding_dimension": size} | {_MODE_KEYS[each]: each == mode for each in (*_WRITTEN_MODES, mode)}
    for name, content in ((MODULES, _PLAIN_MODULES), (POOLING, modes)):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


class SentenceModules:
    """What the sentence-transformers files of a folder or a Hub repo say. Only `head` refuses what we cannot run.

    Attributes:
        kinds: The class of each module. The list is empty if this is no such model.
        modes: The modes of its pooling.
        prompt: Its default prompt, or "".
        include_prompt: Whether the prompt's tokens are pooled too.
        kept_size: How many numbers of each vector it keeps, if not all.
        window: The most tokens that it reads at once, if it says.
        lowercase: Whether it reads text in lower case, whatever its tokenizer does.
    """

    def __init__(self, source: str | os.PathLike[str], hub_options: Mapping[str, Any]) -> None:
        self.source = os.fspath(source)
        options = {name: hub_options[name] for name in _HUB_OPTIONS if name in hub_options}
        try:
            self._read_files(options)
        except (AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise UserError(f"The sentence-transformers files of {source} are damaged: {error!r:.200}.") from error

    def _read_files(self, options: dict[str, Any]) -> None:
        def find(name: str) -> str | None:
            if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
                raise UserError(f"The {MODULES} of {self.source} names {name!r:.80}, which is outside the model.")
            return optional_file(self.source, str(path), **options)

        def read(name: str) -> Any:
            return json.loads(Path(path).read_bytes()) if (path := find(name)) else {}

        modules: list[Any] = read(MODULES) or (_PLAIN_MODULES if find(POOLING) else [])
        self.kinds = [_kind_of(module["type"]) for module in modules]
        self._paths = [module["path"] or "." for module in modules]
        self._configs: list[Any] = [read(f"{path}/config.json") if path != "." else {} for path in self._paths]
        self._weights = [
            find(f"{path}/model.safetensors") if kind in ("Dense", "LayerNorm") else None
            for kind, path in zip(self.kinds, self._paths, strict=True)
        ]
        files = (read(f"sentence_{name}_config.json") for name in _ENCODER_FILES[: None if modules else 1])
        self._encoder: dict[str, Any] = next(filter(None, files), {})
        self.window: int | None = self._encoder.get("max_seq_length")
        self.lowercase = bool(self._encoder.get("do_lower_case"))
        whole = read("config_sentence_transformers.json") if modules else {}
        self.prompt: str = (whole.get("prompts") or {}).get(whole.get("default_prompt_name")) or ""
        self.kept_size: int | None = whole.get("truncate_dim")
        pooling = self._configs[self.kinds.index("Pooling")] if "Pooling" in self.kinds else {}
        modes = pooling.get("pooling_mode") or [mode for mode, key in _MODE_KEYS.items() if pooling.get(key)] or "mean"
        self.modes: list[str] = [modes] if isinstance(modes, str) else list(modes)
        self.include_prompt = bool(pooling.get("include_prompt", True))

    @property
    def pooling(self) -> str | None:
        """Our name for its pooling, if we have the same."""
        return SHARED_MODES.get(self.modes[0]) if len(self.modes) == 1 else None

    @property
    def extras(self) -> list[str]:
        """Name all that shapes its vectors, beside the encoder, the tokenizer and a pooling that we have too."""
        found = {
            f"pooling {'+'.join(self.modes)}": self.pooling is None,
            f"prompt {self.prompt!r}": self.prompt,
            "truncate_dim": self.kept_size,
        }
        modules = [f"{kind} module" for kind in self.kinds if kind not in ("Transformer", "Pooling")]
        return [*modules, *(name for name, is_there in found.items() if is_there)]

    def head(self, hidden_size: int) -> SentenceHead:
        """Build what follows the encoder, with its weights, or name what we cannot run."""
        self._check_encoder()
        if unknown := [mode for mode in self.modes if mode not in _MODE_KEYS]:
            self._refuse(f"the pooling mode {unknown[0]!r:.60}")
        layers, size = [], hidden_size * len(self.modes)
        for kind, path, config, weights in list(
            zip(self.kinds, self._paths, self._configs, self._weights, strict=True)
        )[2:]:
            for key in ("module_input_name", "module_output_name"):
                if config.get(key) not in (None, "sentence_embedding"):
                    self._refuse(f"a {kind} module on {config[key]!r:.60}")
            if kind == "Normalize":
                layers.append(Normalize())
            elif kind in ("Dense", "LayerNorm"):
                layers.append(self._with_weights(kind, path, config, weights, size))  # type: ignore[arg-type]
                size = config.get("out_features", size)
            elif kind != "Dropout":  # which does nothing in prediction
                self._refuse(f"the module {kind}")
        return SentenceHead(self.modes, layers, min(size, self.kept_size or size)).requires_grad_(False).eval()

    def _check_encoder(self) -> None:
        for kind, wanted in zip([*self.kinds, None, None], ("Transformer", "Pooling"), strict=False):
            if kind != wanted:
                self._refuse(f"the module {kind} in the place of {wanted}" if kind else f"no {wanted} module")
        if self._paths[0] != ".":
            self._refuse(f"its encoder in the folder {self._paths[0]}")
        if not self._configs[1]:
            raise UserError(f"{self.source} is damaged: it lacks {self._paths[1]}/config.json.")
        for key, value in self._encoder.items():
            if value and key not in _ENCODER_KEYS and value != _ENCODER_DEFAULTS.get(key):
                self._refuse(f"a Transformer module with {key}={value!r:.60}")
        inputs = self._encoder.get("modality_config") or {"text": _PLAIN_TEXT}
        if "message" in inputs or inputs.get("text") != _PLAIN_TEXT:
            self._refuse("a Transformer module that reads text through a chat template or a method of its own")

    def _with_weights(self, kind: str, path: str, config: dict[str, Any], weights: str | None, size: int) -> nn.Module:
        if weights is None:
            raise UserError(
                f"{self.source} has no {path}/model.safetensors, and pickled weights are never read. If you trust it, "
                "save it anew with `SentenceTransformer(MODEL).save(FOLDER)`, and name that folder."
            )
        try:
            with torch.device("meta"):
                layer: nn.Module = nn.Sequential(OrderedDict(norm=nn.LayerNorm(size)))
                if kind == "Dense":
                    activation = self._activation(config.get("activation_function", "torch.nn.Tanh"))
                    shape = size, config["out_features"], config.get("bias", True)
                    layer = Dense(*shape, activation, config.get("use_residual", False))
            layer.load_state_dict(load_file(weights), assign=True)
        except (KeyError, RuntimeError, SafetensorError, TypeError) as error:
            reason = " ".join(str(error).split())[:200]
            raise UserError(f"{self.source} is damaged: {path} does not fit the model ({reason}).") from error
        return layer.float()

    def _activation(self, name: str) -> nn.Module:
        short = name.rpartition(".")[2]
        if not name.startswith("torch.nn.") or short not in ("Identity", *nn.modules.activation.__all__):
            self._refuse(f"a Dense module with the activation {name!r:.80}")
        return getattr(nn, short)()

    def _refuse(self, what: str) -> NoReturn:
        raise UserError(
            f"{self.source} has {what}, so only sentence-transformers can give its vectors. With --pooling, `embed` "
            "and `export` give those of its encoder alone."
        )


def _kind_of(reference: str) -> str:
    """A class of the library goes by its name, since it has moved between releases. Any other keeps its path."""
    return reference.rpartition(".")[2] if reference.startswith(_LIBRARY) else reference
