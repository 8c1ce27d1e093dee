"""MkDocs hook: make links to files outside docs/ work on the site, as they do in a checkout.

Each file or folder that a page links to is added below `repository/`, and so is whatever that links to in turn.
Markdown becomes a page, a folder its README or a list, source a page of code, and anything else a copy.
"""

import logging
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]

logger = logging.getLogger("mkdocs.hooks.repository")

_LANGUAGES = {
    ".py": "python",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".toml": "toml",
    ".json": "json",
    ".cff": "yaml",
    "": "text",
}
# Code is matched first, so that a link in it stays as it is.
_CODE_OR_LINK = re.compile(
    r"^(`{3,}).*?^\1$|`[^`\n]+`|(?<=\]\()(?P<path>[\w.][^\s():#]*)(?=[#)])", re.MULTILINE | re.DOTALL
)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n"

_uris: dict[Path, str] = {}  # of every file that is on the site, by its place in the checkout


def on_files(files: Files, config: MkDocsConfig) -> Files:
    own = [file for file in files if file.src_dir == config.docs_dir and not file.inclusion.is_excluded()]
    _uris.clear()
    _uris.update({Path(str(file.abs_src_path)).resolve(): file.src_uri for file in own})
    unread = [(path, path.read_text("utf-8")) for path in _uris if path.suffix == ".md"]
    while unread:
        source, markdown = unread.pop()
        for path in _linked(source, markdown):
            if not path.exists() or not path.is_relative_to(ROOT):
                logger.warning("%s links to %s, which is not in the repository.", source.name, path)
            elif path not in _uris:
                files.append(file := _site_file(path, config))
                _uris[path] = file.src_uri
                if file.is_documentation_page():
                    unread.append((path, file.content_string))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    source = next(path for path, uri in _uris.items() if uri == page.file.src_uri)

    def on_site(found: re.Match[str]) -> str:
        uri = found["path"] and _uris.get(_resolved(source, found["path"]))
        return posixpath.relpath(uri, posixpath.dirname(page.file.src_uri) or ".") if uri else found[0]

    return _CODE_OR_LINK.sub(on_site, markdown)


def _linked(source: Path, markdown: str) -> Iterator[Path]:
    return (_resolved(source, found["path"]) for found in _CODE_OR_LINK.finditer(markdown) if found["path"])


def _resolved(source: Path, link: str) -> Path:
    path = Path(os.path.normpath((source if source.is_dir() else source.parent) / link))
    return path / "README.md" if (path / "README.md").is_file() else path


def _site_file(path: Path, config: MkDocsConfig) -> File:
    name = path.relative_to(ROOT).as_posix()
    uri = "repository/" + re.sub(r"(^|/)\.", r"\1", name)  # servers hide names that begin with a dot
    if path.is_dir():
        inside = sorted(each.relative_to(path).as_posix() for each in path.rglob("*.*") if each.suffix != ".pyc")
        uri, content = f"{uri}/README.md", f"# {name}/\n\n" + "".join(f"- [`{each}`]({each})\n" for each in inside)
    elif path.suffix == ".md":
        content = _FRONT_MATTER.sub("", path.read_text("utf-8"))
    elif path.suffix in _LANGUAGES:
        code = path.read_text("utf-8").rstrip()
        uri, content = f"{uri}.md", f"# `{name}`\n\n``````{_LANGUAGES[path.suffix]}\n{code}\n``````\n"
    else:
        return File.generated(config, uri, abs_src_path=str(path), inclusion=InclusionLevel.NOT_IN_NAV)
    is_searched = path.parent == ROOT and path.suffix == ".md"
    content = content if is_searched else _UNSEARCHED + content
    return File.generated(config, uri, content=content, inclusion=InclusionLevel.NOT_IN_NAV)
