import json
from types import SimpleNamespace

import pytest

from hf_reprlearn.runtime import output


@pytest.mark.parametrize(
    ("text", "is_terminal", "encoding", "line"),
    [
        ("王", True, "UTF-8", '"王"'),
        ("王", False, "utf-8", r'"\u738b"'),
        ("王", True, "cp1252", r'"\u738b"'),
        ("\x9b2J", True, "utf-8", r'"\u009b2J"'),
    ],
)
def test_only_a_terminal_is_shown_printable_characters_unescaped(text, is_terminal, encoding, line, monkeypatch):
    stdout = SimpleNamespace(isatty=lambda: is_terminal, encoding=encoding)
    monkeypatch.setattr(output, "sys", SimpleNamespace(stdout=stdout))
    assert output.json_line(text) == line
    assert json.loads(line) == text
