"""Translating and scoring texts of any length, part by part. The pipeline, validation and `evaluate` all do it here."""

import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.translation.combining import best_combinations, combined
from hf_reprlearn.runtime.translation.sentences import TEXTS_AT_ONCE, SentenceTranslator
from hf_reprlearn.text.passages import Passages, beginning_of, passages_of
from hf_reprlearn.text.sentences import Splitter
from hf_reprlearn.text.typography import without_marks

logger = logging.getLogger(__name__)

Result = dict[str, Any]


class DocumentTranslator:
    """Gives a `SentenceTranslator` the parts of each text, and makes one result of theirs.

    Args:
        translator: Runs the model.
        split_into: A rule of `sentence_offsets`. Under any rule, a part that exceeds the window is divided further.
        truncation: Read only as much of each text as one window holds. The result then has `"truncated": True`.
    """

    def __init__(self, translator: SentenceTranslator, split_into: str | Splitter, truncation: bool = False) -> None:
        self.translator = translator
        self.split_into = split_into
        self.truncation = truncation
        self.fits = functools.lru_cache(TEXTS_AT_ONCE)(translator.fits)
        self.truncated = self.unfinished = self.divided = 0

    def read(self, text: str) -> tuple[Passages, bool]:
        """Return a source's parts, and whether its end was cut off."""
        text = without_marks(text).strip()
        kept = beginning_of(text, self.fits) if self.truncation else text
        return passages_of(kept, self.split_into).within(self.fits), kept != text

    def translate(
        self,
        texts: Sequence[str],
        search: Mapping[str, Any],
        *,
        scores: bool | None = None,
        align: bool = False,
        clean_up: bool = False,
    ) -> list[list[Result]]:
        """Return the translations of each text, best first.

        Args:
            texts: The sources.
            search: Arguments of `generate`, which apply to each part.
            scores: Add `score` and `tokens`. By default only to n-best lists.
            align: Add those and the `alignment`.
            clean_up: The tokenizer's `clean_up_tokenization_spaces`.
        """
        sources = [self.read(text) for text in texts]
        parts = [part for passages, _ in sources for part in passages.parts]
        count = self.translator.search_options(search)["num_return_sequences"]
        samples = search.get("do_sample", self.translator.saved_search.get("do_sample"))
        is_shared = not samples and not search.get("streamer")  # then a part that recurs is translated once
        asked = list(dict.fromkeys(parts)) if is_shared else parts
        found = self.translator.translate(asked, search, clean_up)
        shows_scores = align or (count > 1 if scores is None else scores)
        if shows_scores or (count > 1 and len(parts) > len(texts)):  # the combinations are ranked by them
            flat = list(chain.from_iterable(found))
            repeated = [part for part in asked for _ in range(count)]
            written = [each["translation_text"] for each in flat]
            for each, more in zip(flat, self.translator.score(repeated, written, align), strict=True):
                each.update(more)
        waiting = map(dict(zip(asked, found, strict=True)).__getitem__, parts) if is_shared else iter(found)
        results = []
        for passages, is_cut in sources:
            lists = list(islice(waiting, len(passages.parts)))
            choices = zip(*lists, strict=True) if samples or 1 in (count, len(lists)) else best_combinations(lists)
            results.append([_translation(passages, chosen, is_cut, shows_scores) for chosen in choices])
            self.divided += len(lists) > 1
            self.truncated += is_cut
            self.unfinished += sum("unfinished" in each for each in results[-1])
        return results

    def score(self, pairs: Sequence[tuple[str, str]], align: bool = False) -> Iterator[Result]:
        """Yield the result of each (source, translation). The pairs before one that is refused still come first."""
        paired, refusal = [], None
        try:
            for source, target in pairs:
                paired.append(self._paired(without_marks(source).strip(), target.strip()))
        except UserError as error:
            refusal = error
        sources, targets = ([part for pair in paired for part in pair[side].parts] for side in (0, 1))
        waiting = iter(self.translator.score(sources, targets, align))
        for (_, target), (of_source, of_target) in zip(pairs, paired, strict=False):
            result = combined(list(islice(waiting, len(of_source.parts))), of_source.gaps, of_target.gaps)
            self.truncated += "truncated" in result
            yield {"translation_text": target} | result
        if refusal:
            raise refusal

    def warn(self) -> None:
        """Warn of the texts that were truncated, and of the translations that hit their limit."""
        if self.truncated:
            window = self.translator.window
            logger.warning("Texts that are cut to the model's window: %d. It has %d tokens.", self.truncated, window)
        if self.unfinished:
            logger.warning("Translations that stopped at their limit, --max_new_tokens: %d.", self.unfinished)

    def _paired(self, source: str, target: str) -> tuple[Passages, Passages]:
        """Split both sides alike: by the rule if it gives them as many parts, or else into paragraphs, or not."""
        fits = self.translator.fits_pair
        if self.truncation and not fits(source, target):
            return passages_of(source, "none"), passages_of(target, "none")
        for rule in ["none"] if self.split_into == "none" else [self.split_into, "paragraphs", "none"]:
            first, second = passages_of(source, rule), passages_of(target, rule)
            if len(first.parts) == len(second.parts) and all(map(fits, first.parts, second.parts)):
                return first, second
        raise UserError(
            f"The source {source!r:.60} and its translation exceed the model's window of {self.translator.window} "
            "tokens, and do not split into as many sentences or paragraphs that fit. Give shorter pairs, or "
            "--truncation to score only their beginnings."
        )


def _translation(passages: Passages, chosen: Sequence[Result], is_cut: bool, shows_scores: bool) -> Result:
    result = {
        "translation_text": passages.joined([each["translation_text"] for each in chosen]),
        "translation_token_ids": [token for each in chosen for token in each["translation_token_ids"]],
    }
    hidden = () if shows_scores else ("score", "tokens")
    result |= {key: value for key, value in combined(chosen, passages.gaps, passages.gaps).items() if key not in hidden}
    return result | ({"truncated": True} if is_cut else {})
