import copy
import csv
import json
import pickle
from html.parser import HTMLParser

import pytest
import yaml
from transformers import AutoModelForQuestionAnswering

import hf_reprlearn
from hf_reprlearn import UserError, load_corpus, write_predictions
from reprlearn_cli import main
from tests.export_support import annotation, task, write_json
from tests.support import ROWS, save_stock, write_conll
from tests.text_support import labelled_rows, learn, write_table

TEXTS = ["😀 Angela Merkel visited Lisbon.", "Rain", "Paris thanked Ada"]


@pytest.fixture(scope="module")
def classifiers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    for kind in ("single", "multi", "number"):
        learn("glue/bow", kind, folder / kind, num_buckets=100, num_train_epochs=3, learning_rate=0.1)
    return folder


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def accepted(path):
    """What Label Studio exports once every prediction has been submitted as it is."""
    tasks = json.loads(path.read_text())
    return write_json(path, [each | {"annotations": [annotation(each["predictions"][0]["result"])]} for each in tasks])


def test_a_taggers_conll_and_tasks_read_back_as_what_it_predicted(trained, tmp_path):
    write_predictions(trained[0], tmp_path / "a.conll", TEXTS)
    write_predictions(trained[0], tmp_path / "a.json", TEXTS, output_format="label-studio")
    corpus = load_corpus(tmp_path / "a.conll").to_list()
    assert corpus[2]["tags"] == ROWS[3]["tags"]
    assert corpus == load_corpus(accepted(tmp_path / "a.json")).remove_columns("raw").to_list()
    for each, text in zip(json.loads((tmp_path / "a.json").read_text()), TEXTS, strict=True):
        assert each["data"] == {"text": text}
        for value in (result["value"] for result in each["predictions"][0]["result"]):
            assert text[value["start"] : value["end"]] == value["text"]


@pytest.mark.parametrize("kind", ["single", "multi", "number"])
def test_a_classifiers_csv_and_tasks_read_back_as_what_it_predicted(kind, classifiers, tmp_path):
    texts = [row["text"] for row in labelled_rows(kind, 12, seed=5)]
    found = hf_reprlearn.pipeline(model=classifiers / kind)(texts)
    name = {"single": "label", "number": "score"}.get(kind)
    expected = [each[name] if name else sorted(one["label"] for one in each) for each in found]
    write_predictions(classifiers / kind, tmp_path / "a.csv", texts)
    write_predictions(classifiers / kind, tmp_path / "a.json", texts, output_format="label-studio")
    for path, options in (
        (tmp_path / "a.csv", {} if name else {"label_separator": "|"}),
        (accepted(tmp_path / "a.json"), {}),
    ):
        labels = load_corpus(path, "text-classification", **options)["label"]
        assert [each if name else sorted(each) for each in labels] == expected


def test_the_least_confident_come_first_with_their_other_cells(classifiers, tmp_path, capsys):
    rows = [{"id": str(at), **row} for at, row in enumerate(labelled_rows("single", 9))] + [{"id": "9", "text": "zzz"}]
    flags = ["--input_file", str(write_table(tmp_path / "in.csv", rows)), "--least_confident_first"]
    assert main(["predict", str(classifiers / "single"), *flags, "--output_file", str(tmp_path / "a.csv")]) == 0
    written = rows_of(tmp_path / "a.csv")
    assert list(written[0]) == ["id", "text", "label", "predicted_label", "predicted_confidence"]
    confidences = [float(row["predicted_confidence"]) for row in written]
    assert written[0]["id"] == "9" and confidences == sorted(confidences)
    assert main(["predict", str(classifiers / "single"), *flags]) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [str(line["number"] - 1) for line in lines] == [row["id"] for row in written]


def test_no_cell_is_a_formula(trained, tmp_path):
    texts = ["=SUM(A1) Ada", "+1 Paris", "@Ada", " -2+3", 'a;=1,"b"\nc', "-1.5"]
    write_predictions(trained[0], tmp_path / "a.csv", texts)
    written = {int(row["number"]): row["text"] for row in rows_of(tmp_path / "a.csv")}
    assert list(written.values()) == [f"'{text}" for text in texts[:4]] + texts[4:]


