"""Reading pairs of texts from the columns of a table, and storing pairs as `source` and `target`."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from datasets import Features, Value

from hf_reprlearn.data.arrow import write_dataset
from hf_reprlearn.data.reader import LoadedSplit
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.columns import column_names, folded
from hf_reprlearn.formats.files import refuse_pipe
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Row, Table, decoded, empty
from hf_reprlearn.formats.text_layout import cell_text
from hf_reprlearn.runtime.translation.languages import Languages, is_language, language_code, language_in

logger = logging.getLogger(__name__)

FEATURES = Features(source=Value("string"), target=Value("string"))

_SOURCES = {"source", "src", "sourcetext", "sourcesentence", "srctext", "input", "original", "text", "sentence"}
_TARGETS = {"target", "tgt", "trg", "targettext", "targetsentence", "tgttext", "output", "translation", "reference"}
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_SAMPLE_ROWS = 50


def two_columns(given: str | Sequence[str] | None) -> list[str] | None:
    """Parse --text_column_names, which has to name both sides."""
    names = column_names(given if given is None or isinstance(given, str) else list(map(str, given)))
    if names and len(names) != 2:
        raise UserError(f"--text_column_names {names[0]} must name two columns, the source's and then the target's.")
    return names


def open_parallel_table(
    path: str | os.PathLike[str], languages: Languages, names: Sequence[str] | None, encoding: str | None
) -> Table:
    """Open a file of pairs. `names` are its two columns, by name or by number from 1, if the user has named them."""
    refuse_pipe(path)
    by_name = None if _numbers(names) else names

    def is_header(cells: list[str]) -> bool:
        if by_name or cells == ["translation"] or _named_columns(cells, str(path), languages, None):
            return True
        return not names and len({*map(language_in, cells)} - {None}) > 1

    return open_table(path, Hints(encoding=encoding, is_header=is_header, line_aligned=True))


def table_pairs(table: Table, languages: Languages, names: Sequence[str] | None) -> Iterator[tuple[str, str]]:
    """Stream (source, target). The keys inside a column `translation`, as the Hub's corpora have, count as columns."""
    is_flat = table.format == "delimited" and "translation" not in table.columns
    chosen = _choose_columns(table, table.columns, languages, names) if is_flat else []
    rows = table.read(chosen or table.columns)
    if not (names or table.has_header):
        head = list(islice(rows, _SAMPLE_ROWS))
        _refuse_numbers(table, head, chosen)
        rows = chain(head, rows)
    for row in rows:
        nested, place = decoded(row.cells.get("translation")), table.place(row.number)
        cells = {**row.cells, **nested} if isinstance(nested, Mapping) else row.cells
        if not chosen:
            columns = list(nested) if isinstance(nested, Mapping) and not names else list(cells)
            chosen = _choose_columns(table, columns, languages, names)
        with one_row:
            if missing := [column for column in chosen if column not in cells]:
                raise UserError(f"{place} has no {missing[0]!r}. Give every example the same keys.")
            yield cell_text(cells[chosen[0]], place), cell_text(cells[chosen[1]], place)


def _refuse_numbers(table: Table, head: Sequence[Row], columns: Sequence[str]) -> None:
    """Without a header, a column of ids, classes or scores beside one of texts would pass for a language."""
    numeric = [name for name in columns if all(_NUMBER.fullmatch(row.cells.get(name, "")) for row in head)]
    if len(head) > 1 and len(numeric) == 1:
        raise UserError(
            f"{table.place(head[0].number)} is {list(head[0].cells.values())!r:.80}, and column {numeric[0]} has only "
            "numbers, as ids or labels would be. If they really are one side, pass --text_column_names 1,2."
        )


def store_pairs(pairs: Iterable[tuple[str, str]], name: str, drops_empty: bool, limit: int | None) -> LoadedSplit:
    """Write pairs to the disk without their outer white space. Nothing past the `limit` is read."""
    dropped, has_text = 0, False

    def rows() -> Iterator[dict[str, str]]:
        nonlocal dropped, has_text
        for pair in pairs:
            row = dict(zip(FEATURES, map(str.strip, pair), strict=True))
            if drops_empty and not all(row.values()):
                dropped += 1
            else:
                has_text = has_text or any(row.values())
                yield row

    dataset = write_dataset(islice(rows(), limit), FEATURES)
    if not has_text:
        raise empty(name)
    if dropped:
        logger.warning("%s: dropped %d pairs with an empty side, and kept %d.", name, dropped, len(dataset))
    return LoadedSplit(dataset, name, {"empty": dropped} if drops_empty else {})


def _numbers(names: Sequence[str] | None) -> list[int] | None:
    """Return the positions of the two columns, if they are given by number."""
    numbers = [int(name) - 1 for name in names or () if name.isdecimal() and int(name) > 0]
    return numbers if len(numbers) == 2 else None


def _choose_columns(table: Table, columns: list[str], languages: Languages, names: Sequence[str] | None) -> list[str]:
    source, places = table.source, _named_columns(columns, table.source, languages, names)
    if table.format == "delimited" and len(columns) < 2:
        raise UserError(
            f"{source} has no tab between a text and its translation. If it is one of two files, name their endings "
            "with --source_lang and --target_lang. If commas or semicolons part its columns, name it *.csv."
        )
    if not places and (numbers := _numbers(names)) and max(numbers) < len(columns):
        places = _checked(columns, numbers, source, languages)
    if not (places or names or table.has_header):
        if len(columns) > 2:
            raise UserError(
                f"{source} has {len(columns)} columns and no header that names the source and the target. Choose two "
                "with --text_column_names, by name or by number, as in 1,2."
            )
        places = [0, 1]
    if not places:
        raise _which_columns(source, columns, languages)
    return [columns[place] for place in places]


def _named_columns(
    columns: Sequence[str], source: str, languages: Languages, names: Sequence[str] | None
) -> list[int] | None:
    """Return the positions of the source and the target, or None if the column names do not tell."""
    keys, spoken = list(map(folded, columns)), list(map(language_in, columns))
    candidates = [
        [[at for at, key in enumerate(keys) if key == folded(name or "\0")] for name in names or languages],
        [[at for at, column in enumerate(columns) if is_language(column, language)] for language in languages],
        [[at for at, code in enumerate(spoken) if code and is_language(code, language)] for language in languages],
        [[at for at, key in enumerate(keys) if key in usual] for usual in (_SOURCES, _TARGETS)],
    ]
    for sides in candidates[: 1 if names else None]:
        if all(sides) and sides[0] != sides[1]:
            if any(len(side) > 1 for side in sides):
                raise _which_columns(source, columns)
            return _checked(columns, [side[0] for side in sides], source, languages)
    return None


def _checked(columns: Sequence[str], places: list[int], source: str, languages: Languages) -> list[int]:
    for place, language, side in zip(places, languages, ("source", "target"), strict=True):
        found, wanted = language_in("".join(columns[place : place + 1])), language_code(language or "")
        if found and wanted and found != wanted:
            raise UserError(f"{source}: the {side} is to be in {language!r}, but its column is {columns[place]!r}.")
    return places


def _which_columns(source: str, columns: Sequence[str], languages: Languages | None = None) -> UserError:
    absent = [repr(name) for name in languages or () if name and not any(is_language(each, name) for each in columns)]
    lack = f", and none for {' or '.join(absent)}" if absent else ""
    return UserError(
        f"{source} has the columns {', '.join(f'{column!r:.30}' for column in columns[:12])}{lack}. Say "
        "which is the source and which the target, with --source_lang and --target_lang or with --text_column_names."
    )
