"""BLEU (Papineni et al. 2002) and chrF (Popović 2015) on plain text, as sacreBLEU (Post 2018) computes them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from transformers import EvalPrediction, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError

BLEU_TOKENIZERS = ("13a", "intl", "zh", "char", "none")  # those that need no further package or download
_LONGEST = (10, 15, 20, 30, 40, 50)  # the most source words in each group of lengths


def bleu_of(tokenize: str = "13a") -> BLEU:
    if tokenize not in BLEU_TOKENIZERS:
        raise UserError(f"--bleu_tokenize {tokenize} is not one of {', '.join(BLEU_TOKENIZERS)}.")
    return BLEU(tokenize=tokenize, force=True)


def corpus_scores(
    sources: Sequence[str], translations: Sequence[str], references: Sequence[str], tokenize: str = "13a"
) -> dict[str, Any]:
    """Return both scores, from 0 to 100, with their signatures, and BLEU for each group of source lengths in words."""
    bleu, chrf = bleu_of(tokenize), CHRF()
    whole = bleu.corpus_score(translations, [references])
    scores = {
        "bleu": whole.score,
        "chrf": chrf.corpus_score(translations, [references]).score,
        "length_ratio": whole.ratio,
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
    }
    groups: dict[int, list[int]] = {}
    for index, source in enumerate(sources):
        groups.setdefault(bisect_left(_LONGEST, len(source.split())), []).append(index)
    by_length = {}
    for group, rows in sorted(groups.items()):
        name = f"{(0, *_LONGEST)[group] + 1}" + (f"-{_LONGEST[group]}" if group < len(_LONGEST) else "+")
        score = bleu.corpus_score([translations[row] for row in rows], [[references[row] for row in rows]]).score
        by_length[name] = {"bleu": score, "examples": len(rows)}
    return scores | {"bleu_by_length": by_length}


def decode(tokenizer: PreTrainedTokenizerBase, rows: Any) -> list[str]:
    """Turn rows of ids, which `Trainer` may have padded with -100, into texts without their outer white space."""
    ids = [row[row >= 0].tolist() for row in np.asarray(rows)]
    texts = tokenizer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return [text.strip() for text in texts]


class TranslationMetrics:
    """The `compute_metrics` of a `Seq2SeqTrainer` with `predict_with_generate`. The references are the labels."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, tokenize: str = "13a") -> None:
        self.tokenizer = tokenizer
        self.tokenize = tokenize

    def __call__(self, prediction: EvalPrediction) -> dict[str, float]:
        return self.score(decode(self.tokenizer, prediction.predictions), decode(self.tokenizer, prediction.label_ids))

    def score(self, translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
        metrics = {"bleu": bleu_of(self.tokenize), "chrf": CHRF()}
        return {name: metric.corpus_score(translations, [references]).score for name, metric in metrics.items()}
