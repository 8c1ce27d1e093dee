"""The parameters of the pipelines that write text."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import given_values, option

_MAX_BEAMS = 1000
_OF_SUBCLASSES = ("num_return_sequences", "max_length")  # the arguments of `generate` that only some pipelines take
_RANGES = {
    "num_beams": (1, _MAX_BEAMS),
    "num_return_sequences": (1, _MAX_BEAMS),
    "max_new_tokens": (1, 100_000),
    "top_k": (0, float("inf")),
    "top_p": (0, 1),
    "temperature": (1e-6, float("inf")),
}


@dataclass(frozen=True, kw_only=True)
class SearchParameters:
    """How text is written. Each is an argument of `generate`, whose default is the model's."""

    num_beams: int | None = option("The width of the search. By default the model's, or for a translator 4.")
    length_penalty: float | None = option("Above 1 favours longer texts.")
    max_new_tokens: int | None = option("The most tokens to write. For a translator 3n + 10 after n tokens.")
    min_new_tokens: int | None = option("The fewest tokens to write.")
    repetition_penalty: float | None = option("Above 1 makes tokens that have occurred less likely.")
    no_repeat_ngram_size: int | None = option("Never repeat an n-gram of this size.")
    do_sample: bool | None = option("Draw each token at random.")
    temperature: float | None = option("What the logits are then divided by.")
    top_k: int | None = option("Draw only from so many likeliest tokens.")
    top_p: float | None = option("Draw only from the likeliest tokens that have this share together.")

    def __post_init__(self) -> None:
        check_ranges(vars(self))

    @property
    def search(self) -> dict[str, Any]:
        """Those of the fields that are set and are arguments of `generate`."""
        names = (*(field.name for field in fields(SearchParameters)), *_OF_SUBCLASSES)
        return given_values(self, (name for name in names if name in vars(self)))


def check_ranges(search: Mapping[str, Any]) -> None:
    """Refuse arguments of `generate` that are out of range."""
    for name, (least, most) in _RANGES.items():
        if (value := search.get(name)) is not None and not least <= value <= most:
            raise UserError(f"--{name} {value} must be from {least:g} to {most:g}.")
    if (penalty := search.get("repetition_penalty")) is not None and not penalty > 0:
        raise UserError(f"--repetition_penalty {penalty} must be above 0.")


def one_line(text: str) -> str:
    """Replace the line breaks in a text by spaces."""
    return " ".join(text.splitlines())
