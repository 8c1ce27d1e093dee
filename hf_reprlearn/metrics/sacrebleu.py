"""sacreBLEU's two scores as `evaluate.Metric`s."""

from typing import Any

import evaluate
from datasets import Features, List, Value
from sacrebleu.metrics import BLEU, CHRF

from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.translation import bleu_tokenizer


def _describe(description: str, citation: str) -> evaluate.MetricInfo:
    text = Value("string")
    layouts = [Features(predictions=text, references=references) for references in (List(text), text)]
    return evaluate.MetricInfo(description=description, citation=citation, features=layouts)


def _streams(references: list[Any]) -> list[list[str]]:
    """Turn each prediction's references into one list for each translator, as sacreBLEU takes them."""
    rows = [[row] if isinstance(row, str) else row for row in references]
    if len(set(map(len, rows))) != 1 or not rows[0]:
        raise UserError("Every prediction needs the same number of references, one or more.")
    return [list(stream) for stream in zip(*rows, strict=True)]


class SacreBleu(evaluate.Metric):
    """Predictions are plain texts. Each has one reference, or a list of them.

    Without `tokenize`, the tokenizer is that of `trg_lang`, or else of the references' script.
    """

    def _info(self) -> evaluate.MetricInfo:
        return _describe("BLEU on detokenised text.", "Post 2018, A Call for Clarity in Reporting BLEU Scores")

    def _compute(
        self, predictions: list[str], references: list[Any], use_effective_order: bool = False, **options: Any
    ) -> dict[str, Any]:
        streams = _streams(references)
        if options.get("tokenize") is None:
            texts = (text for stream in streams for text in stream if text)
            options["tokenize"] = bleu_tokenizer(texts, options.pop("trg_lang", None))
        result = BLEU(effective_order=use_effective_order, **options).corpus_score(predictions, streams)
        names = ("score", "counts", "totals", "precisions", "bp", "sys_len", "ref_len")
        return {name: getattr(result, name) for name in names}


class Chrf(evaluate.Metric):
    """Likewise. With `word_order=2` it is chrF++."""

    def _info(self) -> evaluate.MetricInfo:
        return _describe("The F-score of character n-grams.", "Popović 2015, chrF")

    def _compute(self, predictions: list[str], references: list[Any], **options: Any) -> dict[str, Any]:
        result = CHRF(**options).corpus_score(predictions, _streams(references))
        return {name: getattr(result, name) for name in ("score", "char_order", "word_order", "beta")}
