"""Exporting a translator: what its export has to know, and how the two are compared."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.translation.engine import PROBE, TranslationEngine
from hf_reprlearn.runtime.translation.exported import ANY_LANGUAGE, ExportedTranslationPredictor, ExportedTranslator
from hf_reprlearn.runtime.translation.language_pair import SAVED_AS, Direction, saved_direction
from hf_reprlearn.runtime.translation.language_tokens import model_languages
from hf_reprlearn.runtime.translation.search_arguments import FOLLOWED, WITHOUT_EFFECT
from hf_reprlearn.runtime.translation.sentences import MOST_TOKENS
from hf_reprlearn.tasks.export_plan import CTranslate2Plan, difference_report
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tasks.translation.layouts import layout_of
from hf_reprlearn.tasks.translation.predictor import Translator

_FEWEST_SINUSOIDS = 1024
_PIECE_FILES = {"MarianTokenizer": ("source_spm", "target_spm"), "M2M100Tokenizer": ("spm_file", "spm_file")}
_UNUSED = (  # of a saved generation config: the pipeline sets the first three, and the next are for sampling
    *("max_length", "max_new_tokens", "num_return_sequences", "temperature", "top_k", "top_p", "typical_p"),
    *("renormalize_logits", "remove_invalid_values", "return_dict_in_generate"),
    *("output_attentions", "output_hidden_states", "output_scores", "output_logits"),
    *("num_assistant_tokens", "num_assistant_tokens_schedule", "assistant_confidence_threshold"),
    *("assistant_lookbehind", "target_lookbehind", "transformers_version", "_from_model_config"),
)
_NEUTRAL_AT_ONE = ("num_beam_groups", "encoder_repetition_penalty", "guidance_scale")
_GREEDY = {"num_beams": 1, "min_length": 0, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0}
_CHECKED_TOKENS = 12


def translation_plan(model: PreTrainedModel, tokenizer: Any, texts: list[str]) -> CTranslate2Plan:
    """Plan a translator's export. A `UserError` says why there can be none, as the end of a sentence."""
    tokenizer = copy.deepcopy(tokenizer)  # its languages are about to be set
    of_tokenizer, search = _tokenizer_settings(tokenizer), _saved_search(model.generation_config)
    direction = saved_direction(model.config) or Direction()
    if ANY_LANGUAGE not in (frames := of_tokenizer["frames"]) and not direction.target_lang:
        direction = Direction(min(frames), max(frames))
    original = Translator(model, tokenizer, direction)
    is_unlimited = original.positions == MOST_TOKENS
    layout = layout_of(
        model, max(original.target_window + 1, _FEWEST_SINUSOIDS) if is_unlimited else original.positions
    )
    if len(layout.encoder.word_vectors) != len(layout.projection):
        raise UserError("its two languages have separate vocabularies")
    tokens = _vocabulary(tokenizer, len(layout.projection))
    search = {"decoder_start_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id} | search
    starts_with_language = "decoder_start_token_id" in original.language_options
    special = {
        "eos_token": tokens[search["eos_token_id"]],
        "bos_token": str(tokenizer.bos_token or tokenizer.pad_token),
        "unk_token": str(tokenizer.unk_token or tokenizer.pad_token),
        "decoder_start_token": None if starts_with_language else tokens[search["decoder_start_token_id"]],
    }
    settings = {
        "tokenizer": of_tokenizer,
        "token_probes": [_ids(tokenizer, PROBE, is_target, add_special_tokens=False) for is_target in (False, True)],
        "search": search,
        "positions": original.positions if layout.decoder.positions is None else len(layout.decoder.positions),
    }
    config = {key: value for key in (SAVED_AS, "task_specific_params") if (value := getattr(model.config, key, None))}
    packages = f"ctranslate2, {'sentencepiece, ' * ('piece_files' in of_tokenizer)}tokenizers and numpy"
    compare = partial(_compare, original, direction, texts)
    return CTranslate2Plan(layout, tokens, special, compare, ExportedTranslationPredictor, packages, config, settings)


def _saved_search(saved: GenerationConfig) -> dict[str, Any]:
    """Return the settings that the export is to follow, and refuse any that it cannot."""
    values = {name: value for name, value in saved.to_diff_dict().items() if value is not None}
    for name in ("eos_token_id", "forced_eos_token_id"):
        if isinstance(values.get(name), list):
            if len(values[name]) != 1:
                raise UserError(f"its generation config has several tokens as {name}")
            (values[name],) = values[name]
    kept = FOLLOWED.difference(_UNUSED) | {"eos_token_id", "decoder_start_token_id"}
    for name, value in values.items():
        is_off = name in (*_UNUSED, *WITHOUT_EFFECT) or not value or (name in _NEUTRAL_AT_ONE and value == 1)
        if not (name in kept or is_off) or value == "never":
            raise UserError(f"CTranslate2 cannot follow {name}={value!r:.40} in its generation config")
    return {name: value for name, value in values.items() if name in kept}


def _vocabulary(tokenizer: Any, size: int) -> list[str]:
    """List a distinct token for each of a model's rows, of which some may be spare."""
    token_of = {at: token for token, at in tokenizer.get_vocab().items()}
    return [token_of.get(at, f"<spare row {at}>") for at in range(size)]


def _ids(tokenizer: Any, text: str, is_target: bool, **options: Any) -> list[int]:
    return tokenizer(**{"text_target" if is_target else "text": text}, verbose=False, **options)["input_ids"]


def _frame(tokenizer: Any, is_target: bool) -> list[list[int]]:
    """Return the special tokens before a text, and those after it."""
    own, whole = (_ids(tokenizer, "a", is_target, add_special_tokens=added) for added in (False, True))
    start = next(at for at in range(len(whole) + 1) if whole[at : at + len(own)] == own)
    return [whole[:start], whole[start + len(own) :]]


def _tokenizer_settings(tokenizer: Any) -> dict[str, Any]:
    """Gather what the export needs beside the tokenizer's files."""
    settings = {
        name: getattr(tokenizer, name) for name in ("model_max_length", "split_special_tokens", "truncation_side")
    }
    if not hasattr(tokenizer, "backend_tokenizer"):
        if (files := _PIECE_FILES.get(type(tokenizer).__name__)) is None:
            raise UserError("its tokenizer has no tokenizer.json")
        if getattr(tokenizer, "separate_vocabs", False):
            raise UserError("its two languages have separate vocabularies")
        settings |= {
            "piece_files": [tokenizer.vocab_files_names[name] for name in files],
            "added_tokens": list(tokenizer.added_tokens_encoder),
            "special_ids": tokenizer.all_special_ids,
            "unknown_id": tokenizer.unk_token_id,
            "has_target_marks": hasattr(tokenizer, "remove_language_code"),  # such as Marian's >>fra<<
        }
    if not (codes := model_languages(tokenizer)):
        return settings | {"frames": {ANY_LANGUAGE: [_frame(tokenizer, side) for side in (False, True)]}}
    settings |= {"languages": [tokenizer.src_lang, tokenizer.tgt_lang], "frames": {}}
    for code in codes:
        with suppress(KeyError):  # an added token that is no language
            tokenizer.src_lang = tokenizer.tgt_lang = code
            settings["frames"][code] = [_frame(tokenizer, side) for side in (False, True)]
    return settings


def _compare(original: Translator, direction: Direction, texts: list[str], folder: Path) -> dict[str, Any]:
    """Compare the tokens of the texts, the beginnings of their greedy translations, and the scores of pairs.

    Each text is scored with its translation and with another text. A difference is in nats for each token.
    """
    exported = ExportedTranslator(TranslationEngine(folder), direction)
    for text in texts:
        _compare_tokens(original, exported, text)
    search = _GREEDY | {"max_new_tokens": min(_CHECKED_TOKENS, original.target_window)}
    expected, found = ([best for (best,) in side.translate(texts, search)] for side in (original, exported))
    ids = ([each["translation_token_ids"] for each in side] for side in (expected, found))
    losses = [_loss(original, text, own, other) for text, own, other in zip(texts, *ids, strict=True) if own != other]
    targets = [*(each["translation_text"] for each in expected), *texts[-2::-1], texts[0]]
    pairs = zip(original.score(texts * 2, targets), exported.score(texts * 2, targets), strict=True)
    differences = [abs(own["score"] - other["score"]) / own["tokens"] for own, other in pairs]
    report = difference_report(len(texts), np.array(differences))
    return report | {"same_translations": 1 - len(losses) / len(texts), "search_loss": max(losses, default=0.0)}


def _compare_tokens(original: Translator, exported: ExportedTranslator, text: str) -> None:
    for is_target, prefix, window in ((False, original.prefix, original.window), (True, "", original.target_window)):
        ids = _ids(original.tokenizer, prefix + text, is_target, truncation=True, max_length=window)
        decoded = original.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        if exported.encoded(text, is_target)[0] != ids or exported.engine.subwords.text(ids).strip() != decoded.strip():
            raise UserError(f"its tokenizer reads or writes {text!r:.40} in another way")


def _loss(original: Translator, text: str, expected: Sequence[int], found: Sequence[int]) -> float:
    """Return how far apart the original puts the log-probabilities of the first two tokens that differ."""
    at = next((at for at, (one, other) in enumerate(zip(expected, found, strict=False)) if one != other), 0)
    if not at:
        return float(len(found) > 1)  # CTranslate2 writes nothing for a source that has no token
    source = _ids(
        original.tokenizer, original.prefix + text.strip(), False, truncation=True, max_length=original.window
    )
    with evaluating(original.model):
        inputs = {"input_ids": torch.tensor([source]), "decoder_input_ids": torch.tensor([expected[:at]])}
        logits = original.model(**inputs).logits[0, -1]
    return abs(float(logits[expected[at]] - logits[found[at]]))
