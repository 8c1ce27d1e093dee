"""Giving each word its space, for vocabularies whose tokens carry one: those of RoBERTa, XLM-R, Llama and Qwen.

A word is encoded alone, so its space is not in its text. Some backends add one to every word, even to each Chinese
character, and others add none.
"""

import json
from typing import Any

from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from hf_reprlearn.text.typography import UNSPACED

_ADDING_SPACE: dict[str, dict[str, Any]] = {
    "ByteLevel": {"add_prefix_space": False},
    "Metaspace": {"prepend_scheme": "never"},
}
_IN_THE_WAY = ("Prepend", "Strip", "WhitespaceSplit")
_SPACE_FIRST = {"type": "Prepend", "prepend": " "}
_BUT_NOT_IF_UNSPACED = {"type": "Replace", "pattern": {"Regex": rf"\A (?=[{UNSPACED}])"}, "content": ""}


def space_words(backend: Tokenizer, in_every_script: bool) -> None:
    """Have a backend put a space before each word, if its vocabulary marks spaces.

    Without `in_every_script`, a word of a script that is written without spaces gets none.
    """
    normalizing = _steps(backend.normalizer, "normalizers")
    splitting = _steps(backend.pre_tokenizer, "pretokenizers")
    if not any(step["type"] in _ADDING_SPACE or step.get("content") == "▁" for step in normalizing + splitting):
        return
    if in_every_script and isinstance(backend.pre_tokenizer, ByteLevel):
        backend.pre_tokenizer.add_prefix_space = True
        return
    if in_every_script and any(step.get("prepend_scheme") == "always" for step in splitting):
        return
    normalizing, splitting = (
        [step | _ADDING_SPACE.get(step["type"], {}) for step in steps if step["type"] not in _IN_THE_WAY]
        for steps in (normalizing, splitting)
    )
    spacing = [_SPACE_FIRST] if in_every_script else [_SPACE_FIRST, _BUT_NOT_IF_UNSPACED]
    parts = {
        "normalizer": {"type": "Sequence", "normalizers": spacing + normalizing},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitting},
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    }
    built = Tokenizer.from_str(json.dumps(parts))
    backend.normalizer, backend.pre_tokenizer = built.normalizer, built.pre_tokenizer
    if hasattr(backend.post_processor, "trim_offsets"):  # which would take the added space for the word's first letter
        backend.post_processor.trim_offsets = False


def _steps(component: Any, key: str) -> list[dict[str, Any]]:
    """List the steps of a normalizer or a pre-tokenizer, as tokenizer.json has them."""

    def flat(step: dict[str, Any]) -> list[dict[str, Any]]:
        return [each for inner in step[key] for each in flat(inner)] if step["type"] == "Sequence" else [step]

    return [] if component is None else flat(json.loads(component.__getstate__()))
