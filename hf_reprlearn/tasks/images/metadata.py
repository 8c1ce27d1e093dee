"""Files that list images: the paths in them, and the `metadata.csv` of the Hub's `imagefolder` layout."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.images import METADATA_NAMES
from hf_reprlearn.formats.table import Row, Table
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _JoinedTable(Table):
    """The rows of several tables, each of which keeps its own place in messages."""

    places: Mapping[int, str]

    def place(self, number: int) -> str:
        return self.places[number]


def listed_path(folder: Path, cell: str) -> Path:
    """Find the image that a file in `folder` names. A backslash separates folders, unless a name really has it."""
    path = folder / os.path.expanduser(cell := cell.strip())  # noqa: PTH111 - `Path` raises for "~1.png"
    if "\\" not in cell or os.path.exists(path):  # noqa: PTH110 - `Path` raises for a long name
        return path
    return Path(cell) if PureWindowsPath(cell).drive else folder / cell.replace("\\", "/")


def metadata_files(folder: Path, images: Sequence[Path], is_split: bool) -> list[Path]:
    """List the metadata beside or above the images of a folder. For a split, the folder above it is searched too."""
    inner = {path.relative_to(folder) for path in {image.parent for image in images}}
    folders = {folder / each for path in inner for each in (path, *path.parents)}
    found = []
    for each in sorted(folders | {folder.parent} if is_split else folders):
        if len(names := [name for name in METADATA_NAMES if (each / name).is_file()]) > 1:
            raise UserError(f"{each} has both {names[0]} and {names[1]}. Remove one, or name it in the folder's place.")
        found += [each / name for name in names]
    return found


def joined_metadata(
    folder: Path, images: Sequence[Path], parts: Mapping[Path, tuple[Table, str]]
) -> tuple[Table, str] | None:
    """Join a folder's metadata into one table, in the order of the paths, which then start from `folder`.

    Args:
        folder: The folder.
        images: The images in it. Those that no table lists are reported.
        parts: Each file of metadata as a table, with its column of images.

    Returns:
        The table and its column of images, or None if no row is about this folder.
    """
    if not parts:
        return None
    first, column = next(iter(parts.values()))
    rows, places, names = list[Row](), dict[int, str](), [column]
    for file, (table, own) in parts.items():
        offset, is_above = max(places, default=-1) + 1, not file.is_relative_to(folder)
        for row in table:
            if isinstance(cell := row.cells.get(own), str) and cell.strip():
                path = listed_path(file.parent, cell)
                if path.is_relative_to(folder):
                    cell = path.relative_to(folder).as_posix()
                elif is_above:
                    continue
                else:
                    cell = str(path)
            rows.append(Row(offset + row.number, {**row.cells, column: cell}))
            places[offset + row.number] = table.place(row.number)
        names += [name for name in table.columns if name != own]
    if not rows:
        return None
    rows.sort(key=lambda row: str(row.cells[column]))
    described = {str(row.cells[column]) for row in rows}
    if others := [name for image in images if (name := image.relative_to(folder).as_posix()) not in described]:
        logger.warning("%s: %d images that its metadata lacks are left out: %s.", folder, len(others), listed(others))
    source = first.source if len(parts) == 1 else f"The metadata of {folder}"
    fields: dict[str, Any] = {"source": source, "columns": list(dict.fromkeys(names)), "read": lambda _: iter(rows)}
    return _JoinedTable(**vars(first) | fields, places=places), column
