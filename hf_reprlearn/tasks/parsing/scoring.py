"""Scoring a parser on a treebank: with its words, with its sentences, and from its running text."""

from collections.abc import Iterable, Sequence
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.metrics.parsing import parsing_scores
from hf_reprlearn.runtime.parsing.parser import Parser
from hf_reprlearn.runtime.parsing.predictor import ParsingParameters, ParsingPredictor, Text, as_parsed
from hf_reprlearn.tasks.parsing.data import PARAGRAPH_GAP, is_tokenised, sentence_of
from hf_reprlearn.text.parsed import ParsedSentence

SCORES = ("las", "uas", "clas", "upos")


def with_gold_words(parser: Parser, dataset: Dataset) -> dict[str, float]:
    """Score a parser that is given the treebank's sentences and words."""
    return _scores_with_gold_words(parser, list(map(sentence_of, iter_rows(dataset))), None)


def _scores_with_gold_words(parser: Parser, gold: Sequence[ParsedSentence], decoding: str | None) -> dict[str, float]:
    parses = zip(gold, parser((each.words for each in gold), decoding), strict=True)
    scores = parsing_scores(
        gold, [each._replace(tags=p.tags, heads=p.heads, relations=p.relations) for each, p in parses]
    )
    return {name: scores[name] for name in SCORES}


def all_scores(parser: Parser, dataset: Dataset, decoding: str | None = None) -> dict[str, Any]:
    """Score a parser with gold words, with gold sentences alone (`raw_sentences`), and on `raw_text`."""
    gold, predictor = list(map(sentence_of, iter_rows(dataset))), ParsingPredictor()
    predictor.parser = parser

    def from_text(texts: Iterable[str], split_into: str | None) -> dict[str, float]:
        results = predictor.run(map(Text, texts), ParsingParameters(decoding=decoding, split_into=split_into))
        return parsing_scores(gold, [as_parsed(sentence) for sentences in results for sentence in sentences])

    scores: dict[str, Any] = _scores_with_gold_words(parser, gold, decoding)
    if not is_tokenised(dataset):
        scores["raw_sentences"] = from_text((each.text for each in gold), "none")
        scores["raw_text"] = from_text(paragraphs(gold, dataset["gap"][:]), None)
    return scores | {"sentences": len(gold)}


def paragraphs(sentences: Sequence[ParsedSentence], gaps: Sequence[str]) -> list[str]:
    """Join sentences into the running text that they came from."""
    return "".join(each.text + gap for each, gap in zip(sentences, gaps, strict=True)).split(PARAGRAPH_GAP)
