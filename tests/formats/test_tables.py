"""`open_table`: one reader for every format and every task."""

import csv
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from datasets import ClassLabel, Dataset, List

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.formats import files, registry
from hf_reprlearn.formats.registry import open_table, register_format
from hf_reprlearn.formats.table import Format, Hints, record_table
from hf_reprlearn.formats.texts import read_text_rows
from hf_reprlearn.runtime.inputs import Inputs

WORDS = ["Zoë", '"', "left", ","]
EXAMPLES = {
    "token-classification": {"tokens": WORDS, "tags": ["B-PER", "O", "O", "O"]},
    "text-classification": {"text": '"Hi", he said', "label": "good"},
    "multiple-choice": {"text": "Pick", "choices": ["a, b", "c"], "label": 1},
    "question-answering": {
        "context": "Zoë left.",
        "question": "Who?",
        "answers": {"text": ["Zoë"], "answer_start": [0]},
    },
    "translation": {"source": '"Hi", he said', "target": "Hallo; sagte er"},
    "semantic-role-labeling": {"tokens": WORDS, "predicates": [2], "roles": [["B-ARG0", "O", "O", "O"]]},
    "coreference": {"sentences": [WORDS], "clusters": [[[0, 0], [2, 2]]]},
    "numeric-classification": {"features": [1.5, -2.0], "label": "cat"},
    "numeric-autoencoding": {"features": [1.5, -2.0]},
}


def save(path, rows):
    if path.suffix == ".parquet":
        Dataset.from_list(rows).to_parquet(path)
    elif path.suffix in (".json", ".jsonl"):
        path.write_text(json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))
    else:
        cells = [[json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in row.values()] for row in rows]
        if path.suffix == ".xlsx":
            book = openpyxl.Workbook()
            for row in [list(rows[0]), *cells]:
                book.active.append(row)
            book.save(path)
            return path
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows([rows[0], *cells])
    return path


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("task", EXAMPLES)
def test_every_task_reads_every_table_format(task, suffix, tmp_path):
    rows = [EXAMPLES[task]] * 3
    assert load_corpus(save(tmp_path / f"a.{suffix}", rows), task).select_columns(list(rows[0])).to_list() == rows


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_spans_and_nested_translations_are_read_from_any_table(suffix, tmp_path):
    spans = [{"text": "Zoë left", "spans": [{"start": 0, "end": 3, "label": "PER"}]}]
    assert load_corpus(save(tmp_path / f"a.{suffix}", spans))[0]["tags"] == ["B-PER", "O"]
    nested = save(tmp_path / f"b.{suffix}", [{"translation": {"de": "Haus", "en": "house"}}])
    assert load_corpus(nested, "translation", source_lang="en", target_lang="de")[0]["target"] == "Haus"


def test_lists_are_recognised_below_several_title_lines(tmp_path):
    path = save(tmp_path / "a.csv", [EXAMPLES["token-classification"]])
    path.write_text("Export,March\nBy,Zoë\nRows,1\n\n" + path.read_text(encoding="utf-8"), encoding="utf-8")
    assert load_corpus(path)[0]["tokens"] == WORDS


def test_a_word_in_brackets_is_not_a_list(tmp_path):
    (tmp_path / "a.tsv").write_text("See\tO\n[1]\tO\n")
    assert load_corpus(tmp_path / "a.tsv")[0]["tokens"] == ["See", "[1]"]


def test_parquet_names_its_integer_tags(tmp_path):
    dataset = Dataset.from_dict({"tokens": [["a", "b"]], "ner_tags": [[1, 0]]})
    dataset.cast_column("ner_tags", List(ClassLabel(names=["O", "B-PER"]))).to_parquet(tmp_path / "a.parquet")
    assert load_corpus(tmp_path / "a.parquet")[0]["tags"] == ["B-PER", "O"]


@pytest.mark.parametrize(
    ("task", "header"), [("text-classification", "text\tlabel"), ("translation", "source\ttarget")]
)
def test_a_tsv_without_quoting_keeps_its_quotation_marks(task, header, tmp_path):
    texts = ['"Wholly quoted"', *["plain"] * 300, '"Hi" he said', '"never closed']
    (tmp_path / "a.tsv").write_text("\n".join([header, *(f"{text}\tx" for text in texts)]))
    assert list(load_corpus(tmp_path / "a.tsv", task)[header.split()[0]]) == texts


