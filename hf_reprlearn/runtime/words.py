"""From a pipeline's input to its sentences and words."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.texts import check_text, is_words, join_words
from hf_reprlearn.text.sentences import SPLIT_RULES, check_split_rule, sentence_offsets
from hf_reprlearn.text.split_texts import SplitTexts, split_texts
from hf_reprlearn.text.splitting import SplitText, Splitting
from hf_reprlearn.text.words import SPACE_PATTERN, Words, find_matches
from hf_reprlearn.tokenization.stock_pieces import BY_CHARACTER, in_pieces
from hf_reprlearn.tokenization.word_rules import WordRules


@dataclass(frozen=True, kw_only=True)
class WordParameters:
    """Splitting a text into sentences and words."""

    is_split_into_words: bool = option("Split words only at spaces.", False)
    split_into: str | Callable | None = option(
        f"What a text is split into: {', '.join(SPLIT_RULES)}. By default as the model was trained."
    )

    def __post_init__(self) -> None:
        check_split_rule(self.split_into)


def split_text(item: Any, tokenizer: WordRules, parameters: WordParameters) -> SplitText:
    """Check a text and split it by the tokenizer's rules. Words that arrive split are by default one sentence."""
    if not (isinstance(item, str) or (parameters.is_split_into_words and is_words(item))):
        raise UserError(f"The pipeline got {item!r:.60}. Give it text, or words with is_split_into_words=True.")
    if parameters.is_split_into_words:
        text, words = (
            (item, find_matches(check_text(item), SPACE_PATTERN)) if isinstance(item, str) else join_words(item)
        )
        starts = [start for start, _ in words.offsets]
        parts = sentence_offsets(text, parameters.split_into or "none")
        edges = sorted({*(bisect_left(starts, start) for start, _ in parts), len(starts)})
        return SplitText(text, [Words(words.words[a:b], words.offsets[a:b]) for a, b in pairwise(edges)])
    splitting = splitting_of(tokenizer, parameters)
    if not _needs_pieces(item, tokenizer):
        return splitting(check_text(item))
    return in_pieces(splitting._replace(cuts=BY_CHARACTER)(check_text(item)), tokenizer)


def splitting_of(tokenizer: WordRules, parameters: WordParameters) -> Splitting:
    """Return the tokenizer's rules for raw text, with the caller's `split_into` if there is one."""
    splitting = tokenizer.splitting
    return splitting if parameters.split_into is None else splitting._replace(split_into=parameters.split_into)


def checked_text(item: Any, tokenizer: WordRules, parameters: WordParameters) -> str | SplitText:
    """Check a text for `split_together`. Split it now if that needs the tokenizer, or if its split may be refused."""
    is_raw = isinstance(item, str) and not parameters.is_split_into_words
    if is_raw and not callable(parameters.split_into) and not _needs_pieces(item, tokenizer):
        return check_text(item)
    return split_text(item, tokenizer, parameters)


def split_together(items: Sequence[str | SplitText], splitting: Splitting) -> SplitTexts:
    """Split the results of `checked_text`."""
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) == len(items):
        return split_texts(texts, splitting)
    return SplitTexts.of([splitting(item) if isinstance(item, str) else item for item in items])


def _needs_pieces(text: str, tokenizer: WordRules) -> bool:
    return not text.isascii() and bool(tokenizer.init_kwargs.get("as_stock"))