def test_a_tagger_reads_tables_and_tasks_as_it_reads_lines(trained, tmp_path, capsys, caplog):
    (tmp_path / "bare.csv").write_text("\n".join(TEXTS), encoding="utf-8")
    table = write_table(tmp_path / "a.csv", [{"id": 1, "Text": text} for text in TEXTS])
    tasks = write_json(tmp_path / "a.json", [task(text) for text in TEXTS])
    expected = hf_reprlearn.pipeline(model=trained[0])(TEXTS)
    for path in (table, tasks):
        assert main(["predict", str(trained[0]), "--input_file", str(path)]) == 0
        assert list(map(json.loads, capsys.readouterr().out.splitlines())) == expected
        assert list(hf_reprlearn.predict(trained[0], input_file=path)) == expected
    with pytest.raises(hf_reprlearn.UserError, match="add a header"):
        list(hf_reprlearn.predict(trained[0], input_file=tmp_path / "bare.csv"))
    (tmp_path / "gap.csv").write_text('text\nAda\n""\nleft\n')
    hf_reprlearn.write_predictions(trained[0], tmp_path / "gap.jsonl", input_file=tmp_path / "gap.csv")
    assert [json.loads(line)["number"] for line in (tmp_path / "gap.jsonl").read_text().splitlines()] == [1, 2, 3]
    assert main(["predict", str(trained[0]), "--input_file", str(write_conll(tmp_path / "a.conll"))]) == 2
    (padded,) = hf_reprlearn.predict(trained[0], input_file=write_json(tasks, [task(f"  {TEXTS[2]}")]))
    assert [each["start"] for each in padded] == [2, 16]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("single", {"output_format": "conll"}, "labels whole texts"),
        ("single", {"output_format": "cvs"}, "Did you mean 'csv'"),
        ("single", {"from_name": "topic"}, "are for --output_format label-studio"),
        ("single", {"top_k": 2}, "does not go with --output_format csv"),
        ("number", {"least_confident_first": True}, "no confidence"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(kind, options, message, classifiers, tmp_path):
    (path := tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(UserError, match=message):
        write_predictions(classifiers / kind, path, ["cat"], overwrite=True, **options)
    with pytest.raises(UserError, match="also the input"):
        write_predictions(classifiers / kind, path, input_file=path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_evaluate_writes_exactly_the_wrong_answers(trained, classifiers, tmp_path):
    wrong = {"tokens": ROWS[3]["tokens"], "tags": ["B-PER", "O", "B-PER"]}
    data = write_conll(tmp_path / "a.conll", [*ROWS, wrong])
    hf_reprlearn.evaluate(trained[0], test_file=data, errors_file=tmp_path / "a.csv")
    error = {"text": "Paris thanked Ada", "expected": "Paris (PER)|Ada (PER)", "given": "Paris (LOC)|Ada (PER)"}
    assert rows_of(tmp_path / "a.csv") == [{"example": "5"} | error]
    rows = [row | {"label": "metal"} for row in labelled_rows("single", 30)] + labelled_rows("single", 30)
    table, errors = write_table(tmp_path / "b.csv", rows), tmp_path / "errors.jsonl"
    scores = hf_reprlearn.evaluate(classifiers / "single", test_file=table, errors_file=errors)
    assert len(errors.read_text().splitlines()) == round(60 * (1 - scores["accuracy"])) > 0


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_entities_and_the_users_text_stays_text(trained):
    text = '<script>alert("x")</script> & <img src=x>\n\nParis'
    page = Page(hf_reprlearn.highlight(text, [{"start": 3, "end": 12, "label": "<b>"}])._repr_html_())
    assert page.tags == ["div", "mark", "small"] and page.text == f"{text[:12]}<b>{text[12:]}"
    found = hf_reprlearn.pipeline(model=trained[0])(["Paris thanked Ada", text])
    assert Page(found[0]._repr_html_()).text == "ParisLOC thanked AdaPER"
    assert set(Page(found._repr_html_()).tags) == {"div", "mark", "small"}
    plain = json.loads(json.dumps(found))
    assert found == plain == yaml.safe_load(yaml.safe_dump(found)) == copy.deepcopy(found)
    assert b"hf_reprlearn" not in pickle.dumps(found)
    with pytest.raises(UserError, match="no span of this text"):
        hf_reprlearn.highlight("Ada", [{"start": 1, "end": 9}])


def test_a_notebook_shows_an_answer_in_its_passage(tmp_path):
    reader = hf_reprlearn.pipeline(model=save_stock("bert", tmp_path, AutoModelForQuestionAnswering))
    answer = reader(question="Who <i>met</i>?", context="<b>Ada</b> met Paris")
    page = Page(answer._repr_html_())
    assert page.tags == ["div", "b", "br", "mark", "small"] and page.text.startswith("Who <i>met</i>?")
    assert list(answer) == ["score", "start", "end", "answer"] and yaml.safe_load(yaml.safe_dump(answer)) == answer
