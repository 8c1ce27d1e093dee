import json

import openpyxl
import pytest

from hf_reprlearn import UserError
from hf_reprlearn.formats.name_files import read_name_list
from hf_reprlearn.text.name_list import Entry, NameList

ROWS = [("Acme", "ORG"), ("Angela Merkel", "PER"), ("Smith, Zoë", "PER"), ("New York Times", "ORG")]
EXPECTED = NameList.of(Entry(*row) for row in ROWS).settings()


def lines(template, header=""):
    return header + "".join(template.format(*row) for row in ROWS)


FILES = {
    "header.csv": lines('"{}",{}\n', "name,type\n"),
    "bare.csv": lines('"{}",{}\n'),
    "bare.tsv": lines("{}\t{}\n"),
    "bare.txt": lines("{}\t{}\n"),
    "excel.csv": lines("{1}; {0} ;x\r\n;;\r\n", "\ufeffOur names\r\n\r\nEntity Type;Name;Note\r\n"),
    "other.tsv": lines("1\t{}\t{}\n", "id\tCompany\tCategory\n") + "2\tAcme\torg\n",
    "ruler.jsonl": lines('{{"label": "{1}", "pattern": "{0}", "id": "a"}}\n'),
    "array.json": json.dumps([{"entity": name, "label": kind} for name, kind in ROWS]),
}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_name_list(tmp_path / name)


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_list(name, tmp_path):
    assert read(tmp_path, name, FILES[name]).settings() == EXPECTED


def test_a_workbook_and_a_folder(tmp_path):
    book = openpyxl.Workbook()
    for name, kind in ROWS:
        book.active.append([name, kind])
        with (tmp_path / f"{kind}.txt").open("a", encoding="utf-8") as file:
            file.write(f"{name}\r\n\r\n")
    book.save(tmp_path / "names.xlsx")
    assert read_name_list(tmp_path / "names.xlsx").settings() == read_name_list(tmp_path).settings() == EXPECTED


def test_expressions_and_letter_case(tmp_path):
    content = "name,type,regex,Ignore case\nAda,PER,,Yes\n,ID,x\\d+,\ny\\d,ID,TRUE,no\n"
    entries = [Entry("Ada", "PER", ignore_case=True), Entry(r"x\d+", "ID", True), Entry(r"y\d", "ID", True)]
    assert read(tmp_path, "names.csv", content).settings() == NameList.of(entries).settings()


TEXT = "In SAN Francisco , san francisco bay and San Jose , call 555 1234 or Dr Okafor about AB1234567 and xAB12 ."
TOKEN_PATTERNS = [
    ([{"LOWER": "san"}, {"lower": "francisco"}], ["SAN Francisco", "san francisco"]),
    ([{"LOWER": "san"}, {"ORTH": "Francisco"}], ["SAN Francisco"]),
    ([{"TEXT": {"IN": ["San", "san"]}}, {"IS_LOWER": True, "OP": "{1,2}"}], ["san francisco bay"]),
    ([{"SHAPE": "ddd"}, {"IS_PUNCT": True, "OP": "?"}, {"IS_DIGIT": True}], ["555 1234"]),
    ([{"ORTH": "Dr"}, {"IS_TITLE": True, "OP": "+"}], ["Dr Okafor"]),
    ([{"SHAPE": "XXdddd"}], ["AB1234567"]),
    ([{"TEXT": {"REGEX": "^AB.+$"}}], ["AB1234567"]),
    ([{"TEXT": {"REGEX": r"B\d"}}], ["AB1234567", "xAB12"]),
]


@pytest.mark.parametrize(("pattern", "expected"), TOKEN_PATTERNS)
def test_token_patterns(pattern, expected, tmp_path):
    names = read(tmp_path, "patterns.jsonl", json.dumps({"label": "X", "pattern": pattern}))
    assert [TEXT[start:end] for start, end, _ in names.find([TEXT]).without_overlaps().rows()] == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "Ada\nZoë\n", "no column called 'type'"),
        ("a.csv", "name,type\n", "has no names"),
        ("a.csv", "name,type\nAda,PER\nAcme,\n", "line 3: 'Acme' has no type"),
        ("a.csv", "first,last,type\nAda,Byron,PER\n", "Call that of the names 'name'"),
        ("a.csv", "PER,Ada\nPER,Zoë\nPER,Bo\n", "types seem to come before"),
        ("a.csv", "Firma,Typ\n" + "".join(f"A{at},ORG\n" for at in range(12)), "may be a header"),
        ("a.csv", "pattern,type\nA-\\d+,ID\n", "looks like a regular expression"),
        ("a.csv", "regex,type\n[a,ID\n", "line 2: .* not a regular expression"),
        ("a.csv", f"name,type\n{'a' * 201},ID\n", "limit of 200"),
        ("a.csv", "name,type\nZoë,PER\n".encode("cp1252"), "line 2 is not UTF-8 text. Save the name list"),
        ("a.jsonl", '{"label": "X", "pattern": [{"POS": "NOUN"}]}', "line 1: .*POS.* needs spaCy itself"),
        ("a.jsonl", '{"label": "X", "pattern": [{"LOWER": "a", "OP": "!"}]}', "needs spaCy itself"),
        ("a.jsonl", '{"label": ["X"], "pattern": "Ada"}', "where a text belongs"),
    ],
)
def test_what_is_refused(name, content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, content)
