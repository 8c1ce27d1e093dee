"""Labelled texts as other tools and published data sets lay them out."""

import json
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.analysis.task_detection import TEXTS, WORDS, recognise_task
from hf_reprlearn.formats.columns import PreferredColumns
from hf_reprlearn.formats.texts import read_texts
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader

CASES = Path(__file__).parents[3] / "cases" / "files"
BY_NUMBER = {"text_column_names": "2", "label_column_name": "1"}


def labels(path, **options):
    return load_corpus(path, "text-classification", **options).to_dict()["label"]


def rows(path, **options):
    return [tuple(row.values()) for row in load_corpus(path, "text-classification", **options)]


def reader(**arguments):
    return LabelledReader(LabelledArguments(**arguments))


def jsonl(*records):
    return "\n".join(map(json.dumps, records))


def cats(*answers):
    return jsonl(*({"text": f"t{n}", "cats": each} for n, each in enumerate(answers)))


def prodigy(*answers):
    return jsonl(*(dict(zip(("text", "label", "answer"), each.split(), strict=True)) for each in answers))


def test_codes_are_asked_about_and_stay_apart(write):
    with pytest.raises(UserError, match=r"line 3 has '1.10'.*line 2 has '1.1'.*--problem_type single_label"):
        labels(CASES / "codes.csv")
    assert labels(CASES / "codes.csv", problem_type="single_label") == ["1.1", "1.10", "2.1", "1.2"]
    for codes in (["01", "1"], ["01", "1", "1.5"], ["1", "1.0", "1.1", "1.10"]):
        path = write("a.csv", "text,label\n" + "".join(f"a,{code}\n" for code in codes))
        with pytest.raises(UserError, match="--problem_type single_label"):
            labels(path)
        assert labels(path, problem_type="single_label") == codes
    splits = reader(train_file=path, validation_file=write("b.csv", "text,label\nb,1.0"), problem_type="single_label")
    assert splits.load_splits(0).validation[0]["label"] == "1.0"


def test_the_cases():
    assert labels(CASES / "prodigy_binary.jsonl") == ["BILLING", "not_BILLING"] * 2
    assert labels(CASES / "spacy_cats.jsonl") == ["BILLING", "OTHER"]
    assert rows(CASES / "fasttext.txt") == [
        ("the side won at home", "sport"),
        ("shares fell again", "money"),
        ("a late goal", "sport"),
    ]
    assert rows(CASES / "heads.csv", text_column_names="2,3", label_column_name="1") == [
        ("Cup final", "The side won at home.", "2"),
        ("Markets", "Shares fell again.", "3"),
        ("Late goal", "A draw at the end.", "2"),
    ]
    with pytest.raises(UserError, match=r"'2', 'Cup final'.*--text_column_names 2 --label_column_name 1"):
        labels(CASES / "heads.csv")
    with pytest.raises(UserError, match=r"no file 'label' beside it.*seq\.out has a tag for each word"):
        labels(CASES / "seq.in")


TICKS = {"label_column_name": "a,b"}
MULTI = {"problem_type": "multi_label"}
READ = [
    ("a.txt", "__label__b __label__a one\n\ntwo __label__a\n", {}, [["b", "a"], ["a"]]),
    ("a.tsv", "__label__1.1\xa0one\n__label__1.10\ttwo\n", {}, ["1.1", "1.10"]),
    ("a.tsv", "label\ttext\n__label__a\tone\n__label__b\ttwo\n", {}, ["__label__a", "__label__b"]),
    ("a.jsonl", cats({"a": 1, "b": 1}, {"a": 0, "b": 0}, {"b": True, "a": False}), {}, [["a", "b"], [], ["b"]]),
    ("a.jsonl", cats({"a": 1}, {"b": 1, "a": None}, {"a": 0}, {}), {}, ["a", "b"]),
    ("a.jsonl", cats({"a": 1, "b": 1}, {"a": 1}, {"a": 0, "b": 1}), MULTI, [["a", "b"], ["b"]]),
    ("a.jsonl", cats({"a": 1}, {"a": 0}), {}, ["a", "not_a"]),
    ("a.json", json.dumps([["x", {"cats": {"a": 1, "b": 0}}], ["y", {"cats": {"a": 0, "b": 1}}]]), {}, ["a", "b"]),
    ("a.jsonl", prodigy("x a accept", "y a reject", "z b accept", "z a reject", "w b ignore"), {}, ["a", "b"]),
    ("a.jsonl", prodigy("x a accept", "y a reject", "x b accept", "y b reject"), {}, [["a", "b"], []]),
    ("a.jsonl", prodigy("x a accept", "x a reject", "y a accept"), {}, ["not_a", "a"]),
    ("a.csv", "text,a,b\nx,1,1\ny,0,0\nz,0.00E+00,1.0\n", TICKS, [["a", "b"], [], ["b"]]),
    ("a.csv", "text,A,B\nx,TRUE,FALSE\ny,FALSE,TRUE\n", TICKS, ["A", "B"]),
    ("a.csv", "text;a;b\nx;x;X\ny;;\nz;;x\n", TICKS, [["a", "b"], [], ["b"]]),
    ("a.csv", "text,a,b\nx,1,1\ny,0,\nz,-1,-1\n", TICKS | MULTI, [["a", "b"]]),
    ("a.csv", 'text,"a,b"\nx,u\ny,v\n', TICKS, ["u", "v"]),
    ("a.csv", "id,text,label,Comments\n1,x,C##Go,[]\n2,y,C#,[]\n3,z,,[]\n", {}, [["C#", "Go"], ["C#"]]),
    ("a.csv", "id,data,label\n1,x,a#b\n2,y,a\n", {"label_separator": "#"}, [["a", "b"], ["a"]]),
    ("a.csv", "question,what is it\ncomment,so it is\n", BY_NUMBER, ["question", "comment"]),
    ("a.txt", "Mail\nspam;Hello\nham;see you, then\nspam;buy it now\n", BY_NUMBER, ["spam", "ham", "spam"]),
    ("a.csv", '"one\ntwo",a\nthree,b\n', {"text_column_names": "1", "label_column_name": "2"}, ["a", "b"]),
    ("a.csv", ",0,1\n0,so good,a\n1,so bad,b\n", {"text_column_names": "0", "label_column_name": "1"}, ["a", "b"]),
]


