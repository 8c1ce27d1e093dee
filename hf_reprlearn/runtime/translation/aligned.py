"""A text and its translation in two files: line by line, or as the numbered segments of WMT's SGML."""

import os
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_aligned_lines
from hf_reprlearn.runtime.translation.languages import Languages, iso_code

_SGML_NAME = re.compile(r"(?P<stem>.*)-(?P<role>src|ref)\.(?P<language>[^.]+)\.sgml?(\.gz)?", re.IGNORECASE)
_SEGMENT = re.compile(r"""<seg\s[^>]*?\bid\s*=\s*["']?([^"'\s>]+)[^>]*>(.*?)</seg\s*>""", re.IGNORECASE)
_DOCUMENT = re.compile(r"""<doc\s[^>]*?\bdocid\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""", re.IGNORECASE)


def is_sgml(path: str | os.PathLike[str]) -> bool:
    return str(path).lower().removesuffix(".gz").endswith((".sgm", ".sgml"))


def first_existing(*names: str) -> Path | None:
    """Return the first of these files that exists, plain or gzipped."""
    paths = (Path(name + ending).expanduser() for name in names for ending in ("", ".gz"))
    return next((path for path in paths if path.is_file()), None)


def files_of_prefix(prefix: str, languages: Languages) -> tuple[Path | None, Path | None]:
    """Look for PREFIX.en and PREFIX.de, or for PREFIX-src.en.sgm and PREFIX-ref.de.sgm. "eng_Latn" finds them too."""
    sources, targets = zip(languages, languages.shortened(), strict=True)

    def find(pattern: str, names: tuple[str | None, ...]) -> Path | None:
        return first_existing(*(prefix + pattern.format(name) for name in names))

    plain = find(".{}", sources), find(".{}", targets)
    return plain if any(plain) else (find("-src.{}.sgm", sources), find("-ref.{}.sgm", targets))


def two_files(path: str | os.PathLike[str], languages: Languages) -> tuple[Path, Path] | None:
    """Return the two files that a prefix, or the name of either, stands for. Return None for any other file."""
    name = os.fspath(path)
    if is_sgml(name) and Path(name).expanduser().is_file():
        return _sgml_files(name, languages)
    prefix, _, ending = name.removesuffix(".gz").rpartition(".")
    if ending not in (*languages, *languages.shortened()):
        if Path(name).expanduser().is_file() or name == "-":
            return None
        prefix = name.removesuffix(".")
    if None in languages:
        if any(Path(prefix).expanduser().parent.glob(f"{Path(prefix).name}[.-]*")):
            raise UserError(f"To read {name} as two files, name their endings with --source_lang and --target_lang.")
        return None
    source, target = files_of_prefix(prefix, languages)
    if source is None or target is None:
        if source or target:
            missing = languages.target if source else languages.source
            raise UserError(f"{source or target} has no file in {missing!r} beside it, such as {prefix}.{missing}.")
        raise UserError(f"Neither {name} nor {prefix}.{languages.source} exists. Check the path and --source_lang.")
    return source, target


def _sgml_files(name: str, languages: Languages) -> tuple[Path, Path]:
    if not (match := _SGML_NAME.fullmatch(name)):
        raise UserError(f"{name} has no mate. Name the two files as WMT does: NAME-src.en.sgm and NAME-ref.de.sgm.")
    stem, language, is_source = match["stem"], match["language"], match["role"].lower() == "src"
    own, other = languages if is_source else languages[::-1]
    if own is not None and language not in (own, iso_code(own)):
        side = "source" if is_source else "target"
        raise UserError(f"{name} has the {side} in {language!r}, but the {side} language is {own!r}.")
    if other is None:
        raise UserError(f"To find the mate of {name}, give --source_lang and --target_lang.")
    mates = [f"{stem}-{'ref' if is_source else 'src'}.{each}.sgm" for each in (other, iso_code(other))]
    if (mate := first_existing(*(each + ending for each in mates for ending in ("", "l")))) is None:
        raise UserError(f"{name} needs {mates[0]} beside it, plain or gzipped.")
    return (Path(name), mate) if is_source else (mate, Path(name))


def read_segments(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[tuple[tuple[str, str], str]]:
    """Stream ((document, id), text). WMT's files are not well-formed, so as in sacreBLEU "&" and "<" are plain text."""
    document, waiting, start = "", "", 0
    for number, line in read_aligned_lines(path, encoding):
        start, waiting = start if waiting else number, f"{waiting} {line}"
        opened = waiting.lower().count("<seg")
        if opened > waiting.lower().count("</seg") and opened == 1 and number - start < 20:
            continue
        if heading := _DOCUMENT.search(waiting):
            document = heading[1].strip("\"'")
        segments = _SEGMENT.findall(waiting)
        if len(segments) != opened:
            break
        yield from (((document, name), " ".join(text.split())) for name, text in segments)
        waiting = ""
    if waiting:
        raise UserError(f'{path}, line {start} has a segment that is not written as <seg id="1">text</seg>.')


def read_side(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str]:
    """Stream one language's sentences, empty ones too."""
    return (text for _, text in (read_segments if is_sgml(path) else read_aligned_lines)(path, encoding))


def read_two_files(source: Path, target: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Stream the pairs. Empty lines after the end of the shorter file do not count."""
    if is_sgml(source) and is_sgml(target):
        yield from _paired_segments(source, target, encoding)
        return
    counts, is_uneven = [0, 0], False
    for both in zip_longest(*(enumerate(read_side(path, encoding), 1) for path in (source, target))):
        counts = [line[0] if line else count for line, count in zip(both, counts, strict=True)]
        if all(both):
            yield both[0][1], both[1][1]
        else:
            is_uneven |= bool((both[0] or both[1])[1].strip())
    if is_uneven:
        raise _uneven(source, target, counts, "lines")


def _paired_segments(source: Path, target: Path, encoding: str | None) -> Iterator[tuple[str, str]]:
    """Match segments by their document and id, since the two files may have their documents in different orders."""
    sides: list[dict[tuple[str, str], str]] = [{}, {}]
    for path, side in zip((source, target), sides, strict=True):
        for key, text in read_segments(path, encoding):
            if key in side:
                raise UserError(f"{path} has segment {key[1]} of document {key[0]!r} twice. Keep one translation.")
            side[key] = text
    if len(sides[0]) != len(sides[1]):
        raise _uneven(source, target, [len(side) for side in sides], "segments")
    for key, text in sides[0].items():
        if key not in sides[1]:
            raise UserError(f"{target} lacks segment {key[1]} of document {key[0]!r}, which {source} has.")
        yield text, sides[1][key]


def _uneven(source: Path, target: Path, counts: list[int], unit: str) -> UserError:
    return UserError(
        f"{source} has {counts[0]:,} {unit}, but {target} has {counts[1]:,}. Each must translate the other, one by one."
    )
