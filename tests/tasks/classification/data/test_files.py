"""A user's table, in every format and as spreadsheets save it."""

import csv
import io
import json
import random

import pytest
from datasets import ClassLabel, Dataset

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.texts import read_texts
from hf_reprlearn.tasks.classification.data import LabelledReader

ROWS = [
    {"text": 'A "warm", funny film; go', "label": "good"},
    {"text": "Dull.\nTwo hours lost", "label": "bad"},
    {"text": "NA", "label": "bad"},
    {"text": "Très réussi", "label": "good"},
]


def table(delimiter=",", header=("text", "label"), rows=ROWS, **dialect):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, **{"lineterminator": "\n"} | dialect)
    writer.writerows([header, *(row.values() for row in rows)])
    return file.getvalue()


SAVED = {
    "clean.csv": table(),
    "clean.csv.gz": table(),
    "semicolons.csv": table(";"),
    "tabs.csv": table("\t"),
    "tabs.tsv": table("\t"),
    "tabs.txt": table("\t"),
    "pipes.csv": table("|"),
    "windows.CSV": "\ufeff" + table().replace("\n", "\r\n"),
    "old-mac.csv": table().replace("\n", "\r"),
    "all-quoted.csv": "\ufeff" + table(";", quoting=csv.QUOTE_ALL),
    "capitals.csv": table(header=(" Text", "LABEL ")),
    "empty-rows.csv": "\n,\n" + table(lineterminator="\n,\n\n"),
    "empty-columns.csv": table(";", lineterminator=";;\n"),
    "title.csv": "Film reviews\n\n" + table(),
    "padded-title.csv": "Reviews, March;\n;\n" + table(";"),
    "two-cell-title.csv": "Exported,2024-03-01\n" + table(),
    "title-like-a-header.csv": "Review\n" + table(),
    "declared.csv": "sep=;\n" + table(";"),
    "no-last-newline.csv": table().rstrip(),
    "joined-files.csv": table(rows=ROWS[:2]) + table(rows=ROWS[2:]),
    "with-index.csv": table(header=("", "text", "label"), rows=[{"": n} | row for n, row in enumerate(ROWS)]),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS, indent=2),
    "numbered.json.gz": json.dumps(dict(enumerate(ROWS))),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(write, name):
    write(name, SAVED[name])
    assert LabelledReader.load_file(name).to_list() == ROWS
    assert list(read_texts(name)) == [row["text"] for row in ROWS]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_a_csv_writer_writes_is_read_back(write, seed):
    rng = random.Random(seed)
    pieces = ["text", "label", "a", " ", ",", ";", "\t", "|", '"', '""', "'", "\n", "\\", "é", "中", "\u2028", "#", "0"]
    rows = [
        {"text": "".join([*rng.choices(pieces, k=rng.randint(0, 8)), f"w{n}"]).strip(), "label": rng.choice("xyz")}
        for n in range(rng.randint(1, 9))
    ]
    header = rng.choice([("text", "label"), ("label", "text")])
    content = rng.choice(["", "\ufeff"]) + rng.choice(["", "\n", "Survey, part 2\n\n"])
    content += table(
        rng.choice(",;\t"),
        [rng.choice([name, name.upper()]) for name in header],
        [{name: row[name] for name in header} for row in rows],
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    path = write(rng.choice(["a.csv", "a.tsv"]), content.replace("\n", rng.choice(["\n", "\r\n"])))
    assert LabelledReader.load_file(path).to_list() == rows


def test_parquet_keeps_its_class_names():
    dataset = Dataset.from_dict({"sentence": ["a", "b"], "label": [1, 0]})
    dataset.cast_column("label", ClassLabel(names=["no", "yes"])).to_parquet("a.parquet")
    assert LabelledReader.load_file("a.parquet").to_dict() == {"text": ["a", "b"], "label": ["yes", "no"]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(write, encoding):
    path = write("a.csv", table(), encoding)
    assert LabelledReader.load_file(path, encoding=encoding).to_list() == ROWS
    with pytest.raises(UserError, match="--encoding"):
        LabelledReader.load_file(path)


def test_columns_are_chosen_by_name_in_any_case_and_order(write):
    path = write("a.csv", "Tickets\nBody;Team;Subject Line\nIt broke;ops;Help\n")
    dataset = LabelledReader.load_file(path, text_column_names="subject_line,body", label_column_name="team")
    assert dataset.to_list() == [{"text": "Help", "text_pair": "It broke", "label": "ops"}]
    assert list(read_texts(path, None, ["body", "subject line"])) == [("It broke", "Help")]


def test_a_file_of_texts_alone_has_no_label(write):
    assert LabelledReader.load_file(write("a.csv", "id,text\n1,a\n")).to_list() == [{"text": "a"}]


def test_choices_come_from_a_list_or_from_numbered_columns(write):
    question = {"text": "Pick", "choices": ["a", "b"]}
    listed = write("a.jsonl", json.dumps(question | {"label": 1}))
    numbered = write("a.csv", "text,choice2,choice1,choice3,label\nPick,b,a,,1\n")
    for path in (listed, numbered):
        assert LabelledReader.load_file(path).to_list() == [question | {"label": 1}]
        assert list(read_texts(path)) == [question]


def test_whatever_is_passed_over_is_reported(write, caplog):
    path = write("a.csv", "Title\ntext,label\na,x\n,y\ntext,label\nb,y\n")
    assert LabelledReader.load_file(path).to_dict() == {"text": ["a", "b"], "label": ["x", "y"]}
    assert [record.getMessage() for record in caplog.records if record.levelname == "WARNING"] == [
        "a.csv: the header is line 2; passed over 1 above it.",
        "a.csv, line 5 repeats the header, and is passed over.",
        "Skipped 1 rows with an empty text; the first is a.csv, line 4.",
    ]


def test_prediction_keeps_a_row_with_an_empty_text(write):
    assert list(read_texts(write("a.csv", "id,text\n1,a\n2,\n3,c\n"))) == ["a", "", "c"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "text,label\n", "a.csv is empty"),
        ("a.csv", "text,label\n,x\n", "an empty .text. in every row"),
        ("a.csv", "Fine film,good\nDull,bad\n", "no column called 'text'.*add a header"),
        ("a.csv", "review,comment,label\na,b,x\n", "more than one column that could be the text"),
        ("a.csv", "text,kind\na,x\n", "no column called 'label'.*'kind'.*--label_column_name"),
        ("a.csv", "text,topic,rating\na,x,1\n", "more than one column that could be the label"),
        ("a.csv", "text,label,label\na,x,y\n", "2 columns called 'label'"),
        ("a.csv", "text,label\nWarm, funny,x\n", "line 2 has 3 cells.*delimiter ','"),
        ("a.csv", "text,label\na,x\nSource: survey\n", "line 3 has 1 cell.*if it is a note"),
        ("a.csv", "text,label\na,x\nb,\n", "line 3 has no label"),
        ("a.csv", 'text,label\na,x\n"b,y\nc,x\n', "line 3: a quotation mark.*never closed"),
        ("a.csv", 'text,label\n"Great" film,x\n', "line 2: a quotation mark.*closed before the cell ends"),
        ("a.tsv", 'text\tlabel\n"Great" film\tx\n"a ""b"""\ty\n', "line 2: a quotation mark.*closed before"),
        ("a.tsv", 'text\tlabel\na\tx\n"He said\tx\nno"\ty\n', "line 3: a quotation mark joins 2 lines"),
        ("a.tsv", 'label\ttext\nx\ta\nx\t"He said\nx\tno"\n', "line 3: a quotation mark joins 2 lines"),
        ("a.tsv", 'index\tsentence\n0\t"a ""b"" c"\n', "line 2 has a cell in CSV quoting.*rename its first column"),
        ("a.xlsx", "PK", "not a complete workbook"),
        ("a.parquet", "PAR1", "not a complete Parquet file"),
        ("a.json", '[{"text": "a"},\n{"text"}]', "line 2 is not valid JSON"),
        ("a.json", '["a"]', "item 0 is 'a'. Make it an object"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b", "label": "x"}', "line 1 has no label"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "a", "text_pair": "b", "label": 0}', "1 has no 'text_pair'"),
        ("a.jsonl", '{"text": ["a"], "label": "x"}', r"line 1 has the text \['a'\]"),
        ("a.jsonl", '{"text": "a", "choices": ["b"], "label": 0}', "Give two or more"),
        ("a.jsonl", '{"text": "a", "choices": ["b", "c"], "label": 2}', "label 2 but 2 choices. Count them from 0"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(write, name, content, message):
    with pytest.raises(UserError, match=message):
        LabelledReader.load_file(write(name, content))
