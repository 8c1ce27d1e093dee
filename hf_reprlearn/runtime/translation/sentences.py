"""What every backend of translation offers, and the rules of the search that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.search import check_ranges

TEXTS_AT_ONCE = 1000
MOST_TOKENS = 100_000
"""The positions of a model that has no limit."""

_USUAL_WINDOW = 512  # if neither the tokenizer nor the model has one
_USUAL_BEAMS = 4  # as in Vaswani et al. 2017, and in the pipeline of transformers 4


def completed_search(given: Mapping[str, Any], saved: Mapping[str, Any], positions: int) -> dict[str, Any]:
    """Check and complete the arguments of `generate`, for a model with this `saved` generation config."""
    check_ranges({key: given.get(key) for key in ("num_beams", "num_return_sequences", "repetition_penalty")})
    for key in given.keys() & {"max_length", "max_new_tokens"}:
        if not 1 + (key == "max_length") <= given[key] <= positions:
            raise UserError(f"--{key} {given[key]} must leave room for from 1 to {positions:,} tokens.")
    wanted, samples = given.get("num_return_sequences", 1), given.get("do_sample", saved.get("do_sample"))
    beams = given.get("num_beams", 1 if samples else max(saved.get("num_beams") or _USUAL_BEAMS, wanted))
    if wanted > beams and not (samples and beams == 1):
        raise UserError(f"--num_return_sequences {wanted} needs at least as many beams, but --num_beams is {beams}.")
    unused = {"length_penalty": 1.0, "early_stopping": False} if beams == 1 else {}  # or transformers warns of them
    return {**given, "num_beams": beams, "num_return_sequences": wanted, "return_dict_in_generate": False} | unused


class SentenceTranslator(ABC):
    """Translates and scores texts that are each one input of the model.

    Args:
        saved_search: The fields of the model's generation config.
        positions: The most tokens that the model can read or write.
        tokenizer_window: The tokenizer's `model_max_length`.

    Attributes:
        window: The most tokens of a source.
        target_window: The most tokens of a translation that is to be scored.
    """

    def __init__(self, saved_search: Mapping[str, Any], positions: int, tokenizer_window: int) -> None:
        self.saved_search, self.positions = saved_search, positions
        window = min(tokenizer_window, positions)
        self.window = window if window < MOST_TOKENS else _USUAL_WINDOW
        self.target_window = self.usual_limit(self.window)

    def usual_limit(self, source_tokens: int) -> int:
        """Return the most tokens to write: 3n + 10 for a source of n, within the model's positions."""
        return min(3 * source_tokens + 10, self.positions - 1)

    def search_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Complete the arguments of `generate`: as many beams as the model was saved with, and none for sampling."""
        return completed_search(given, self.saved_search, self.positions)

    @abstractmethod
    def fits(self, source: str) -> bool:
        """Whether the window holds a source, with the prefix and the special tokens."""

    @abstractmethod
    def fits_pair(self, source: str, target: str) -> bool:
        """Whether `score` reads both sides whole."""

    @abstractmethod
    def translate(
        self, texts: Sequence[str], options: Mapping[str, Any], clean_up: bool = False
    ) -> list[list[dict[str, Any]]]:
        """Give each text its `translation_text` and `translation_token_ids`, best first, and any `unfinished`."""

    @abstractmethod
    def score(self, sources: Sequence[str], targets: Sequence[str], align: bool = False) -> list[dict[str, Any]]:
        """Give each pair its `score` and `tokens`, any `truncated`, and if asked its `alignment`."""
