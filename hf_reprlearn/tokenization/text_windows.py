"""Splitting a text, a pair or a multiple choice that is too long for a model into examples that each fit."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.tokenization.encoded_texts import Example

CountTokens = Callable[[list[Example]], list[int]]
"""Gives the tokens of each example, with the special ones."""

_UNITS = re.compile(r"\s*\S{1,32}|\s+")  # a word, or a stretch of a script without spaces


class TextWindow(NamedTuple):
    """An example that fits, and the `tokens` of its texts, by which it is weighted."""

    example: Example
    tokens: int


def text_windows(example: Example, count: CountTokens, window: int, prompt: str = "") -> list[TextWindow]:
    """Cover an example with the fewest windows of about equal size, which end between words and do not overlap.

    In a pair, a text that needs at most half of the room stands whole in every window. If both need more, each has
    half, and parts at the same relative place are read together, so the work stays linear. Choices are second texts.

    Args:
        example: Its other fields, such as the label, are copied to each window.
        count: Counts tokens as the model's tokenizer does.
        window: The most tokens in one example.
        prompt: What opens the first text of each window.
    """
    first, plain = _Splitter(count, prompt), _Splitter(count, "")
    seconds = example.get("choices") or ([example["text_pair"]] if "text_pair" in example else [])
    room = window - first.overhead
    if seconds:
        room -= count([{"text": "a", "text_pair": "a"}])[0] - plain.overhead - 2 * plain.sizes(["a"])[0]
    if room < 1 + bool(seconds):
        raise UserError(f"A window of {window} tokens has no room for text. Raise --max_seq_length.")
    second_room = 0
    if seconds:
        second_room = min(max(plain.sizes(seconds)), max(room // 2, room - first.sizes([example["text"]])[0]))
    sides = [first.parts(example["text"], room - second_room), *(plain.parts(text, second_room) for text in seconds)]
    windows, total = [], max(map(len, sides))
    for number in range(total):
        (text, *others), (size, *sizes) = zip(*(side[number * len(side) // total] for side in sides), strict=True)
        texts = {"choices": others} if "choices" in example else dict(zip(["text_pair"], others, strict=False))
        windows.append(TextWindow({**example, "text": prompt + text, **texts}, max(size + max(sizes, default=0), 1)))
    return windows


class _Splitter:
    """Splits single texts. It needs only counts, so every tokenizer serves, and an export splits as its original."""

    def __init__(self, count: CountTokens, prompt: str) -> None:
        self.count, self.prompt = count, prompt
        self.specials, self.overhead = count([{"text": ""}, {"text": prompt}])

    def sizes(self, texts: list[str]) -> list[int]:
        """Count the tokens that each text adds to the prompt and the special tokens."""
        return [size - self.overhead for size in self.count([{"text": self.prompt + text} for text in texts])]

    def parts(self, text: str, room: int) -> list[tuple[str, int]]:
        """Return parts of at most `room` tokens, each with its size."""
        if (size := self.sizes([text])[0]) <= room:
            return [(text, size)]
        return list(self._checked(list(self._packed(_UNITS.findall(text), max(room, 1))), room)) or [("", 0)]

    def _packed(self, units: list[str], room: int) -> Iterator[str]:
        """Join units into parts of about equal size, going by the tokens that each unit has alone."""
        distinct = list(dict.fromkeys(units))
        counts = dict(zip(distinct, self.count([{"text": unit} for unit in distinct]), strict=True))
        before, start = list(accumulate((counts[unit] - self.specials for unit in units), initial=0)), 0
        while start < len(units):
            left, end = before[-1] - before[start], len(units)
            if left > room:
                even = bisect_left(before, before[start] + left / math.ceil(left / room))
                end = max(min(even, bisect_right(before, before[start] + room) - 1), start + 1)
            yield "".join(units[start:end])
            start = end

    def _checked(self, parts: list[str], room: int) -> Iterator[tuple[str, int]]:
        """Count the parts as they will be read, and halve any that is still too long."""
        if not (parts := list(filter(None, map(str.strip, parts)))):
            return
        for part, size in zip(parts, self.sizes(parts), strict=True):
            if size <= room or len(part) == 1:
                yield part, size
            else:
                pieces = units if len(units := _UNITS.findall(part)) > 1 else list(part)
                middle = len(pieces) // 2
                yield from self._checked(["".join(pieces[:middle]), "".join(pieces[middle:])], room)
