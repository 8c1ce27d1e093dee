"""Where a model's vocabulary came from, which decides whether it may go to a public repo unasked.

A vocabulary lists words or pieces of the text that it was learnt from, names and addresses included.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.model_index import benchmark_of
from hf_reprlearn.hub.repos import Repo, Target, is_public_model
from hf_reprlearn.options import normal_key
from hf_reprlearn.text.cuts import WordCuts
from hf_reprlearn.text.name_list import NAME_LIST

_OWN_TEXT, _UNKNOWN, _PUBLIC = "own text", "unknown", "public"
MODEL_KEYS = ("model_name_or_path", "tokenizer_name", "word_vectors", "contextual_model")
_TEXT_KEYS = {"train_file", "data_dir", "unlabeled_file", "pairs_file"}


def describe_provenance(
    values: Mapping[str, Any], data: Mapping[str, Any], tokenizer: PreTrainedTokenizerBase | None
) -> dict[str, Any]:
    """Return what a run's record keeps as "provenance".

    Args:
        values: The keys of the run's recipe.
        data: The description of its splits.
        tokenizer: The one that it trains with, or None for a model of numbers.

    Returns:
        "vocabulary" is "own text", "unknown", or "public" provided that the "hub_models" which the run took parts of
        are public. "vocabulary_checksum" ties that to one tokenizer. "names_own_files" says whether the record and the
        card name any of the user's data files.
    """
    entries = [values, *(values.get("tasks") or ())]
    given = [(normal_key(key), value) for entry in entries for key, value in entry.items() if value]
    local = {key for key, value in given if key.endswith("_file") or key == "data_dir"}
    local |= {key for key, value in given if key == "dataset_name" and "credit" not in data and _is_local(value)}
    models = list(dict.fromkeys(str(values[key]) for key in MODEL_KEYS if values.get(key)))
    record = {"hub_models": [name for name in models if not _is_local(name)], "names_own_files": bool(local)}
    if tokenizer is None:
        return record
    is_taken_over = values.get("model_name_or_path") or values.get("tokenizer_name")
    learns = not is_taken_over or getattr(tokenizer, "is_word_level", False)  # a vocabulary of words may grow
    learns = learns or WordCuts.from_settings(tokenizer.init_kwargs.get("word_cuts")).has_affixes
    reads_own = local & _TEXT_KEYS or any(key == "dataset_name" and _is_local(value) for key, value in given)
    reads_benchmarks = not reads_own and all(map(_is_benchmark, data.get("tasks", {"": data}).values()))
    origin = _OWN_TEXT if learns and not reads_benchmarks else _UNKNOWN if any(map(_is_local, models)) else _PUBLIC
    return {"vocabulary": origin, "vocabulary_checksum": _checksum(tokenizer)} | record


class Exposure(NamedTuple):
    """What an upload would show of the user's data.

    Args:
        tokenizer: The model's, or None for a model of numbers.
        provenance: What `describe_provenance` said of the run, if that is known.
        names_files: Whether a card or a record goes along that names the user's data files.
    """

    tokenizer: PreTrainedTokenizerBase | None
    provenance: Mapping[str, Any] | None
    names_files: bool = False

    @property
    def has_name_list(self) -> bool:
        return self.tokenizer is not None and bool(self.tokenizer.init_kwargs.get(NAME_LIST))

    def risk(self) -> str | None:
        """Say why a public repo needs `--public`, as far as can be told without a connection."""
        if self.has_name_list:
            return "the tokenizer holds the model's name list"
        if self.tokenizer is not None:
            record = self.provenance or {}
            is_recorded = record.get("vocabulary_checksum") == _checksum(self.tokenizer)
            origin = record["vocabulary"] if is_recorded else _UNKNOWN
            if origin == _OWN_TEXT:
                return "the vocabulary lists words of the training text, names included"
            if origin != _PUBLIC:
                return "nothing shows that the vocabulary was not learnt from private text"
        return "the card and the record of the run name your data files" if self.names_files else None

    def check(self, repo: Repo, target: Target, way: str = "Pass --public") -> None:
        """Refuse to upload anything that may be private to a public repo, unless the user asked for a public one."""
        if repo.private or target.private is False:
            return
        if risk := self.risk() or self._inherited_risk():
            raise UserError(
                f"{repo.id} is public, and {risk}, so nothing was uploaded. {way} to publish it all the same, or name "
                "a new repo, which will be private."
            )

    def _inherited_risk(self) -> str | None:
        """Ask the Hub whether the models that the vocabulary comes from are public, and name one that is not."""
        names = self.provenance["hub_models"] if self.provenance and self.tokenizer is not None else ()
        private = next((name for name in names if not is_public_model(name)), None)
        return private and f"the vocabulary comes from {private}, which is not public"


def _is_local(name: str) -> bool:
    return Path(name).expanduser().exists()


def _is_benchmark(data: Mapping[str, Any]) -> bool:
    """Whether the data is a known benchmark. Another Hub data set may be private, even if it is read like GLUE."""
    return (benchmark := benchmark_of(data)) is not None and data.get("hub_id") in (None, benchmark.hub_id)


def _checksum(tokenizer: PreTrainedTokenizerBase) -> str:
    """Hash a tokenizer's vocabulary, and the second one that it may carry for a contextual model."""
    vocabularies = [sorted(tokenizer.get_vocab()), (tokenizer.init_kwargs.get("pieces") or {}).get("tokenizer")]
    return hashlib.sha256(json.dumps(vocabularies).encode()).hexdigest()[:12]
