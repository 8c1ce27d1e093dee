"""Which lines are rows: empty ones, bad ones, long ones, and those above a header."""

import json
from pathlib import Path

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.spreadsheet import write_records
from hf_reprlearn.runtime.inputs import Inputs
from hf_reprlearn.tasks.classification.data import LabelledReader

CASES = Path(__file__).parents[1] / "cases" / "files"
GOOD = {".csv": b"Fine,good\n", ".jsonl": b'{"text": "Fine", "label": "good"}\n'}
GOOD[".json"] = GOOD[".jsonl"]


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def texts(path, **options):
    return list(*Inputs(input_file=path, **options).read())


def read(path, **options):
    reader = LabelledReader.for_file(options)
    return reader.checked(reader.read, Origin.of_file("train", path))


def damaged(write, suffix, bad, good=4):
    header = b"text,label\n" if suffix == ".csv" else b""
    return write(f"a{suffix}", header + GOOD[suffix] * 2 + bad + GOOD[suffix] * (good - 2))


def test_the_empty_row_that_pandas_writes_keeps_its_place():
    assert texts(CASES / "pd.csv") == ["good film", "", "dull"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text\r\n\r\na\r\n\r\n\r\nb\r\n\r\n", ["", "a", "", "", "b"]),
        ('text\na\n""\n', ["a", ""]),
        ("id,text\n1,a\n,\n\n3,b\n,\n", ["a", "", "b", ""]),
        ("id\ttext\n1\ta\n\t\n3\tb\n", ["a", "", "b"]),
    ],
)
def test_an_empty_row_keeps_its_place(write, content, expected):
    assert texts(write("a.csv", content)) == expected


@pytest.mark.parametrize("header", ["text,label", "text,label,"])
def test_a_trailing_separator_makes_no_column(write, header):
    assert read(write("a.csv", f"{header}\na,x,\nb,y,\n")).data.to_dict() == {"text": ["a", "b"], "label": ["x", "y"]}


def test_a_trailing_separator_after_a_word_and_its_tag_makes_no_column():
    corpus = load_corpus(CASES / "trail.csv")
    assert (corpus["tokens"], corpus["tags"]) == ([["Angela", "left"], ["Rain"]], [["B-PER", "O"], ["O"]])


def test_only_our_own_guard_against_formulas_is_undone(tmp_path, write):
    given = ["=1+1", "@ada hi", "'=already", "''-twice", "'tis", "-5", "'-5", "plain"]
    write_records(tmp_path / "a.csv", ["text", "label", "confidence"], ({"text": text} for text in given))
    assert '"\'=1+1"' in (tmp_path / "a.csv").read_text(encoding="utf-8")
    assert texts(tmp_path / "a.csv") == given
    assert texts(write("b.csv", '"text","label"\n"\'@ada\' he said","x"\n')) == ["'@ada' he said"]


@pytest.mark.parametrize(
    "content",
    [
        "apple\nmessage\npear\n",
        "text,kind\nreview,comment\na,b\n",
        "a,x\nb,x\nc,y\nd,y\ntext,label\nz,x\n",
    ],
    ids=["a list of words", "a row of usual names", "sorted with its header"],
)
def test_rows_are_not_passed_over_as_titles(write, content):
    with pytest.raises(UserError, match="line 1 above it may belong to the table"):
        open_table(write("a.csv", content))


@pytest.mark.parametrize(
    ("suffix", "bad", "message"),
    [
        (".jsonl", b'{"text": "cut\n', "line 3 is not valid JSON"),
        (".jsonl", b"[1]\n", "line 3 is not a JSON object"),
        (".jsonl", b'{"text": "Zo\xeb", "label": "x"}\n', "line 3 is not UTF-8"),
        (".json", b'{"text": "Zo\xeb", "label": "x"}\n', "line 3 is not UTF-8"),
        (".csv", b"Warm, funny,good\n", "line 4 has 3 cells"),
        (".csv", b"Note\n", "line 4 has 1 cell"),
        (".csv", b'"Two\nlines, Zo\xeb",good\n', "line 5 is not UTF-8"),
        (".csv", b"a\0,good\n", "line 4 holds a NUL"),
        (".csv", b'"Great" film,good\n', "line 4: a quotation mark"),
    ],
)
def test_a_bad_row_is_skipped_only_on_request(write, caplog, suffix, bad, message):
    path = damaged(write, suffix, bad)
    with pytest.raises(UserError, match=message):
        read(path)
    split = read(path, skip_bad_rows=True)
    assert (list(split.data["text"]), split.notes["skipped_rows"]) == (["Fine"] * 4, 1)
    assert any(line.startswith("Skipped: ") and message[:6] in line for line in caplog.messages)


@pytest.mark.parametrize("bad", [b'"Open,good\n', b'"Open,good\nFine,good\n"Shut" it,bad\n', b'"Open,a\nShut"\n'])
def test_an_open_quotation_mark_is_not_one_bad_row(write, bad):
    with pytest.raises(UserError, match="quotation mark") as caught:
        read(damaged(write, ".csv", bad), skip_bad_rows=True)
    assert "--skip_bad_rows" not in str(caught.value)


def test_many_bad_rows_are_listed_briefly_and_too_many_are_refused(write, caplog):
    assert read(damaged(write, ".csv", b"Note\n" * 30, 570), skip_bad_rows=True).notes["skipped_rows"] == 30
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert len(warnings) == 11 and warnings[-1].endswith("line 32, line 33.")
    with pytest.raises(UserError, match=r"31 rows of 601 cannot be read.*misread.*line 4 has 1 cell"):
        read(damaged(write, ".csv", b"Note\n" * 31, 570), skip_bad_rows=True)
    with pytest.raises(UserError, match=r"left out 2.*line 2 has 3 cells"):
        read(write("a.csv", "text,label\na,b,c\nd,e,f\n"), skip_bad_rows=True)


def test_a_format_that_cannot_skip_a_damaged_line_refuses_it(write):
    with pytest.raises(UserError, match="line 2 is not UTF-8"):
        load_corpus(write("a.tsv", b"a\tb\nZo\xeb\tc\n"), "coreference", skip_bad_rows=True)


@pytest.mark.parametrize(("name", "form"), [("a.jsonl", "{0}\n{0}"), ("a.json", "{0}\n{0}"), ("a.json", "[{0},{0}]")])
def test_the_limit_counts_characters_and_not_their_escapes(write, name, form):
    longest = "中" * MAX_EXAMPLE_CHARACTERS
    assert texts(write(name, form.format(json.dumps({"text": longest})))) == [longest] * 2
    with pytest.raises(UserError, match="limit of 1,000,000 characters"):
        texts(write(name, json.dumps({"text": f"{longest}中"})))


def test_the_limit_counts_a_cell_and_not_its_line(write):
    half = '"' * (MAX_EXAMPLE_CHARACTERS // 2 + 1)
    assert texts(write("a.csv", f'text,label\n"{half * 2}",x\n')) == [half]
