"""Printing a table of names and figures."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print rows under a header, with all columns but the first aligned right."""
    table = Table(*header, box=None, pad_edge=False)
    for number, column in enumerate(table.columns):
        column.justify, column.overflow = "right" if number else "left", "fold"
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)
