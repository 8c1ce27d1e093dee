"""Choosing two of the languages of a translation memory, whose units need not all have the same ones."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.table import Table
from hf_reprlearn.formats.tmx import language_tag
from hf_reprlearn.runtime.translation.languages import Languages, is_language
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)


def memory_languages(table: Table, asked: Languages) -> Languages:
    """Complete the languages: the source is by default the header's, and a side is the only language that is left."""
    source, target = asked
    if source is None and table.text_column and not (target and _matcher(table, target)(table.text_column)):
        source = table.text_column
    if source and target:
        return Languages(source, target)
    others = [tag for tag in table.columns if not _matcher(table, source or target or "")(tag)]
    if not (source or target) or len(others) != 1 or len(table.columns) == 1:
        raise _which_languages(table.source, table.columns)
    return Languages(source or others[0], target or others[0])


def memory_pairs(table: Table, asked: Languages) -> Iterator[tuple[str, str]]:
    """Stream (source, target) from the units that have both languages."""
    source, target = map(str, memory_languages(table, asked))
    matchers = _matcher(table, source), _matcher(table, target)
    used: list[set[str]] = [set(), set()]
    units = partial_units = 0
    for row in table:
        place, units = table.place(row.number), units + 1
        sides = [
            _best(filter(fits, row.cells), language, place)
            for fits, language in zip(matchers, (source, target), strict=True)
        ]
        if asked.target is None and not all(any(fits(tag) for fits in matchers) for tag in row.cells):
            raise _which_languages(table.source, dict.fromkeys([*table.columns, *row.cells]))
        if None in sides or sides[0] == sides[1]:
            partial_units += 1
            continue
        with one_row:
            for tags, tag in zip(used, map(str, sides), strict=True):
                if isinstance(row.cells[tag], list):
                    raise UserError(f"{place} has a unit with {len(row.cells[tag])} segments in {tag!r}. Keep one.")
                tags.add(tag)
            yield row.cells[str(sides[0])], row.cells[str(sides[1])]
    if partial_units == units:
        raise _which_languages(f"{table.source} has no unit in both {source!r} and {target!r}. It", table.columns)
    if partial_units:
        logger.warning(
            "%s: passed over %d of %d units that lack %r or %r.", table.source, partial_units, units, source, target
        )
    for language, tags in zip((source, target), used, strict=True):
        if len(tags) > 1:
            logger.warning(
                "%s: %r stands for %s. Name one to read only it.", table.source, language, listed(sorted(tags))
            )


def _matcher(table: Table, language: str) -> Callable[[str], bool]:
    """Return a test of tags. "pt" takes any region, and "pt-BR" no other. mBART's "pt_XX" names no real region."""
    wanted = language_tag(language)
    has_region = "-" in language or ("-" in wanted and wanted in table.columns)

    @lru_cache(maxsize=256)
    def fits(tag: str) -> bool:
        if has_region and ("-" in tag or wanted in table.columns):
            return tag == wanted
        return is_language(tag.partition("-")[0], wanted.partition("-")[0])

    return fits


def _best(fitting: Iterable[str], language: str, place: str) -> str | None:
    """Return the tag that a unit has for a language, if any."""
    if len(tags := list(fitting)) < 2:
        return tags[0] if tags else None
    if language_tag(language) not in tags:
        raise UserError(f"{place} has {language!r} as {listed(tags)}. Name one with --source_lang or --target_lang.")
    return language_tag(language)


def _which_languages(subject: str, tags: Iterable[str]) -> UserError:
    return UserError(
        f"{subject} has the languages {listed(list(tags), 30)}. Choose two with --source_lang and --target_lang."
    )
