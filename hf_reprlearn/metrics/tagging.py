"""Scores of predicted tags: conlleval's span precision, recall and F1, and the accuracy over words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.schemes import (
    OUTSIDE,
    UNKNOWN_TAG,
    Scheme,
    Span,
    may_follow,
    scheme_of,
    spans_from_tags,
    split_tag,
)


def score_tags(
    predictions: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    *,
    strict: bool = False,
    spans: bool | None = None,
) -> dict[str, Any]:
    """Score predicted tags against reference tags. Every score is between 0 and 1, and is 0 when its denominator is.

    Words whose reference is "?" are not scored, and are counted in `unlabelled_words`. Spans on both sides are cut at
    such words, and each labelled piece is compared as a span: against "B-X ? O", both "B-X I-X O" and "B-X O O" are
    right. A predicted span that covers only unlabelled words is neither right nor wrong.

    Args:
        predictions: A list of tags for each sentence.
        references: The gold tags, in the same shape.
        strict: Count only well-formed spans, as in seqeval's strict mode. Predictions must then be BIOES if either
            side uses it, and otherwise BIO. By default a tag that cannot continue a span opens one, as in conlleval.
        spans: Whether the tags mark spans, or are word classes. By default the references decide, or the predictions
            if the references are all "O".

    Returns:
        `accuracy`. For span tags also `precision`, `recall` and `f1`, those three and the `number` of reference spans
            in `per_type`, the count of `ill_formed` predicted sentences, and the `mode`.
    """
    _check(predictions, references)
    pairs = Counter(zip(chain.from_iterable(predictions), chain.from_iterable(references), strict=True))
    unlabelled = sum(count for (_, reference), count in pairs.items() if reference == UNKNOWN_TAG)
    agreed = sum(count for (predicted, reference), count in pairs.items() if predicted == reference != UNKNOWN_TAG)
    scores: dict[str, Any] = {"accuracy": _ratio(agreed, pairs.total() - unlabelled)}
    predicted_tags, reference_tags = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    if spans is None:
        telling = reference_tags - {OUTSIDE, UNKNOWN_TAG} or predicted_tags - {OUTSIDE, UNKNOWN_TAG}
        spans = not telling or scheme_of(telling) is not None
    if spans:
        predicted_scheme = _scheme(predicted_tags | reference_tags)
        found, expected, correct = Counter[str](), Counter[str](), Counter[str]()
        for predicted_spans, reference_spans in paired_spans(predictions, references, strict):
            found.update(span.type for span in predicted_spans)
            expected.update(span.type for span in reference_spans)
            correct.update(span.type for span in predicted_spans & reference_spans)
        scores = precision_recall_f1(correct.total(), found.total(), expected.total()) | scores
        scores["per_type"] = scores_by_type(correct, found, expected)
        scores["ill_formed"] = sum(not _is_well_formed(predicted, predicted_scheme) for predicted in predictions)
        scores["mode"] = "strict" if strict else "conlleval"
    if unlabelled:
        scores["unlabelled_words"] = unlabelled
    return scores


def paired_spans(
    predictions: Sequence[Sequence[str]], references: Sequence[Sequence[str]], strict: bool
) -> Iterator[tuple[set[Span], set[Span]]]:
    """Yield each sentence's predicted spans and its reference spans, as `score_tags` counts them."""
    predicted_tags, reference_tags = set(chain.from_iterable(predictions)), set(chain.from_iterable(references))
    predicted_scheme, reference_scheme = _scheme(predicted_tags | reference_tags), _scheme(reference_tags)
    for predicted, reference in zip(predictions, references, strict=True):
        found = _labelled_parts(_spans(predicted, predicted_scheme, strict), reference)
        yield set(found), set(_spans(reference, reference_scheme, strict))


def _check(predictions: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> None:
    if len(predictions) != len(references):
        raise UserError(f"{len(predictions)} predictions for {len(references)} references. Give one for each sentence.")
    for index, pair in enumerate(zip(predictions, references, strict=True)):
        for tags in pair:
            if isinstance(tags, str) or not isinstance(tags, Iterable) or not all(isinstance(t, str) for t in tags):
                raise UserError(f"Sentence {index} is {tags!r:.60}. Give each sentence as a list of tag names.")
        if len(pair[0]) != len(pair[1]):
            raise UserError(
                f"Sentence {index} has {len(pair[0])} predicted tags for {len(pair[1])} words. Give one for each word."
            )


def _scheme(tags: set[str]) -> Scheme:
    return scheme_of(tag for tag in tags if split_tag(tag)[1]) or "bio"


def _spans(tags: Sequence[str], scheme: Scheme, strict: bool) -> Iterator[Span]:
    """Read spans; if `strict`, only those that are properly opened and closed, or may be by an unlabelled word."""
    for span in spans_from_tags(tags):
        opened = split_tag(tags[span.start])[0] in "BS" or UNKNOWN_TAG in tags[max(span.start - 1, 0) : span.start]
        closed = split_tag(tags[span.end - 1])[0] in "ES" or UNKNOWN_TAG in tags[span.end : span.end + 1]
        if not strict or (opened and (closed or scheme == "bio")):
            yield span


def _labelled_parts(spans: Iterable[Span], reference: Sequence[str]) -> Iterator[Span]:
    for start, end, span_type in spans:
        for labelled, run in groupby(range(start, end), lambda position: reference[position] != UNKNOWN_TAG):
            if labelled:
                positions = list(run)
                yield Span(positions[0], positions[-1] + 1, span_type)


def _is_well_formed(tags: Sequence[str], scheme: Scheme) -> bool:
    return all(may_follow(previous, tag, scheme) for previous, tag in pairwise([OUTSIDE, *tags, OUTSIDE]))


def precision_recall_f1(correct: int, found: int, expected: int) -> dict[str, Any]:
    return {
        "precision": _ratio(correct, found),
        "recall": _ratio(correct, expected),
        "f1": _ratio(2 * correct, found + expected),
    }


def scores_by_type(correct: Counter[str], found: Counter[str], expected: Counter[str]) -> dict[str, dict[str, Any]]:
    return {
        name: precision_recall_f1(correct[name], found[name], expected[name]) | {"number": expected[name]}
        for name in sorted(found | expected)
    }


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