@pytest.mark.parametrize(("name", "content", "options", "expected"), READ)
def test_layouts(write, name, content, options, expected):
    assert labels(write(name, content), **options) == expected


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "__label__a x\n__label__b y\nz\n", {}, "line 3 has no label.*--skip_bad_rows"),
        ("a.jsonl", cats({"a": 0.7, "b": 0.3}), {}, "line 1 has 0.7 for the class 'a'"),
        ("a.jsonl", cats({"a": 1, "b": 1}, {"a": 1}), {}, "line 2 has no answer for 'b'.*--problem_type multi_label"),
        ("a.jsonl", prodigy("x a accept", "x b accept", "y a reject"), {}, "line 3 has no answer for 'b'"),
        ("a.csv", "id,text,a,b c\n1,x,1,0\n", {}, "pass --label_column_name 'a,b c'"),
        ("a.csv", "text,price,quality,speed\nx,1,0,1\n", {}, "pass --label_column_name price,quality,speed"),
        ("a.csv", "text,score,kind\nx,12,a\n", {}, "more than one column that could be the label"),
        ("a.csv", "text,category\nx,1.1\ny,1.2\n", {}, "codes of classes"),
        ("a.csv", "text,label\nx,a#b\ny,a\n", {}, "--label_separator '#'"),
        ("a.csv", "label,text\na,so good\n", BY_NUMBER, "has no column '2', only 'label', 'text'"),
        ("a.csv", "Team,Body\nops,it broke\n", BY_NUMBER, "line 1 may be a header"),
        ("a.csv", "The team,The body\n" + "ops,it broke\n" * 10, BY_NUMBER, "line 1 may be a header"),
        ("a.json", '{"test": [["x", "a"]]}', {}, "has no train split, only 'test'"),
    ],
)
def test_what_could_be_misread_is_asked(write, name, content, options, message):
    with pytest.raises(UserError, match=message):
        labels(write(name, content), **options)


def test_a_model_reads_its_columns_again(write):
    by_number = PreferredColumns(["2"], "1")
    assert list(read_texts(CASES / "heads.csv", preferred=by_number)) == ["Cup final", "Markets", "Late goal"]
    assert list(read_texts(write("a.csv", "text,id\nso good,1\n"), preferred=by_number)) == ["so good"]
    classes = reader(test_file=write("b.csv", "text,b,a\nx,1,1\n"))
    assert classes.load_split("test", preferred=PreferredColumns(None, "a,b"))[0]["label"] == ["a", "b"]


def test_a_split_must_answer_for_every_class(write):
    files = {"train_file": write("a.jsonl", cats({"a": 1, "b": 1})), "test_file": write("b.jsonl", cats({"a": 1}))}
    with pytest.raises(UserError, match="answers for 'a' only"):
        reader(**files).load_splits(0)


