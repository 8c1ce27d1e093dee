"""Workbooks, zip archives, and the kinds of file that are refused by name."""

import bz2
import datetime
import gzip
import io
import lzma
import pickle
import re
import tarfile
import zipfile

import openpyxl
import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.formats.files import read_aligned_lines, read_blocks, read_lines
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.runtime.inputs import Inputs, example_in

ROWS = [["text", "label"], ['Warm; "funny", too', "good"], ["Two\nlines", "bad"]]
CELLS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
JSONL = '{"id": 1, "text": "Ada left", "label": [[0, 3, "PER"]], "Comments": []}\n'
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return book


def zipped(name, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(name, "w", method) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return name


def rewrite(pattern, replacement, part=SHEET):
    with zipfile.ZipFile("a.xlsx") as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    members[part], count = re.subn(pattern, replacement, members[part], count=1)
    assert count
    zipped("a.xlsx", members)


def cells(path):
    return [row.cells for row in open_table(path)]


def inputs(path):
    return [example_in(item) for group in Inputs(input_file=path).read() for item in group]


def test_a_sheet_may_have_a_title_and_a_margin_and_keeps_its_row_numbers():
    workbook(Data=[[None, "Reviews; March"], [], *([None, *row] for row in ROWS)])
    assert [(row.number, row.cells) for row in open_table("a.xlsx")] == list(zip([4, 5], CELLS, strict=True))


def test_a_sheet_of_one_column_is_split_at_nothing_and_keeps_its_empty_rows():
    workbook(Data=[["text"], ["a; b"], [], ["c|d, e"], [""]])
    assert inputs("a.xlsx") == ["a; b", "", "c|d, e"]


def test_of_several_sheets_with_data_the_user_names_one():
    workbook(Blank=[], Data=ROWS, Lists=[["good"]], hidden=["Lists"])
    assert cells("a.xlsx") == CELLS
    workbook(**{"Train": ROWS, "Test 1.0": ROWS[:2]})
    with pytest.raises(UserError, match=r"2 sheets with data: 'Train', 'Test 1.0'. Name one as in 'a.xlsx/Train'"):
        cells("a.xlsx")
    assert load_corpus("a.xlsx/Test 1.0", "text-classification").to_list() == CELLS[:1]
    with pytest.raises(UserError, match=r"no sheet 'train'.*Did you mean 'Train'"):
        cells("a.xlsx/train")


@pytest.mark.parametrize("header", [[], [["word", "tag"]]])
def test_a_sheet_may_have_a_word_a_line(header):
    workbook(Data=[*header, ["Ada", "B-PER"], [",", "O"], ['"', "O"], [], ["In", "O"], [1843, "O"]])
    assert list(load_corpus("a.xlsx")["tokens"]) == [["Ada", ",", '"'], ["In", "1843"]]


def test_a_cell_is_read_as_it_is_shown_but_loses_no_digit():
    shown = [
        (3.0, "General", "3"),
        (0.1 + 0.2, "General", "0.3"),
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (-1.125, "0.00", "-1.125"),
        (0.5, "0%", "0.5"),
        (True, "General", "TRUE"),
        (datetime.datetime(2024, 2, 1), "d/m/yy", "2024-02-01"),
        (datetime.datetime(2024, 2, 1, 9, 30), "d/m/yy h:mm", "2024-02-01 09:30:00"),
        ("a_x000D_\nb", "@", "a\nb"),
        ("#N/A", "General", "#N/A"),
    ]
    book = workbook(Data=[["text"], *([value] for value, _, _ in shown)])
    for number, (_, number_format, _) in enumerate(shown, 2):
        book["Data"].cell(number, 1).number_format = number_format
    book.save("a.xlsx")
    assert inputs("a.xlsx") == [text for _, _, text in shown]


def test_a_formula_gives_its_stored_result_and_is_refused_without_one():
    workbook(Data=[["text", "label"], ["a", "=1-1"]])
    for _ in ("no result", "the 0 that a library stores"):
        with pytest.raises(UserError, match="cell B2 has a formula that was never calculated"):
            cells("a.xlsx")
        rewrite(r"</f><v.*?</c>", "</f><v>0</v></c>")
    rewrite(' fullCalcOnLoad="1"', "", "xl/workbook.xml")
    assert cells("a.xlsx") == [{"text": "a", "label": "0"}]


@pytest.mark.parametrize("size", ["A1:XFD1048576", "A1:A1"])
def test_the_size_that_a_sheet_declares_is_ignored(size):
    workbook(Data=ROWS)
    rewrite("A1:B3", size)
    assert cells("a.xlsx") == CELLS


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("</sheetData>", '<row r="900"><c r="XFD900"><v>1</v></c></row></sheetData>', "limit of 5,000,000 cells"),
        ("</sheetData>", f"<row>{'<c/>' * 300_001}</row></sheetData>", "can be held in memory"),
        ("<worksheet", '<!DOCTYPE a [<!ENTITY b "c">]><worksheet', "declares XML entities"),
        ("</sheetData>", "", "not a complete workbook"),
    ],
    ids=["far cell", "vast row", "entities", "damaged"],
)
def test_a_workbook_past_the_limits_is_refused(pattern, replacement, message):
    workbook(Data=ROWS)
    rewrite(pattern, replacement)
    with pytest.raises(UserError, match=message):
        cells("a.xlsx")


