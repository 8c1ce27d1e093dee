"""BLEU (Papineni et al. 2002) and chrF (Popović 2015) on plain text, as sacreBLEU (Post 2018) computes them."""

import functools
import logging
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from transformers import EvalPrediction, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.typography import SOUTHEAST_ASIAN

logger = logging.getLogger(__name__)

BLEU_TOKENIZERS = ("13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none")  # those that need no download
_LONGEST = (10, 15, 20, 30, 40, 50)  # the most source words in each group of lengths

# The first three are sacreBLEU's own choices. It has none for the other scripts without spaces.
_LANGUAGES = {
    "zh": "zh zho chi cmn yue chinese",
    "ja-mecab": "ja jpn japanese",
    "ko-mecab": "ko kor korean",
    "char": "th tha thai lo lao km khm khmer my mya bur burmese myanmar bo bod tibetan dz dzo dzongkha",
}
_OF_LANGUAGE = {name: tokenize for tokenize, names in _LANGUAGES.items() for name in names.split()}
_WORDS = re.compile(  # each match is about a word
    "(?P<han>[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]{1,2})"
    "|(?P<kana>[\u3041-\u30fa\uff66-\uff9f]{1,2})"
    "|(?P<hangul>[\uac00-\ud7a3]{1,2}|[\u1100-\u11ff]{1,5})"
    f"|(?P<unspaced>[{SOUTHEAST_ASIAN}\u0f00-\u0fff]{{1,4}})"
    r"|(?P<spaced>[^\W\d\u0e00-\u11ff\u1780-\u17ff\u3000-\U0003ffff]+)"
)


def bleu_tokenizer(references: Iterable[str], language: str | None = None) -> str:
    """Choose BLEU's tokenizer by the target language, such as "ko" or "zho_Hans", or else by the references' script.

    Japanese and Korean take MeCab, as in sacreBLEU. Where that is not installed, they are scored by characters.
    """
    chosen = _OF_LANGUAGE.get(re.split("[-_ ]", (language or "").lower())[0]) or _of_script(references)
    return _or_characters(chosen) if chosen.endswith("-mecab") else chosen


def _of_script(references: Iterable[str]) -> str:
    """`13a` takes a whole unspaced clause for a word, so a quarter of the words in such a script rules it out."""
    words = Counter(match.lastgroup for text in references for match in _WORDS.finditer(text))
    ideographic = words["han"] + words["kana"]
    tokenize = "ja-mecab" if 10 * words["kana"] > ideographic else "zh"
    counts = {"13a": words["spaced"] / 3, tokenize: ideographic, "ko-mecab": words["hangul"], "char": words["unspaced"]}
    return max(counts, key=counts.__getitem__)


@functools.cache  # so that it warns once
def _or_characters(tokenize: str) -> str:
    try:
        bleu_of(tokenize)
    except UserError as error:
        logger.warning("%s Until then BLEU counts characters (tok:char), which gives higher scores.", error)
        return "char"
    return tokenize


def bleu_of(tokenize: str) -> BLEU:
    if tokenize not in BLEU_TOKENIZERS:
        raise UserError(f"--bleu_tokenize {tokenize} is not one of {', '.join(BLEU_TOKENIZERS)}.")
    try:
        return BLEU(tokenize=tokenize, force=True)
    except RuntimeError as error:  # how sacreBLEU says that MeCab is missing
        raise UserError(f"BLEU's tokenizer {tokenize} needs `pip install 'sacrebleu[{tokenize[:2]}]'`.") from error


def corpus_scores(
    sources: Sequence[str], translations: Sequence[str], references: Sequence[str], tokenize: str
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
    """The `compute_metrics` of a `Seq2SeqTrainer` with `predict_with_generate`. The references are the labels.

    Args:
        tokenizer: The model's tokenizer, which decodes the ids.
        tokenize: sacreBLEU's tokenizer. By default the one for the script of the references.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, tokenize: str | None = None) -> None:
        self.tokenizer = tokenizer
        self.tokenize = tokenize

    def __call__(self, prediction: EvalPrediction) -> dict[str, float]:
        """Decode the generated ids and the labels, and score them.

        Args:
            prediction: The generated ids and the `label_ids`, each `(examples, length)`.

        Returns:
            `bleu` and `chrf`, from 0 to 100.
        """
        return self.score(decode(self.tokenizer, prediction.predictions), decode(self.tokenizer, prediction.label_ids))

    def score(self, translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
        """Score translations that are text already.

        Args:
            translations: The translations.
            references: One reference for each.

        Returns:
            `bleu` and `chrf`, from 0 to 100.
        """
        metrics = {"bleu": bleu_of(self.tokenize or bleu_tokenizer(references)), "chrf": CHRF()}
        return {name: metric.corpus_score(translations, [references]).score for name, metric in metrics.items()}
