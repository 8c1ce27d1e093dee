import gzip
import io
import os
import random

import pytest

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import (
    MAX_EXAMPLE_CHARACTERS,
    explaining_read_errors,
    open_binary,
    read_blocks,
    read_lines,
)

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
        ("a.txt", gzip.compress(b"a"), r" is a gzip file.*\*\.gz"),
        ("a.gz", b"plain", " is not a complete gzip file"),
        ("a.gz", gzip.compress(b"a O\n" * 100)[:-10], " is not a complete gzip file"),
    ],
    ids=["cp1252", "utf-16", "utf-16 without a mark", "unnamed gzip", "not gzip", "cut gzip"],
)
@pytest.mark.parametrize("read", [read_lines, read_blocks])
def test_unreadable_content_is_refused(tmp_path, read, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name + message):
        list(read(tmp_path / name))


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
@pytest.mark.parametrize("read", [read_lines, read_blocks])
def test_a_wrong_argument_is_refused(tmp_path, read, name, encoding, message):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a"))
    with pytest.raises(UserError, match=message):
        list(read(tmp_path / name, encoding))


def test_a_line_may_reach_the_limit_but_not_pass_it(tmp_path):
    longest = "a" * MAX_EXAMPLE_CHARACTERS
    (tmp_path / "a.txt").write_text(f"{longest}\n{longest}a\n")
    lines = read_lines(tmp_path / "a.txt")
    assert next(lines) == (1, longest)
    with pytest.raises(UserError, match="line 2 is longer than the limit of 1,000,000 characters"):
        next(lines)


@pytest.mark.parametrize(("saved_as", "encoding"), [("utf-8-sig", None), ("utf-8-sig", "utf-8"), ("utf-16", "utf-16")])
def test_blocks_are_decoded_like_lines(tmp_path, saved_as, encoding):
    (tmp_path / "a.gz").write_bytes(gzip.compress(TEXT.encode(saved_as)))
    assert "".join(read_blocks(tmp_path / "a.gz", encoding)) == "Zoë\n\nend"


def test_blocks_lose_nothing_and_cut_neither_a_word_nor_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_reprlearn.formats.files.MAX_EXAMPLE_CHARACTERS", 10)
    rng = random.Random(0)
    for _ in range(300):
        words = ["ë" * rng.randint(1, 6) for _ in range(rng.randrange(12))]
        gaps = [rng.choice([" ", "\n", "\n\n", " \t"]) for _ in words]
        text = "".join(gap + word for gap, word in zip(gaps, words, strict=True))[rng.randrange(2) :]
        text += rng.choice(["", "\n"])
        (tmp_path / "a.txt").write_text(text, encoding="utf-8")
        blocks = list(read_blocks(tmp_path / "a.txt"))
        assert "".join(blocks) == text
        assert [word for block in blocks for word in block.split()] == words
        assert not any(block[-1:].isspace() for block in blocks[:-1])
        assert max(map(len, blocks)) <= 20


def test_blocks_take_a_line_of_any_length(tmp_path):
    (tmp_path / "a.txt").write_text("word " * MAX_EXAMPLE_CHARACTERS)
    assert sum(len(block.split()) for block in read_blocks(tmp_path / "a.txt")) == MAX_EXAMPLE_CHARACTERS


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (b"\0", "holds a NUL"),
        (b"\xff", "is not UTF-8"),
        (b"a" * 3_000_000, "has a word or a gap"),
        (b" " * 3_000_000, "has a word or a gap"),
    ],
    ids=["NUL", "encoding", "endless word", "endless gap"],
)
def test_a_fault_in_a_later_block_is_named_by_its_line(tmp_path, end, message):
    (tmp_path / "a.txt").write_bytes(b"one two\n" * 200_000 + end)
    with pytest.raises(UserError, match=f"a.txt, line 200001 {message}"):
        list(read_blocks(tmp_path / "a.txt"))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (PermissionError(13, "Permission denied"), r"a.txt cannot be read \(Permission denied\)"),
        (UnicodeDecodeError("utf-8", b"a\nb\n\xff\n", 4, 5, "invalid"), "a.txt, line 13 is not UTF-8 text"),
        (UnicodeError("no byte order mark"), "a.txt is not UTF-8 text"),
        (EOFError("ended early"), r"a.txt is not a complete gzip file \(ended early\)"),
    ],
)
def test_a_failed_read_is_explained(error, message):
    with pytest.raises(UserError, match=message), explaining_read_errors("a.txt", lines_read=lambda: 10):
        raise error


@pytest.mark.parametrize("error", [KeyError("bug"), IndexError("bug"), TypeError("bug"), UserError("said already")])
def test_other_errors_are_not_blamed_on_the_file(error):
    with pytest.raises(type(error)) as caught, explaining_read_errors("a.txt"):
        raise error
    assert caught.value is error


def test_bytes_are_not_read_from_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in ("-", tmp_path / "pipe"):
        with pytest.raises(UserError, match=r"is a pipe.*Save it to a file"), open_binary(path):
            pass