@pytest.mark.parametrize(
    "members",
    [
        {"all.jsonl": JSONL},
        {"admin.jsonl": "\n", "anna.jsonl": JSONL},
        {"x/": "", "x/all.jsonl": JSONL, "x/.DS_Store": "Bud1", "__MACOSX/x/._all.jsonl": "Mac OS X"},
        {"all.json": f"[{JSONL}]"},
    ],
)
def test_the_zip_of_doccano_is_read(members):
    assert load_corpus(zipped("a.zip", members))[0]["tags"] == ["B-PER", "O"]
    assert inputs("a.zip") == ["Ada left"]


def test_of_several_annotators_the_user_names_one():
    zipped("a.zip", {"anna.jsonl": JSONL, "bob.jsonl": JSONL.replace("PER", "ORG")})
    with pytest.raises(UserError, match=r"2 files with data.*Name one as in 'a.zip/anna.jsonl'"):
        load_corpus("a.zip")
    assert load_corpus("a.zip/bob.jsonl")[0]["tags"] == ["B-ORG", "O"]


def test_zipped_plain_text_is_one_text_a_line():
    assert inputs(zipped("a.zip", {"a.txt": "text\n\nb\n"})) == ["text", "", "b"]


def test_a_zip_past_the_limits_is_refused(monkeypatch, tmp_path):
    with pytest.raises(UserError, match="another method"):
        cells(zipped("a.zip", {"a.jsonl": JSONL}, zipfile.ZIP_BZIP2))
    (tmp_path / "b.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(UserError, match="not a complete zip file"):
        cells("b.zip")
    with pytest.raises(UserError, match="times its size, and the limit is 200"):
        cells(zipped("a.zip", {"a.json": " " * 20_000_001}))
    monkeypatch.setattr("hf_reprlearn.formats.archives.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="20,000,001 bytes, and the limit is 1,000"):
        cells("a.zip")


def tar():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return stream.getvalue()


KINDS = [
    ("a.xls", b"a\tb\n", "Excel workbook in a binary format"),
    ("a.ods", b"PK\3\4", "OpenDocument spreadsheet"),
    ("a.docx", b"PK\3\4", "Word document"),
    ("a.xlsx", b"\xd0\xcf\x11\xe0", "one with a password"),
    ("a.csv", b"PK\3\4", "zip archive"),
    ("a.txt", b"%PDF-1.7\n", "PDF"),
    ("a.json", b"<!DOCTYPE html>\n<html>", "HTML"),
    ("a.parquet", b"<html>", "HTML"),
    ("a.txt", b'<?xml version="1.0"?>\n<a/>', "XML"),
    ("a.xml", b"<a/>", "XML"),
    ("a.data", pickle.dumps([1]), "pickle"),
    ("a.db", b"SQLite format 3\0", "SQLite"),
    ("a.feather", b"ARROW1\0\0", "Arrow"),
    ("a", b"Rar!\x1a\7", "RAR"),
    ("a.zip", b"7z\xbc\xaf", "7z"),
    ("a.csv", bz2.compress(b"a"), "bzip2"),
    ("a.jsonl.xz", lzma.compress(b"a"), "xz"),
    ("a.gz", gzip.compress(tar()), "tar archive"),
    ("a.txt", b"\x89PNG\r\n", "an image"),
    *(
        (f"a.{end}", b"version https://git-lfs.github.com/spec/v1\n", "LFS")
        for end in ("csv", "parquet", "zip", "xlsx")
    ),
]


@pytest.mark.parametrize(("name", "content", "kind"), KINDS, ids=[f"{name} {kind}" for name, _, kind in KINDS])
def test_another_kind_of_file_is_refused_by_its_name(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    readers = [load_corpus, cells, inputs, read_lines, read_aligned_lines]
    for read in readers if name.endswith(".xlsx") else [*readers, read_blocks]:
        with pytest.raises(UserError, match=f"is .*{kind}") as caught:
            list(read(name))
        assert not re.search("--encoding|column", str(caught.value))


@pytest.mark.parametrize("text", ["BZh is a sound", "GIF89a is a format", "PK Subban scored", "<b>Bold</b> claim"])
def test_a_text_that_starts_like_another_kind_is_text(tmp_path, text):
    (tmp_path / "train.pt").write_text(text)
    assert inputs("train.pt") == [text]
