"""Telling a multilingual model its languages. German is deu_Latn to NLLB, de_DE to mBART, and de to M2M-100."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.translation.languages import Languages, iso_code, scripts_differ
from hf_reprlearn.text.messages import listed

_VARIETIES = {"no": ("nb", "nn"), "ku": ("kmr", "ckb")}  # of macrolanguages with more than one standard


def model_languages(tokenizer: PreTrainedTokenizerBase) -> list[str]:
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


def set_languages(tokenizer: PreTrainedTokenizerBase, languages: Languages) -> dict[str, Any]:
    """Set the languages of a multilingual tokenizer, and return the arguments that `generate` needs."""
    if not (codes := model_languages(tokenizer)):
        return {}
    if not (target := languages.target or tokenizer.tgt_lang):
        raise UserError("This model has many languages. Name two, as in --source_lang en --target_lang de.")
    source = model_code(languages.source or tokenizer.src_lang, codes, "--source_lang")
    tokenizer.src_lang, tokenizer.tgt_lang = source, model_code(target, codes, "--target_lang")
    marks = tokenizer(text_target="")["input_ids"]
    first, last = marks[0], marks[-1]
    return {"forced_bos_token_id": first} if last == tokenizer.eos_token_id else {"decoder_start_token_id": last}
