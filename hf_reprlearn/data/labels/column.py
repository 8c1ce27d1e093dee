"""What a column of labels means: the problem type, the classes, and the value of each cell."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain
from typing import Any

from hf_reprlearn.data.labels.problems import MULTI_LABEL, NLI_LABELS, REGRESSION, SINGLE_LABEL
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.choices import LABEL_STUDIO, TOOLS
from hf_reprlearn.formats.columns import NoLabels, folded
from hf_reprlearn.formats.table import Table, decoded

logger = logging.getLogger(__name__)

Cell = str | tuple[str, ...]
"""One label as the data spells it, or a tuple of several. An empty string is a missing label."""

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COMMA_NUMBER = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"([+-]?\d+)(\.0*([eE]\+00)?)?", re.ASCII)
_PADDED = re.compile(r"0\d", re.ASCII)
_CLASS_COLUMNS = ("class", "category", "intent", "topic")
_CLASS_FORMATS = ("fasttext", "folders", "intents")  # which have no scores
_NOT_NUMBERS = ("na", "n/a", "#n/a", "nan", "null", "inf")
_UNPRINTABLE = re.compile("[\n\ud800-\udfff]")


@dataclass
class LabelValues:
    """How a column of labels is interpreted.

    Attributes:
        type: The problem type.
        values: The label that each distinct cell becomes. Rows whose cell is missing here are dropped.
        classes: The class names, in the order of their ids.
        ids: The class that each number stands for, if a benchmark or a `ClassLabel` says so.
    """

    type: str
    values: dict[Cell, Any]
    classes: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)


class LabelColumn:
    """Collects the distinct cells of a label column, whose meaning is known only once all have been seen.

    Two marks stand for no label: "-" among NLI's classes, where the annotators disagreed, and -1 in a `ClassLabel`
    column or in a benchmark's own data. Anywhere else they are classes like any other.

    Args:
        table: The table.
        column: Its column of labels.
        separator: What separates several labels in one cell.
        official: Whether the table is one of a benchmark's own splits.

    Attributes:
        left_out: The kind of repair that the rows of `drop_unannotated` count as.
        faults: The cells that cannot be labels, each with what to say after the place of a row that has it.
    """

    left_out = "unannotated"

    def __init__(self, table: Table, column: str, separator: str | None, official: bool) -> None:
        self.table, self.column, self.separator, self.official = table, column, separator, official
        self.counts: Counter[Cell] = Counter()
        self.first: dict[Cell, int] = {}
        self.faults: dict[Cell, str] = {}
        self.are_single = False  # whether a list is only how a tool writes one class

    def add(self, value: Any, number: int) -> Cell:
        """Count the cell of row `number`, and return it in the form that `LabelValues.values` is keyed by."""
        if isinstance(value, str) and value.startswith("[") and self.table.unit == "line":
            value = decoded(value)
        if isinstance(value, str) and self.separator:
            value = [part for part in value.split(self.separator) if part.strip()]
        if isinstance(value, list):
            return self._count(tuple(self._spelling(item, number) for item in value), number)
        return self._count(self._spelling(value, number), number)

    def _count(self, cell: Cell, number: int) -> Cell:
        self.counts[cell] += 1
        self.first.setdefault(cell, number)
        return cell

    def place(self, cell: Cell) -> str:
        return self.table.place(self.first[cell])

    def drop_unannotated(self, problem_type: str | None) -> set[Cell]:
        """In an annotation tool's export, stop counting the cells that nobody has filled in, and return them.

        Tools write a list even where one class is chosen. So if no list has more than one item, the labels are single
        classes. That also holds for a plain `label` column of lists, which early releases of doccano wrote. An empty
        list means "none of the classes" only in a multi-label export of Label Studio, which records submissions.
        """
        are_single = problem_type != MULTI_LABEL and all(len(_parts(cell)) < 2 for cell in self.counts)
        are_lists = self.column == "label" and not self.separator and all(type(cell) is tuple for cell in self.counts)
        if not (self.table.layout in TOOLS or (are_single and are_lists and self.table.unit != "row")):
            return set()
        self.are_single = are_single
        missing: set[Cell] = {"", ()} if are_single or self.table.layout != LABEL_STUDIO else set()
        for cell in missing:
            self.counts.pop(cell, None)
        return missing

    def check_complete(self) -> None:
        """Refuse a column without any label, and move the missing labels to `faults`."""
        if all(cell in ("", (), "-", "-1", "-1.0") for cell in self.counts):
            raise NoLabels(f"{self.table.source} has no labels: {self.column!r} is empty or -1 in every row.")
        missing = [cell for cell in self.counts if "" in _parts(cell)]
        fault = (
            f" has no label in {self.column!r} (rows without one: {sum(map(self.counts.pop, missing))}). Label or "
            "remove them. If a row may have any number of labels, write lists or pass --label_separator."
        )
        if not self.counts:
            raise UserError(self.place(missing[0]) + fault)
        self.faults |= dict.fromkeys(missing, fault)

    def set_aside_words(self) -> None:
        """Move the few cells among scores that are not numbers to `faults`."""
        words = [cell for cell in self.counts if self._number(cell) is None]
        if 2 * sum(self.counts[cell] for cell in words) < self.counts.total():
            for cell in words:
                self.faults[cell] = _not_a_score(cell)
                del self.counts[cell]

    def infer_type(self, training: bool) -> str:
        """Infer the problem type: lists are multi-label, fractions are scores, and the rest are classes."""
        if any(isinstance(cell, tuple) for cell in self.counts):
            return SINGLE_LABEL if self.are_single else MULTI_LABEL
        if self.column in self.table.class_names:
            return SINGLE_LABEL
        numbers = [number for cell in self.counts if (number := self._number(cell)) is not None]
        are_scores = 2 * len(numbers) > len(self.counts) and not all(number.is_integer() for number in numbers)
        if are_scores and self.table.format not in _CLASS_FORMATS:
            self._refuse_codes()
            return REGRESSION  # which refuses any cell that is not a number
        gaps = [cell for cell in self.counts if str(cell).lower() in _NOT_NUMBERS]
        if gaps and len(numbers) + len(gaps) == len(self.counts) > len(gaps):
            raise UserError(
                f"{self.place(gaps[0])} has the label {gaps[0]!r} among numbers. Label or remove the row, or pass "
                "--problem_type single_label if that is a class."
            )
        if len(numbers) < len(self.counts):
            self._refuse_joined("For one class with this name, pass --problem_type single_label.")
        rows = self.counts.total()
        if training and rows >= 10 and len(self.counts) >= 0.7 * rows:
            raise UserError(
                f"{self.table.source} has {len(self.counts)} different labels in {rows} rows of {self.column!r}. Check "
                "--label_column_name. Pass --problem_type regression if they are scores, or --problem_type "
                "single_label if they are classes."
            )
        return SINGLE_LABEL

    def are_numbers(self) -> bool:
        return all(self._number(cell) is not None for cell in self.counts)

    def could_hold(self, cell: str, meaning: LabelValues) -> bool:
        """Say whether a text could be a value of this column."""
        return cell in self.counts or (meaning.type == REGRESSION and self._number(cell) is not None)

    def as_scores(self) -> LabelValues:
        values: dict[Cell, Any] = {cell: self._number(cell) for cell in self.counts}
        for cell, number in values.items():
            if number is None:
                raise UserError(self.place(cell) + _not_a_score(cell))
        commas, points = ([cell for cell in values if mark in cell] for mark in ",.")
        if commas and points:
            raise UserError(
                f"{self.place(points[0])} has the label {points[0]!r}, but {self.table.unit} {self.first[commas[0]]} "
                f"has {commas[0]!r}. Use one decimal mark throughout, and no separator of thousands."
            )
        return LabelValues(REGRESSION, values)

    def as_positions(self, problem_type: str) -> LabelValues:
        values: dict[Cell, Any] = {}
        for cell in self.counts:
            number = self._number(cell)
            if number is None or not number.is_integer() or number < 0:
                raise UserError(
                    f"{self.place(cell)}: the label {cell!r:.60} is not the position of a choice. Count them from 0."
                )
            values[cell] = int(number)
        return LabelValues(problem_type, values)

    def as_classes(
        self,
        problem_type: str,
        known: Sequence[str],
        ids: Sequence[str],
        binding: bool,
        rename: Renaming,
        are_codes: bool = False,
    ) -> LabelValues:
        """Interpret the labels as class names.

        Args:
            problem_type: Single-label or multi-label.
            known: Class names from elsewhere, such as the training data. Labels match them in any letter case.
            ids: The class that each number stands for. A label that `rename` names is never read as a number.
            binding: Use `known` even if some labels do not match. Otherwise it is used only if all do.
            rename: The user's `--rename_labels`.
            are_codes: The labels are known to be classes, so `01` and `1` are two.
        """
        parts = self._parts_of_cells(problem_type)
        names = {part: self._class_name(part) for part in chain.from_iterable(parts.values())}
        has_fractions = any(self._number(part) is not None and not _WHOLE.fullmatch(names[part]) for part in names)
        would_merge_folders = self.table.format == "folders" and len(set(names.values())) < len(names)
        # 1.0 beside 1.1 is a code, and not 1
        spelled = names.keys() if has_fractions or would_merge_folders else names.keys() & known
        names |= {part: part for part in spelled}
        declared = list(self.table.class_names.get(self.column, ()))
        if declared:
            names = self._declared_names(names, declared)
        is_nli = set(NLI_LABELS) <= {name.casefold() for name in (*known, *names.values())}
        withheld = {"-": is_nli and "-" not in known, "-1": self.official}
        names = {part: name for part, name in names.items() if not withheld.get(name)}
        by_id = {} if declared else {str(position): name for position, name in enumerate(ids)}
        matched = {part: by_id.get(name) for part, name in names.items() if not rename.names(name)}
        names = {part: rename(name) for part, name in names.items()}
        lookup = {name.casefold(): name for name in known} | {name: name for name in known}
        matched = {
            part: matched.get(part) or lookup.get(name) or lookup.get(name.casefold()) for part, name in names.items()
        }
        own_ids = [] if any(map(_WHOLE.fullmatch, declared)) else list(map(rename, declared))
        declared = list(map(rename, declared))
        if known and (binding or all(matched.values())):
            names, declared = {part: name or names[part] for part, name in matched.items()}, list(known)
            own_ids = list(ids) or [lookup.get(name) or lookup.get(name.casefold(), name) for name in own_ids]
        kept = {cell: items for cell, items in parts.items() if all(item in names for item in items)}
        if not declared:
            self._refuse_similar_names(kept, names, are_codes or self.table.format in _CLASS_FORMATS)
        classes = list(dict.fromkeys(declared)) or _in_order(set(names.values()))
        if problem_type == SINGLE_LABEL:
            return LabelValues(problem_type, {cell: names[items[0]] for cell, items in kept.items()}, classes, own_ids)
        values: dict[Cell, Any] = {
            cell: list(dict.fromkeys(names[item] for item in items)) for cell, items in kept.items()
        }
        return LabelValues(problem_type, values, classes, own_ids)

    def _spelling(self, value: Any, number: int) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        if not isinstance(value, str | int | float | Decimal):
            raise UserError(
                f"{self.table.place(number)} has the label {value!r:.60}. Write a name, a number or a list of names."
            )
        if _UNPRINTABLE.search(spelling := str(value).strip()):
            raise UserError(
                f"{self.table.place(number)} has the label {value!r:.60}, with a line break or invalid Unicode in it. "
                "Look there for a quotation mark that is not closed, and check --label_column_name."
            )
        return spelling

    def _number(self, cell: Cell) -> float | None:
        if isinstance(cell, tuple):
            return None
        if self.table.decimal_comma and _COMMA_NUMBER.fullmatch(cell):
            cell = cell.replace(",", ".")
        return float(cell) if _NUMBER.fullmatch(cell) and math.isfinite(float(cell)) else None

    def _class_name(self, spelling: str) -> str:
        """Read "1.0" as the class "1", since spreadsheets and data frames add the decimals."""
        whole = _WHOLE.fullmatch(spelling.replace(",", ".") if self.table.decimal_comma else spelling)
        return whole[1] if whole else spelling

    def _declared_names(self, names: dict[str, str], declared: Sequence[str]) -> dict[str, str]:
        by_id = {str(position): name for position, name in enumerate(declared)}
        if unknown := set(names.values()) - {*by_id, "-1"}:
            raise UserError(
                f"{self.table.source} has the label {min(unknown)}, but the ClassLabel of {self.column!r} names only "
                f"{len(declared)} classes. Correct the label or the names."
            )
        return {part: by_id[name] for part, name in names.items() if name in by_id}

    def _parts_of_cells(self, problem_type: str) -> dict[Cell, tuple[str, ...]]:
        parts = {cell: _parts(cell) for cell in self.counts}
        if problem_type == SINGLE_LABEL:
            return self._one_each(parts)
        if not any(isinstance(cell, tuple) for cell in parts):
            self._refuse_joined("If each is one name, pass a --label_separator that none of them holds.")
        if self.separator and self.counts[()]:
            logger.warning(
                "%s: %d rows have an empty %r, and count as having none of the labels; the first is %s.",
                self.table.source,
                self.counts[()],
                self.column,
                self.place(()),
            )
        flags = {cell: [self._class_name(item) for item in items] for cell, items in parts.items()}
        widths = {len(items) for items in flags.values()}
        if len(widths) == 1 and min(widths) > 1 and set(chain(*flags.values())) <= {"0", "1"}:
            logger.info("%s: the lists in %r mark each class with 0 or 1.", self.table.source, self.column)
            return {cell: tuple(str(at) for at, flag in enumerate(row) if flag == "1") for cell, row in flags.items()}
        return parts

    def _one_each(self, parts: dict[Cell, tuple[str, ...]]) -> dict[Cell, tuple[str, ...]]:
        for cell, names in parts.items():
            if len(names) != 1:
                raise UserError(
                    f"{self.place(cell)} has {len(names)} labels, but the problem has one for each example. "
                    "Keep one, or train with --problem_type multi_label."
                )
        return parts

    def _refuse_codes(self) -> None:
        """Ask about fractions that may be codes of classes: 1.1 beside 1.10, 01.1, or those of a `category`."""
        seen: dict[float, Cell] = {}
        for cell in self.counts:
            if (number := self._number(cell)) is None:
                continue
            twin = cell if number.is_integer() else seen.setdefault(number, cell)
            if twin != cell or _PADDED.match(str(cell)) or folded(self.column) in _CLASS_COLUMNS:
                other = f", and {self.table.unit} {self.first[twin]} has {twin!r:.60}" if twin != cell else ""
                raise UserError(
                    f"{self.place(cell)} has {cell!r:.60} in {self.column!r}{other}. Pass --problem_type single_label "
                    "if the labels are codes of classes, or --problem_type regression if they are scores."
                )

    def _refuse_joined(self, otherwise: str) -> None:
        """Refuse cells that look like several labels, as "a|b" does. Spaces and slashes need more evidence."""
        cells = [cell for cell in self.counts if isinstance(cell, str)]
        for separator in "|;,#/+ ":
            split = {cell: {part.strip() for part in cell.split(separator)} - {""} for cell in cells}
            uses = Counter(chain.from_iterable(split.values()))
            for cell, parts in split.items():
                if len(parts) < 2:
                    continue
                if separator == "," and _COMMA_NUMBER.fullmatch(cell):
                    otherwise = f"For a score, write a decimal point. {otherwise}"
                elif not (
                    separator == "|"
                    or (separator in ";,#" and any(uses[part] > 1 for part in parts))
                    or all(part in split for part in parts)
                    or re.fullmatch(r"\[.* .*\]", cell)
                ):
                    continue
                if cell.startswith("["):
                    raise UserError(
                        f'{self.place(cell)} has the label {cell!r:.60}. Write a list as ["a", "b"]. {otherwise}'
                    )
                raise UserError(
                    f"{self.place(cell)}: the label {cell!r:.60} looks like several. If it is, pass --label_separator "
                    f"'{separator}'. {otherwise}"
                )

    def _refuse_similar_names(self, parts: dict[Cell, tuple[str, ...]], names: dict[str, str], are_codes: bool) -> None:
        seen: dict[str | Decimal, tuple[str, Cell]] = {}
        for cell, items in parts.items():
            for name in map(names.__getitem__, items):
                plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
                key = Decimal(plain) if _WHOLE.fullmatch(plain) and not are_codes else plain
                twin, other = seen.setdefault(key, (name, cell))
                if twin != name:
                    is_padded = isinstance(key, Decimal) and name.isascii() and twin.isascii()
                    raise UserError(
                        f"{self.place(cell)} has the label {name!r:.60}, but {self.table.unit} {self.first[other]} has "
                        f"{twin!r:.60}. Spell one class in one way, and make two classes differ in more than letter "
                        "case, spaces, a full stop or leading zeros."
                        + " If these are two codes, pass --problem_type single_label."
                        * is_padded
                    )


def _not_a_score(cell: Cell) -> str:
    comma = isinstance(cell, str) and _COMMA_NUMBER.fullmatch(cell)
    advice = "Write a decimal point, and no separator of thousands" if comma else "Correct it"
    return f": the label {cell!r:.60} is not a number, as regression needs. {advice}, or pass another --problem_type."


def _parts(cell: Cell) -> tuple[str, ...]:
    return cell if isinstance(cell, tuple) else (cell,)


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (0, float(name), name) if _NUMBER.fullmatch(name) else (1, 0.0, name))
