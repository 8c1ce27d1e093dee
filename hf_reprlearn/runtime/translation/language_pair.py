"""The languages that a model translates between, and the instruction that tells T5 of them."""

import logging
from typing import NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.translation.languages import Languages, english_name, iso_code, languages_differ

logger = logging.getLogger(__name__)

SAVED_AS = "translation_settings"


class Direction(NamedTuple):
    """The languages, if they are known, and the text before every source, such as T5's instruction."""

    source_lang: str | None = None
    target_lang: str | None = None
    source_prefix: str = ""

    @property
    def languages(self) -> Languages:
        return Languages(self.source_lang, self.target_lang)

    def differs_from(self, asked: Languages) -> bool:
        """Whether these are other languages than `asked`. Names that are not languages, such as `src`, never differ."""
        return any(map(languages_differ, self.languages, asked))


def saved_direction(config: object) -> Direction | None:
    """Return the direction that training recorded in a config, if any."""
    saved = getattr(config, SAVED_AS, None)
    return Direction(**{name: saved[name] for name in Direction._fields if name in saved}) if saved else None


def saved_split_rule(config: object) -> str | None:
    """Return the `split_into` that a model was trained with, if any."""
    return (getattr(config, SAVED_AS, None) or {}).get("split_into")


def direction_of(config: object, asked: Languages, prefix: str | None, retrains: bool = False) -> Direction:
    """Complete the `asked` languages and prefix from the model's training, or else from T5's `task_specific_params`.

    Other languages than those of its training are refused, unless there is a `prefix` or the caller `retrains` it.
    """
    saved = saved_direction(config)
    if saved and saved.differs_from(asked):
        if not retrains and prefix is None:
            raise UserError(
                f"This model translates {saved.source_lang} into {saved.target_lang}, and not "
                f"{asked.source or saved.source_lang} into {asked.target or saved.target_lang}."
            )
        saved = None
    if saved:
        asked = Languages(*map(_completed, asked, saved.languages))
    if prefix is None and saved is None:
        return _with_t5_prefix(config, asked, retrains)
    return Direction(*asked, saved.source_prefix if saved and prefix is None else prefix or "")


def _completed(asked: str | None, saved: str | None) -> str | None:
    """Keep a saved name that says more than the one asked for, as "zho_Hans" does beside "zh"."""
    return saved if saved and asked == iso_code(saved) else asked or saved


def _with_t5_prefix(config: object, asked: Languages, retrains: bool) -> Direction:
    known = [
        Direction(name.split("_")[1], name.split("_")[3], task["prefix"])
        for name, task in (getattr(config, "task_specific_params", None) or {}).items()
        if name.startswith("translation_") and name.count("_") == 3 and "prefix" in task
    ]
    if not known:
        return Direction(*asked)
    names = [english_name(language or "") for language in asked]
    fitting = [direction for direction in known if not direction.differs_from(asked)]
    if fitting and (names[1] or not retrains):
        source, target, prefix = fitting[0]
        chosen, is_guess = Direction(asked.source or source, asked.target or target, prefix), not names[1]
    elif all(names):
        chosen, is_guess = Direction(*asked, f"translate {names[0]} to {names[1]}: "), not retrains
    else:
        raise UserError(
            "This model needs an instruction. Give --source_lang and --target_lang, or for a language that it does not "
            "know by its code, a --source_prefix such as 'translate English to Swahili: '."
        )
    if is_guess:
        pairs = ", ".join(f"{each.source_lang}-{each.target_lang}" for each in known)
        logger.warning("This model lists %s. It is told %r before each text.", pairs, chosen.source_prefix)
    return chosen
