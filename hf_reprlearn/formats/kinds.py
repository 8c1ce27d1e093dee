"""Kinds of file that are not read, known by their names or first bytes, so that a refusal can name them."""

import re
from typing import NamedTuple

from hf_reprlearn.errors import UserError

START_BYTES = 512
"""How much of a file shows its kind."""

_MARKUP_SUFFIXES = {".html": "HTML", ".htm": "HTML", ".xhtml": "HTML", ".xml": "XML", ".xlf": "XML", ".xliff": "XML"}

_SHEET = "Save the sheet as .xlsx, or as CSV (UTF-8)."
_TEXT = "Save its text as plain text (UTF-8)."
_TABLE = "Save its rows as CSV, JSON lines or Parquet."
_UNPACK = "Unpack it, and name the file that it holds."
_MEDIA = "Give a file of text."
_MARKUP = re.compile(r"\s*<(?:(\?xml\s)|!doctype\s+html|html[\s>])", re.IGNORECASE)


class _Kind(NamedTuple):
    name: str
    advice: str
    suffixes: str = ""
    start: bytes = rb"(?!)"


# No suffix here is also a language's code, as .pt is, and no start could begin a sentence.
_KINDS = (
    _Kind("an Excel workbook in a binary format", _SHEET, ".xls .xlsb"),
    _Kind("an OpenDocument spreadsheet", _SHEET, ".ods", rb"PK\x03\x04.{26}mimetype.{0,80}opendocument\.spreadsheet"),
    _Kind("a Numbers spreadsheet", _SHEET, ".numbers"),
    _Kind("a Word document", _TEXT, ".docx"),
    _Kind("an OpenDocument text", _TEXT, ".odt", rb"PK\x03\x04.{26}mimetype.{0,80}opendocument\.text"),
    _Kind("a PowerPoint presentation", _TEXT, ".ppt .pptx"),
    _Kind("an EPUB book", _TEXT, ".epub"),
    _Kind("an RTF document", _TEXT, ".rtf", rb"\{\\rtf1"),
    _Kind("a PDF document", _TEXT, ".pdf", rb"%PDF-\d"),
    _Kind(
        "an Excel or Word file of the old format (.xls, .doc), or one with a password",
        "Save it as .xlsx without a password, as CSV or as plain text.",
        start=rb"\xd0\xcf\x11\xe0",
    ),
    _Kind("a Python pickle", f"Loading one can run code. {_TABLE}", ".pkl .pickle .joblib", rb"\x80[\x02-\x05]"),
    _Kind("an SQLite database", _TABLE, ".sqlite .sqlite3", rb"SQLite format 3\0"),
    _Kind("an Arrow or Feather file", _TABLE, ".arrow .feather", rb"ARROW1\0|\xff\xff\xff\xff..\0\0"),
    _Kind("an HDF5 file", _TABLE, ".h5 .hdf5", rb"\x89HDF"),
    _Kind("a data file of Weka", _TABLE, ".arff"),
    _Kind(
        "an annotation file of BioNLP", "Join each .a1 and .a2 in one file named *.ann, as brat has them.", ".a1 .a2"
    ),
    _Kind("an Avro file", _TABLE, ".avro", rb"Obj\x01"),
    _Kind("a data file of R, SPSS, Stata or SAS", _TABLE, ".rds .rdata .sav .dta .sas7bdat"),
    _Kind("a file of model weights", "Name a file of data.", ".safetensors .onnx .gguf .pth .ckpt"),
    _Kind("a Parquet file", "Name it *.parquet where a table is expected.", start=rb"PAR1\x15"),
    _Kind("a NumPy array", "Name it *.npy where numbers are expected.", start=rb"\x93NUMPY"),
    _Kind("a tar archive", _UNPACK, ".tar .tgz", rb".{257}ustar(\0|  \0)"),
    _Kind("a RAR archive", _UNPACK, ".rar", rb"Rar!\x1a"),
    _Kind("a 7z archive", _UNPACK, ".7z", rb"7z\xbc\xaf"),
    _Kind("a bzip2 file", _UNPACK, ".bz2", rb"BZh\d1AY&SY"),
    _Kind("an xz file", _UNPACK, ".xz .lzma", rb"\xfd7zXZ"),
    _Kind("a Zstandard file", _UNPACK, ".zst", rb"\x28\xb5\x2f\xfd"),
    _Kind("a gzip file", "Name it *.gz, or unpack it.", start=rb"\x1f\x8b"),
    _Kind(
        "a zip archive or an Office document",
        "Name it *.zip, or *.xlsx if it is a workbook. Or unpack it.",
        start=rb"PK\x03\x04",
    ),
    _Kind(
        "an image",
        _MEDIA,
        ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .heic .svg",
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,8}\0|II\*\0|MM\0\*|RIFF....WEBP",
    ),
    _Kind("a sound or video file", _MEDIA, ".wav .mp3 .flac .ogg .mp4", rb"RIFF....WAVE|ID3[\x02-\x04]|\0\0..ftyp"),
)


def refuse_other_kinds(name: str, suffix: str, start: bytes) -> None:
    """Raise `UserError` if a file's suffix or its first bytes show a kind that is not read."""
    refuse_pointer(name, start)
    by_name = (kind for kind in _KINDS if suffix in kind.suffixes.split())
    by_start = (kind for kind in _KINDS if re.match(kind.start, start, re.DOTALL))
    if kind := next(by_name, None) or next(by_start, None):
        raise UserError(f"{name} is {kind.name}, which is not read here. {kind.advice}")


def refuse_pointer(name: str, start: bytes) -> None:
    """Raise `UserError` for the few lines that a clone without Git LFS has in place of a large file."""
    if start.startswith(b"version https://git-lfs."):
        raise UserError(f"{name} is a Git LFS pointer, and not the data. Fetch that with `git lfs pull`.")


def refuse_markup(name: str, suffix: str, first_line: str) -> None:
    """Raise `UserError` for HTML or XML. It is text, so a format has to be given the chance to claim it first."""
    found = _MARKUP.match(first_line)
    if kind := _MARKUP_SUFFIXES.get(suffix) or (found and ("XML" if found[1] else "HTML")):
        download = " If it was downloaded, it may be a web page in place of the data." * (kind == "HTML")
        raise UserError(
            f"{name} is {kind}, which is not read here. Save it as plain text, CSV or JSON lines.{download}"
        )
