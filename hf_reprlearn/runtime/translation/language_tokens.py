"""Telling a multilingual model its languages. German is deu_Latn to NLLB, de_DE to mBART, and de to M2M-100."""

from collections.abc import Sequence
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.translation.languages import Languages, iso_code, scripts_differ
from hf_reprlearn.text.messages import listed

_VARIETIES = {"no": ("nb", "nn"), "ku": ("kmr", "ckb")}  # of macrolanguages with more than one standard


def model_languages(tokenizer: Any) -> list[str]:
    """Return the codes that a tokenizer takes as `src_lang` and `tgt_lang`. One for a fixed pair has none."""
    if not hasattr(tokenizer, "tgt_lang"):
        return []
    tokens = (*getattr(tokenizer, "lang_code_to_id", ()), *tokenizer.added_tokens_encoder)
    return sorted({token.strip("_") for token in tokens if not token.startswith("<")})


def model_code(language: str, codes: Sequence[str], flag: str) -> str:
    """Return the one of a model's `codes` that stands for a language, however the language is named."""
    if language.strip("_") in codes:
        return language
    wanted = iso_code(language)
    alike = [code for code in codes if iso_code(code) in (wanted, *_VARIETIES.get(wanted, ()))]
    alike = alike or [code for code in codes if wanted in _VARIETIES.get(code, ())]
    fitting = [code for code in alike if not scripts_differ(code, language)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise UserError(f"To this model {language!r} may be {' or '.join(fitting)}. Choose one with {flag}.")
    raise UserError(f"This model has no language {language!r}. For {flag} it has {listed(alike or codes, len(codes))}.")


def chosen_codes(asked: Languages, own: Languages, codes: Sequence[str]) -> tuple[str, str]:
    """Return the model's codes for the source and the target. The tokenizer's `own` stand in for any not `asked`."""
    source, target = asked.source or own.source, asked.target or own.target
    if not source or not target:
        raise UserError("This model has many languages. Name two, as in --source_lang en --target_lang de.")
    return model_code(source, codes, "--source_lang"), model_code(target, codes, "--target_lang")


def opening_options(marks: Sequence[int], end_id: int) -> dict[str, int]:
    """Return the argument of `generate` that names the target language. `marks` are the ids of an empty target."""
    return {"forced_bos_token_id": marks[0]} if marks[-1] == end_id else {"decoder_start_token_id": marks[-1]}


def set_languages(tokenizer: Any, languages: Languages) -> dict[str, Any]:
    """Set the languages of a multilingual tokenizer, and return the arguments that `generate` needs."""
    if not (codes := model_languages(tokenizer)):
        return {}
    own = Languages(tokenizer.src_lang, tokenizer.tgt_lang)
    tokenizer.src_lang, tokenizer.tgt_lang = chosen_codes(languages, own, codes)
    return opening_options(tokenizer(text_target="")["input_ids"], tokenizer.eos_token_id)
