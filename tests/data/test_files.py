import gzip
import io

import pytest

from hf_reprlearn.data.files import MAX_EXAMPLE_CHARACTERS, read_lines
from hf_reprlearn.errors import UserError

LINES = [(1, "Zoë"), (2, ""), (3, "end")]
TEXT = "Zoë\r\n\nend"


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.txt", TEXT.encode(), None),
        ("a.txt", TEXT.encode("utf-8-sig"), None),
        ("a.txt", TEXT.encode("utf-8-sig"), "utf-8"),
        ("a.txt", TEXT.encode("cp1252"), "cp1252"),
        ("a.txt", TEXT.encode("utf-16"), "utf-16"),
        ("a.txt.gz", gzip.compress(TEXT.encode(), mtime=0), None),
    ],
)
def test_lines_are_numbered_and_lose_their_endings(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content)
    assert list(read_lines(tmp_path / name, encoding)) == LINES


@pytest.mark.parametrize("stdin", [io.TextIOWrapper(io.BytesIO(TEXT.encode())), io.StringIO(TEXT, newline=None)])
def test_a_dash_reads_standard_input_and_leaves_it_open(monkeypatch, stdin):
    monkeypatch.setattr("sys.stdin", stdin)
    assert list(read_lines("-")) == LINES
    assert not stdin.closed


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"ok\n" * 5000 + TEXT.encode("cp1252"), ", line 5001 is not UTF-8 text.*--encoding"),
        ("a.txt", TEXT.encode("utf-16"), ", line 1 is not UTF-8 text.*--encoding"),
        ("a.txt", "end".encode("utf-16-le"), ", line 1 holds a NUL character.*--encoding"),
        ("a.txt", gzip.compress(b"a"), r", line 1 is not UTF-8 text.*\*\.gz"),
        ("a.gz", b"plain", " is not a complete gzip file"),
        ("a.gz", gzip.compress(b"a O\n" * 100)[:-10], " is not a complete gzip file"),
    ],
    ids=["cp1252", "utf-16", "utf-16 without a mark", "unnamed gzip", "not gzip", "cut gzip"],
)
def test_unreadable_content_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name + message):
        list(read_lines(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [
        ("missing", None, "missing does not exist. Check the path"),
        ("a", None, r"a does not exist. Did you mean .*a\.gz"),
        (".", None, "is a folder"),
        ("a.gz/b", None, "cannot be read"),
        ("a.gz", "utf-9", "--encoding 'utf-9' is not a text encoding"),
    ],
)
def test_a_wrong_argument_is_refused(tmp_path, name, encoding, message):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a"))
    with pytest.raises(UserError, match=message):
        list(read_lines(tmp_path / name, encoding))


def test_a_line_may_reach_the_limit_but_not_pass_it(tmp_path):
    longest = "a" * MAX_EXAMPLE_CHARACTERS
    (tmp_path / "a.txt").write_text(f"{longest}\n{longest}a\n")
    lines = read_lines(tmp_path / "a.txt")
    assert next(lines) == (1, longest)
    with pytest.raises(UserError, match="line 2 is longer than the limit of 1,000,000 characters"):
        next(lines)