def test_records_have_their_line_numbers(tmp_path):
    (tmp_path / "a.csv").write_text('Title\n\ntext;label\n"a\nb";x\nc;y\n')
    assert [(row.number, row.cells["text"]) for row in open_table(tmp_path / "a.csv")] == [(4, "a\nb"), (6, "c")]


def test_a_conll_record_is_a_sentence_with_a_list_for_each_column(tmp_path):
    (tmp_path / "a.conll").write_text("word pos tag\nZoë NNP B-PER\nleft VBD O\n\nNo DT O\n")
    table = open_table(tmp_path / "a.conll")
    first, second = table
    assert (table.format, table.text_column, table.label_columns) == ("conll", "word", ["tag"])
    assert first.cells == {"word": ["Zoë", "left"], "pos": ["NNP", "VBD"], "tag": ["B-PER", "O"], "document_id": None}
    assert (first.word_lines, second.number) == ([2, 3], 5)


def test_ten_columns_of_numbers_are_not_conllu(tmp_path):
    (tmp_path / "a.tsv").write_text(("\t".join("1547382910") + "\n") * 3)
    table = open_table(tmp_path / "a.tsv", Hints(default_format="numbers"))
    assert (table.format, table.has_header, len(list(table))) == ("numbers", False, 3)


def test_an_array_has_a_row_for_each_item(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.eye(2), y=[7, 8])
    rows = [(row.cells["features"].tolist(), row.cells["label"]) for row in open_table(tmp_path / "a.npz")]
    assert rows == [([1, 0], 7), ([0, 1], 8)]


def open_pairs(file, hints):
    rows = ((number, line.split(" => ")) for number, line in file.lines())
    return record_table(((number, {"text": text, "label": label}) for number, (text, label) in rows), file.name)


def test_prediction_knows_a_new_format_by_its_content_as_training_does(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_FORMATS", dict(registry._FORMATS))
    register_format(Format("pairs", open_pairs, recognises=lambda file, hints: " => " in file.first_line))
    (path := tmp_path / "a.txt").write_text("Fine => good\nDull => bad\n")
    assert list(load_corpus(path, "text-classification")["text"]) == ["Fine", "Dull"]
    assert list(*Inputs(input_file=path).read()) == ["Fine", "Dull"]
    path.write_text('{"text": "Fine"}\n')
    assert list(*Inputs(input_file=path).read()) == [(1, '{"text": "Fine"}')]


def test_a_new_format_is_one_registration(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_FORMATS", dict(registry._FORMATS))
    monkeypatch.setattr(files, "TABLE_SUFFIXES", suffixes := set(files.TABLE_SUFFIXES))
    monkeypatch.setattr(registry, "TABLE_SUFFIXES", suffixes)
    register_format(Format("pairs", open_pairs, suffixes=(".pairs",)))
    (path := tmp_path / "a.pairs").write_text("Fine => good\nDull => bad\n")
    assert load_corpus(path, "text-classification").to_dict() == {"text": ["Fine", "Dull"], "label": ["good", "bad"]}
    assert [row.example for row in read_text_rows(path, None, None)] == [{"text": "Fine"}, {"text": "Dull"}]
    with pytest.raises(ValueError, match="a suffix of 'pairs'"):
        register_format(Format("other", open_pairs, suffixes=(".pairs",)))


@pytest.mark.parametrize("ending", ['",x\n', ",x\n"])
def test_the_limit_of_the_csv_module_is_not_left_raised(ending, tmp_path, default_csv_limit):
    (tmp_path / "a.csv").write_text('text,label\n"' + "word\n" * 40_000 + ending)
    rows, limit = iter(open_table(tmp_path / "a.csv")), csv.field_size_limit()
    try:
        assert len(next(rows).cells["text"]) == 199_999
    except UserError:
        assert not ending.startswith('"')
    assert csv.field_size_limit() == limit == 131_072


def test_formats_import_nothing_heavy():
    """The root package is left out, since its own imports are not those of `formats`."""
    code = (
        "import sys, types; root = sys.modules['hf_reprlearn'] = types.ModuleType('hf_reprlearn');"
        f"root.__path__ = [{files.__file__.rpartition('formats')[0]!r}];"
        "import hf_reprlearn.formats.texts; print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "datasets", "pyarrow", "hf_reprlearn.data", "hf_reprlearn.tasks"}.intersection(modules)
