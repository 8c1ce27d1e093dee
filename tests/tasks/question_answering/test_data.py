import csv
import gzip
import json
from pathlib import Path

import pytest
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError, WordTokenizer
from hf_reprlearn.tasks.question_answering.data import QuestionData, QuestionReader
from hf_reprlearn.tasks.question_answering.records import read_questions
from hf_reprlearn.tokenization.passages import Windowing, pad_windows
from tests.question_support import question_rows
from tests.support import SENTENCES, STOCK_ENCODERS, stock_tokenizer

CASES = Path(__file__).parents[2] / "cases" / "files"
ROWS = question_rows(12, unanswerable=0.3)


def load(path, content=None):
    if content is not None:
        path.write_text("\n".join(map(json.dumps, content)), encoding="utf-8")
    return hf_reprlearn.load_corpus(path, task="question-answering").to_list()


def listed(row):
    return [{"text": text, "answer_start": start} for text, start in zip(*row["answers"].values(), strict=True)]


def test_every_layout_gives_the_same_rows(tmp_path):
    paragraphs = [
        {"context": row["context"], "qas": [{"id": row["id"], "question": row["question"], "answers": listed(row)}]}
        for row in ROWS
    ]
    (tmp_path / "official.json").write_text(
        json.dumps({"version": "2", "data": [{"paragraphs": paragraphs}]}, indent=1)
    )
    assert load(tmp_path / "official.json") == ROWS
    assert load(tmp_path / "paragraphs.jsonl", paragraphs) == ROWS
    assert load(tmp_path / "flat.jsonl", ROWS) == ROWS
    Dataset.from_list(ROWS).to_parquet(tmp_path / "flat.parquet")
    assert load(tmp_path / "flat.parquet") == ROWS
    Dataset.from_list(ROWS).to_csv(tmp_path / "flat.csv")
    assert load(tmp_path / "flat.csv") == ROWS
    for cell in (json.dumps, repr, lambda answers: "".join(answers["text"])):
        with (tmp_path / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
            cells = [[row["id"], row["question"], row["context"], cell(row["answers"])] for row in ROWS]
            csv.writer(file, delimiter=";").writerows(
                [["My questions"], [], ["ID", "Question", "Passage", "Answer"], *cells]
            )
        assert load(tmp_path / "sheet.csv") == ROWS


def test_an_answer_that_misses_its_offset_is_reported_by_id_and_counted(tmp_path, caplog):
    given = {"moved": ("tin", 9), "absent": ("zinc", 0), "twice": ("tin", None), "right": ("tin", 12)}
    rows = [
        {"id": name, "question": "?", "context": "sting, tin, tin", "answer": text, "answer_start": start}
        for name, (text, start) in given.items()
    ]
    assert [row["answers"]["answer_start"] for row in load(tmp_path / "a.jsonl", rows)] == [[7], [-1], [7], [12]]
    assert [message.rpartition("Ids: ")[2] for message in caplog.messages] == ["moved", "absent", "twice"]
    assert all("in 1 of 4 questions" in message for message in caplog.messages)


@pytest.mark.parametrize(
    ("context", "answer", "start", "expected", "is_reported"),
    [
        ("see [0, 1] or []", "[0, 1]", None, ("[0, 1]", 4), False),
        ("see [0, 1] or []", "[]", None, ("[]", 14), False),
        ("Another said no", "no", 0, ("no", 13), True),
        ("We know it", "no", None, ("no", 4), True),
        ("3.5 points to 5.", 5, None, ("5", 14), False),
        ("in 1995.", 1995.0, 3.0, ("1995", 3), False),
        ("foo bar", "bar ", None, ("bar", 4), False),
        ("北京是首都，我住在北京市。", "北京", None, ("北京", 0), True),
        ("a\nb\nc\nd\nBo Bo", "Bo", 12, ("Bo", 8), False),
    ],
)
def test_an_answer_is_found_as_it_was_meant(context, answer, start, expected, is_reported, tmp_path, caplog):
    (row,) = load(
        tmp_path / "a.jsonl", [{"question": "?", "context": context, "answer": answer, "answer_start": start}]
    )
    assert list(zip(*row["answers"].values(), strict=True)) == [expected]
    assert bool(caplog.messages) == is_reported


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "q0"}, "line 2 repeats the id"),
        ({"context": " "}, "line 2 has the context"),
        ({"question": "\ud800"}, "valid Unicode"),
        ({"Passage": "x"}, "both 'context' and 'Passage'"),
        ({"answers": {"text": ["a", "b"], "answer_start": [0]}}, "a whole number for each"),
        ({"answers": {"value": "a"}}, "has the answers"),
    ],
    ids=str,
)
def test_a_bad_row_is_named(change, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load(tmp_path / "bad.jsonl", [ROWS[0], ROWS[1] | change])


def test_mrqa_has_a_header_and_inclusive_spans():
    (row,) = load(CASES / "mrqa.jsonl")
    assert (row["id"], row["answers"]) == ("a", {"text": ["Graz"], "answer_start": [14]})
    assert list(read_questions(CASES / "mrqa.jsonl")) == [{"context": row["context"], "question": "Where?"}]


def test_mrqa_learns_its_first_span_and_scores_every_accepted_answer(tmp_path, caplog):
    context, question = (
        "Graz? Yes, St. Graz.",
        {"id": "old", "qid": "q", "question": "?", "answers": ["Styria", "graz"]},
    )
    detected = [{"text": "graz", "char_spans": [[15, 18], [0, 3]]}]
    lines = [{"header": {"dataset": "A"}}, {"context": context, "qas": [question | {"detected_answers": detected}]}]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    (row,) = rows = load(tmp_path / "a.jsonl.gz")
    assert (row["id"], row["answers"]) == ("q", {"text": ["Graz", "Styria"], "answer_start": [15, -1]})
    on_hub = {"text": ["graz"], "char_spans": [{"start": [15, 0], "end": [18, 3]}]}
    assert load(tmp_path / "hub.jsonl", [question | {"context": context, "detected_answers": on_hub}]) == rows
    assert not caplog.messages


@pytest.mark.parametrize(("start", "guessed"), [(None, 0), (4, 5)])
def test_training_asks_before_it_chooses_among_the_places_of_an_answer(start, guessed):
    data = Dataset.from_list([{"question": "What?", "context": "tin, tin", "answer": "tin", "answer_start": start}])
    with pytest.raises(UserError, match=r"'tin' to 'What\?' occurs several times.*--guess_answer_offsets"):
        QuestionReader(QuestionData()).load_split("train", data)
    (row,) = QuestionReader(QuestionData(guess_answer_offsets=True)).load_split("train", data)
    assert row["answers"]["answer_start"] == [guessed]


def test_a_bad_question_is_skipped_alone_and_a_missing_column_never(tmp_path):
    questions = [{"question": "?", "answers": answers} for answers in (["a"], {"value": 1}, ["b"])]
    article = {"paragraphs": [{"context": "a b", "qas": [7, *questions]}]}
    (tmp_path / "a.json").write_text(json.dumps({"data": [article]}))
    found = hf_reprlearn.load_corpus(tmp_path / "a.json", "question-answering", skip_bad_rows=True)
    assert [answers["text"] for answers in found["answers"]] == [["a"], ["b"]]
    (tmp_path / "a.csv").write_text("question,context\nWho?,Ada\n")
    with pytest.raises(UserError, match="has no 'answers'"):
        hf_reprlearn.load_corpus(tmp_path / "a.csv", "question-answering", skip_bad_rows=True)


def test_a_passage_stays_on_one_side_of_the_held_out_slice():
    rows = [row | {"id": f"{row['id']}-{copy}"} for copy in range(3) for row in question_rows(40)]
    splits = QuestionReader(QuestionData(validation_fraction=0.2)).load_splits(0, {"train": Dataset.from_list(rows)})
    assert (len(splits.train), len(splits.validation)) == (96, 24)
    assert not set(splits.train["context"]) & set(splits.validation["context"])


def test_squad_2_has_the_published_counts(data_dir):
    rows = load(data_dir / "squad/dev-v2.0-part.json.gz")
    assert (len(rows), sum(not row["answers"]["text"] for row in rows)) == (6078, 3168)


@pytest.mark.parametrize("kind", ["words", *STOCK_ENCODERS])
def test_windows_are_those_of_the_stock_encoding(kind):
    tokenizer = WordTokenizer.train(SENTENCES) if kind == "words" else stock_tokenizer(kind)
    question, passage = "met Ada", " ".join(word for words in SENTENCES * 3 for word in words)
    windowing = Windowing(tokenizer, 30, 5, 64)
    tokens = windowing.tokenise({question, passage})
    batch = pad_windows(tokenizer, [window.row for window in windowing.windows(tokens[question], tokens[passage])])
    options = {"truncation": "only_second", "max_length": 30, "stride": 5, "return_overflowing_tokens": True}
    stock = tokenizer(question, passage, padding=True, **options)
    assert len(batch["input_ids"]) > 2
    assert {name: values.tolist() for name, values in batch.items()} == {
        name: stock[name] for name in tokenizer.model_input_names if name != "word_ids"
    }


def test_an_answer_inside_a_token_gets_that_token_and_other_windows_get_no_answer():
    context = "Rain Rain Rain Rain Paris visited Lisbon today"
    row = {"question": "Ada", "context": context, "answers": {"text": ["sited Lis"], "answer_start": [28]}}
    tokenizer = WordTokenizer.train(SENTENCES)
    windows = hf_reprlearn.window_questions(Dataset.from_list([row]), tokenizer, max_seq_len=6, doc_stride=2)
    spans = [row["spellings"][row["start_positions"] : row["end_positions"] + 1] for row in windows]
    assert spans == [["Ada"], ["Ada"], ["visited", "Lisbon"]]
