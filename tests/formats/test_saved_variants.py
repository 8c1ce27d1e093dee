"""Data gives the same examples when it is saved as a table or in an archive, or a message that says why not."""

import csv
import json
import unicodedata
import zipfile

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.analysis.task_detection import _has_tags
from tests.export_support import write_json


def write_csv(path, rows, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def tagged(corpus):
    return [word for row in corpus for word, tag in zip(row["tokens"], row["tags"], strict=True) if tag != "O"]


@pytest.mark.parametrize("options", [{}, {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}, {"delimiter": "\t"}])
def test_offsets_in_a_csv_cell_count_its_spaces_and_line_ends(options, tmp_path):
    texts = [" I saw Bob at home", "Hi\r\nthere\r\nBob is here", "Hi\nBob left ", "Bob"]
    rows = [[text, json.dumps([[text.index("Bob"), text.index("Bob") + 3, "PER"]])] for text in texts]
    path = write_csv(tmp_path / "a.csv", [["text", "label"], *rows], **options)
    assert tagged(load_corpus(path)) == ["Bob"] * 4 and _has_tags({"train_file": path})


def test_word_spans_whose_ends_could_be_either_are_asked_about(tmp_path):
    path = write_json(tmp_path / "a.jsonl", [{"tokens": ["Bob", "Dylan", "left"], "ner": [[0, 1, "PER"]]}])
    with pytest.raises(UserError, match="--inclusive_ends true"):
        load_corpus(path)
    assert [tagged(load_corpus(path, inclusive_ends=flag)) for flag in (True, False)] == [["Bob", "Dylan"], ["Bob"]]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"sentences": [["Hi"], ["Ada", "left"]], "ner": [[], [[0, 0, "P"]]]}, "not in its sentence"),
        (
            {"text": unicodedata.normalize("NFD", "김철수는 서울에서"), "spans": [[0, 4, "P"], [5, 7, "L"]]},
            "--offset_unit",
        ),
    ],
)
def test_spans_that_count_in_another_way_stop_the_reading(record, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_corpus(write_json(tmp_path / "a.jsonl", [record] * 3))


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ([["text", "label", "answer"], ["a", "B", "accept"], ["b", "B", "reject"]], ["B", "not_B"]),
        ([["text", "label", "answer"], ["a", "B", "yes"], ["b", "C", "reject"]], ["B", "C"]),
        (
            [
                ["annotation_id", "annotator", "sentiment", "text"],
                [1, 1, '{"choices":["A","B"]}', "a"],
                [2, 1, "A", "b"],
            ],
            [["A", "B"], ["A"]],
        ),
    ],
)
def test_an_annotation_tools_classes_in_csv(rows, labels, tmp_path):
    assert load_corpus(write_csv(tmp_path / "a.csv", rows), "text-classification")["label"][:] == labels


def test_columns_by_number_may_be_integers(tmp_path):
    path = write_csv(tmp_path / "a.tsv", [["ham", "see you soon"], ["spam", "win it all"]], delimiter="\t")
    corpus = load_corpus(path, "text-classification", text_column_names=[2], label_column_name=1)
    assert corpus[0] == {"text": "see you soon", "label": "ham"}
    with pytest.raises(UserError, match="may be a header"):
        load_corpus(
            write_csv(path, [[0, 1], ["ham", "hi"]]), "text-classification", text_column_names=2, label_column_name=1
        )


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ",")])
def test_a_sentence_number_only_beside_its_first_word(name, delimiter, tmp_path):
    rows = [["Sentence: 1", "Ada", "NNP", "B-PER"], ["", "left", "VBD", "O"], ["Sentence: 2", "Go", "VB", "O"]]
    path = write_csv(tmp_path / name, [["Sentence #", "Word", "POS", "Tag"], *rows], delimiter=delimiter)
    assert load_corpus(path)["tokens"][:] == [["Ada", "left"], ["Go"]] and _has_tags({"train_file": path})


def test_a_bad_brat_line_takes_its_document_with_it_and_a_zip_of_pairs_must_be_unpacked(tmp_path):
    (folder := tmp_path / "brat").mkdir()
    for number in range(4):
        (folder / f"{number}.txt").write_text("Ada met Bob")
        (folder / f"{number}.ann").write_text(f"T1\tPER 0 3\tAda\nT2\tPER 8{' 11' * bool(number)}\tBob\n")
    assert tagged(load_corpus(folder, skip_bad_rows=True)) == ["Ada", "Bob"] * 3
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("1.txt", "1.ann"):
            archive.write(folder / name, name)
    for name in ("a.zip", "a.zip/1.txt", "a.zip/1.ann"):
        with pytest.raises(UserError, match=r"(?i)unpack it"):
            load_corpus(tmp_path / name)
