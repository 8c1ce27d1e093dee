"""MkDocs hook: fail a strict build if a page would load anything from another host."""

import logging
import re
from typing import Any

from mkdocs.structure.pages import Page

logger = logging.getLogger("mkdocs.hooks.offline")

_REMOTE = re.compile(r"""<(?:link\b[^>]*\bhref|\w+\b[^>]*\ssrc)=["']?((?:https?:)?//[^"'\s>]+)""")


def on_post_page(output: str, page: Page, **_: Any) -> None:
    for address in _REMOTE.findall(output):
        logger.warning("%s loads %s. The site must work without a network.", page.file.src_uri, address)
