"""The model that a student learns from, and the cache of what it has predicted."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.modeling.configuration import ReprlearnConfig, label_names
from hf_reprlearn.modeling.feature_cache import FeatureCache, checksum_of

Rows = NDArray[np.float32]

_NOT_COMPARED = ("_name_or_path", "transformers_version", "text_config")
_FORMER_FIELDS = ("role_settings", "coreference_settings")  # stored checksums were made when every config had these

LATER_FIELDS = (
    *("max_full_weights", "num_full_rows", "num_sparse_weights"),
    *("unit_vectors", "unit_mean", "distilled_from"),
    *("label_separator", "integration_size", "input_projection_size", "special_token_ids"),
    "tied_decoder",
    *("num_answer_steps", "answer_step_dropout"),
)
"""The fields that configs have gained since format 1, in that order. A checkpoint of a student records its teacher's
checksum, so a new field goes at the end of this list, and then changes the checksum only if it is set."""


class Teacher:
    """A trained model whose predictions are cached.

    Args:
        bf16: Whether it predicts under bfloat16 autocast.

    Attributes:
        checksum: Identifies the model, its tokenizer and its precision in the cache.
        answers: How many predictions were "computed", and how many were "cached".
        seconds: The time that all of them took.
    """

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, bf16: bool = False) -> None:
        self.model = model
        self.bf16 = bf16
        self.tokenizer = tokenizer
        self.labels = label_names(model.config)
        self.checksum = self.checksum_without(LATER_FIELDS)
        self.cache: FeatureCache | None = None
        self.answers = {"computed": 0, "cached": 0}
        self.seconds = 0.0

    def checksum_without(self, fields: Collection[str]) -> str:
        """Return the checksum, leaving out those of these config fields that are at their defaults."""
        config, tokenizer = self.model.config, self.tokenizer
        backend = getattr(tokenizer, "backend_tokenizer", None)
        vocabulary = backend.to_str() if backend else tokenizer.get_vocab()
        settings = {key: value for key, value in config.to_dict().items() if key not in _NOT_COMPARED}
        if isinstance(config, ReprlearnConfig):
            unset = {
                key for key in fields if hasattr(type(config), key) and settings[key] == getattr(type(config), key)
            }
            settings = dict.fromkeys(_FORMER_FIELDS) | {key: settings[key] for key in settings.keys() - unset}
        splitting = [tokenizer.model_max_length, tokenizer.init_kwargs.get("word_pattern")]
        identity = [settings, vocabulary, splitting, *["bf16"] * self.bf16]
        return checksum_of(self.model, json.dumps(identity, sort_keys=True, default=str))

    def former_checksums(self) -> Iterator[str]:
        """Yield those of the releases that counted some of the `LATER_FIELDS`."""
        for first_unknown in ("unit_vectors", "label_separator"):
            yield self.checksum_without(LATER_FIELDS[LATER_FIELDS.index(first_unknown) :])

    def answer(self, inputs: Sequence[Any], compute: Callable[[list[Any]], Sequence[Rows]]) -> list[Rows]:
        """Return a flat array for each input, which may be any JSON. `compute` gets those that are not cached."""
        started = time.perf_counter()
        keys = [hashlib.sha256(json.dumps(each).encode()).digest() for each in inputs]
        distinct = dict(zip(keys, inputs, strict=True))
        found = self.cache.get(list(distinct)) if self.cache else {}
        self.answers["cached"] += len(found)
        if missing := [key for key in distinct if key not in found]:
            with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.bf16):
                computed = compute([distinct[key] for key in missing])
            new = {key: rows.astype("<f4").tobytes() for key, rows in zip(missing, computed, strict=True)}
            if self.cache:
                self.cache.put(new)
            found |= new
        self.answers["computed"] += len(missing)
        self.seconds += time.perf_counter() - started
        return [np.frombuffer(found[key], "<f4") for key in keys]
