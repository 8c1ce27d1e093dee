"""Scoring given translations, and choosing among those of another system (Sutskever et al. 2014, section 3.2)."""

import math
from collections.abc import Sequence
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.translation import TASK
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.pipeline_loading import pipeline
from hf_reprlearn.tasks.translation.nbest import candidates_of


def score_translations(
    model: ModelSource, sources: str | Sequence[str], translations: str | Sequence[str], **options: Any
) -> list[dict[str, Any]]:
    """Score given translations with a translation model.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        sources: One text or several.
        translations: The translation of each.
        **options: Arguments of `pipeline`, and parameters of the translation pipeline.

    Returns:
        A dictionary for each pair: the `translation_text`, its `score`, which is log p(translation | source), and its
            number of `tokens`.

    Examples:
        >>> (scored,) = hf_reprlearn.score_translations("my-translator", "the cat", "die Katze")
        >>> scored["score"] < 0 < scored["tokens"]
        True
    """
    sources, translations = ([side] if isinstance(side, str) else side for side in (sources, translations))
    if len(sources) != len(translations):
        raise UserError(f"There are {len(sources):,} sources, but {len(translations):,} translations.")
    return list(pipeline(TASK, model, **options).score(zip(sources, translations, strict=True)))


def rerank(
    model: ModelSource,
    sources: Sequence[str],
    nbest: Sequence[Sequence[Any]],
    *,
    weight: float = 0.5,
    length_penalty: float = 0.0,
    **options: Any,
) -> list[list[dict[str, Any]]]:
    """Sort another system's candidate translations with the help of a translation model.

    A candidate's score is `weight * model_score + (1 - weight) * nbest_score`.

    Args:
        model: A folder, a Hub id or a loaded model.
        sources: The texts that were translated.
        nbest: For each source a list of candidates: texts, `(text, score)` pairs, or dictionaries with
            `translation_text` and `score`. Without scores the model decides alone.
        weight: The model's share, from 0 to 1. The paper takes the even average.
        length_penalty: `model_score` is the log-probability divided by the number of tokens to this power.
        **options: Arguments of `pipeline`, and parameters of the translation pipeline.

    Returns:
        For each source its candidates, best first, each with its `translation_text`, `score`, `model_score`,
            `nbest_score` and number of `tokens`.

    Examples:
        >>> (ranked,) = hf_reprlearn.rerank("my-translator", ["the cat"], [[("der Hund", -900), ("die Katze", -1)]])
        >>> [candidate["translation_text"] for candidate in ranked]
        ['die Katze', 'der Hund']
    """
    if not 0 <= weight <= 1:
        raise UserError(f"--weight {weight} must be from 0 to 1.")
    if not math.isfinite(length_penalty) or abs(length_penalty) > 10:
        raise UserError(f"--length_penalty {length_penalty} must be from -10 to 10.")
    if isinstance(sources, str):
        raise UserError("Give a list of sources, and a list of candidates for each.")
    if len(sources) != len(nbest):
        raise UserError(f"There are {len(sources):,} sources, but {len(nbest):,} lists of candidates.")
    lists = [candidates_of(items, f"Source {number}") for number, items in enumerate(nbest, 1)]
    for number, (source, candidates) in enumerate(zip(sources, lists, strict=True), 1):
        if not candidates and str(source).strip():
            raise UserError(f"Source {number} has no candidate.")
    pairs = ((source, each.text) for source, candidates in zip(sources, lists, strict=True) for each in candidates)
    scored, results = iter(list(pipeline(TASK, model, **options).score(pairs))), []
    for candidates in lists:
        ranked = []
        for candidate, found in zip(candidates, scored, strict=False):
            own = found["score"] / found["tokens"] ** length_penalty
            score = own if candidate.score is None else weight * own + (1 - weight) * candidate.score
            ranked.append(found | {"score": score, "model_score": own, "nbest_score": candidate.score})
        results.append(sorted(ranked, key=lambda each: -each["score"]))
    return results
