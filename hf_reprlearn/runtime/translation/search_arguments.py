"""From the arguments of `generate` to those of CTranslate2's search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hf_reprlearn.errors import UserError

FOLLOWED = frozenset(
    (
        *("num_beams", "num_return_sequences", "length_penalty", "early_stopping"),
        *("max_new_tokens", "max_length", "min_new_tokens", "min_length"),
        *("repetition_penalty", "no_repeat_ngram_size", "bad_words_ids", "suppress_tokens"),
        *("forced_bos_token_id", "forced_eos_token_id"),
    )
)
"""The arguments of `generate` that an export follows."""

WITHOUT_EFFECT = frozenset(("use_cache", "cache_implementation", "pad_token_id", "bos_token_id"))
"""Those that change no translation."""

# CTranslate2 stops once beams * patience translations have ended, which at 1 is `early_stopping=True`. Otherwise
# `generate` goes on while a running beam scores above one of those, and this agreed with it most often.
_PATIENCE = 1.2


def check_followed(given: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    """Refuse an argument that would have no effect, unless it is switched off or is the model's own."""
    for name, value in given.items():
        is_followed = name in FOLLOWED and (name, value) != ("early_stopping", "never")
        if not (is_followed or name in WITHOUT_EFFECT or value is False or value == saved.get(name)):
            raise UserError(
                f"An export for CTranslate2 searches greedily or with beams, and cannot follow {name}={value!r:.40}. "
                "Leave that out, or use the original model."
            )


def search_arguments(options: Mapping[str, Any], tokens: Sequence[str]) -> dict[str, Any]:
    """Return the arguments of `translate_batch`, but for the length limit. They ask for all translations that end.

    Args:
        options: Complete arguments of `generate`.
        tokens: The vocabulary.
    """
    banned = [row for row in options.get("bad_words_ids", ()) if list(row) != [options["eos_token_id"]]]
    banned += [[each] for each in options.get("suppress_tokens", ())]
    forced = [options.get(f"forced_{name}_token_id", 0) for name in ("bos", "eos")]
    if strange := [each for row in (*banned, forced) for each in row if each not in range(len(tokens))]:
        raise UserError(f"{strange[0]!r} is not a token's id. This model's are from 0 to {len(tokens) - 1}.")
    beams = options["num_beams"]
    ended = beams if beams == 1 or options.get("early_stopping") else math.ceil(beams * _PATIENCE)
    return {
        "beam_size": beams,
        "num_hypotheses": ended,
        "length_penalty": options.get("length_penalty", 1),
        "patience": ended / beams,
        "min_decoding_length": max(options.get("min_new_tokens", options.get("min_length", 0) - 1), 0),
        "repetition_penalty": options.get("repetition_penalty", 1),
        "no_repeat_ngram_size": max(options.get("no_repeat_ngram_size", 0), 0),
        "suppress_sequences": [[tokens[each] for each in row] for row in banned],
    }