def test_bad_rows_are_skipped_on_request(write, caplog):
    cells = [("a", 1.5), ("b", None), (["c"], 2), ("d", {}), ("e", "n/a"), *[("f", 2.5)] * 79]  # 5% may be bad
    path = write("a.jsonl", jsonl(*({"text": text, "label": label} for text, label in cells)))
    assert rows(path, skip_bad_rows=True) == [("a", 1.5), *[("f", 2.5)] * 79]
    assert "skipped 4 bad rows" in caplog.text
    assert len(reader(test_file=path, skip_bad_rows=True).load_split("test")) == 80
    with pytest.raises(UserError, match="--skip_bad_rows"):
        reader(test_file=path).load_split("test")


def test_intents_are_read_from_either_file_or_their_folder(write):
    for split in ("train", "valid"):
        write(f"{split}/seq.in", "play jazz\r\nwake me\r\n\r\n")
        write(f"{split}/label", "music\nalarm")
    for path in ("train", "train/seq.in", "train/label"):
        assert rows(path) == [("play jazz", "music"), ("wake me", "alarm")]
    assert not reader(data_dir=".").load_splits(0).description["validation"]["held_out"]
    assert recognise_task(None, {"data_dir": "."}) is TEXTS
    write("train/seq.out", "O B-genre\nO O\n")
    with pytest.raises(UserError, match="Pass --task"):
        recognise_task(None, {"train_file": "train/seq.in"})
    write("train/label", "music\n")
    with pytest.raises(UserError, match=r"seq\.in has a line 2, but .*label ends before it"):
        rows("train")
    Path("train/label").unlink()
    assert recognise_task(None, {"train_file": "train"}) is WORDS


def test_a_folder_for_each_class(write):
    for name in ("train/pos/1", "train/neg/2.txt", "train/unsup/3.txt", "train/urls.txt", "train/pos/.DS_Store"):
        write(f"imdb/{name}", f"{name}\r\n\r\nend\r\n")
    write("imdb/test/pos/4.txt.gz", "fine")
    assert rows("imdb/train") == [("train/neg/2.txt\n\nend", "neg"), ("train/pos/1\n\nend", "pos")]
    assert reader(data_dir="imdb").load_split("test").to_list() == [{"text": "fine", "label": "pos"}]
    assert recognise_task(None, {"data_dir": "imdb"}) is TEXTS
    with pytest.raises(UserError, match="Pass it as --data_dir"):
        rows("imdb")
    write("imdb/train/pos/5.txt", "£5", "cp1252")
    with pytest.raises(UserError, match=r"5\.txt, line 1 is not UTF-8"):
        rows("imdb/train")
    assert len(rows("imdb/train", skip_bad_rows=True)) == 2
    write("imdb/train/pos/fold/6.txt", "x")
    with pytest.raises(UserError, match="fold is not the file of one text"):
        rows("imdb/train")


@pytest.mark.parametrize("name", ["fasttext.txt", "spacy_cats.jsonl", "prodigy_binary.jsonl", "heads.csv"])
def test_compare_knows_them_for_labelled_texts(name):
    assert recognise_task(None, {"train_file": CASES / name}) is TEXTS


def test_published_intents_have_their_counts(data_dir):
    for name, sizes in (
        ("banking77", {"train": 10_003, "test": 3080}),
        ("clinc150", {"train": 15_000, "val": 3000, "test": 4500}),
    ):
        classes = 77 if name == "banking77" else 150
        for split, size in sizes.items():
            examples = reader(data_dir=str(data_dir / name)).load_examples(split)
            assert (len(examples.dataset), len(examples.problem.labels)) == (size, classes)
        for shots in (5, 10):
            assert Counter(labels(data_dir / name / f"train_{shots}")) == dict.fromkeys(examples.problem.labels, shots)
    with_oos = reader(data_dir=str(data_dir / "clinc150"), out_of_scope=True).load_split("test").to_dict()["label"]
    assert (len(with_oos), with_oos.count("oos")) == (5500, 1000)


def test_published_news_have_their_counts(data_dir):
    found = labels(data_dir / "ag_news" / "test.csv.gz", text_column_names="2,3", label_column_name="1")
    assert Counter(found) == dict.fromkeys("1234", 1900)
    with tarfile.open(data_dir / "bbc_news" / "bbc.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # which came with Python 3.11.4
        archive.extractall()
    topics = Counter(reader(data_dir="bbc").load_split("train").to_dict()["label"])
    assert (topics.total(), len(topics), topics["sport"]) == (2225, 5, 511)


@pytest.mark.parametrize("name", ["test", "dev", "train"])
def test_a_folder_of_texts_that_is_named_like_a_split_is_a_class(name, write):
    for label in ("ops", name):
        write(f"tickets/{label}/1.txt", f"A ticket for {label}.")
    splits = reader(data_dir="tickets", validation_fraction=0).load_splits(0)
    assert {row["label"]: row["text"] for row in splits.train} == {
        each: f"A ticket for {each}." for each in ("ops", name)
    }
    assert splits.validation is None and splits.test is None
