import random
import re
from itertools import groupby

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from tests.export_support import LAYOUTS, annotation, as_text, choice, result, tagged, task, write_export, write_json
from tests.support import ROWS


def labelled(path, **options):
    return [(row["text"], row["label"]) for row in load_corpus(path, "text-classification", **options)]


def with_emoji(rows, generator):
    for row in rows:
        tokens, tags = list(row["tokens"]), list(row["tags"])
        for emoji in generator.sample(["😀", "👩‍👩‍👧", "🇵🇹", "👍🏽"], generator.randint(0, 3)):
            at = generator.choice([at for at, tag in enumerate([*tags, "O"]) if not tag.startswith("I-")])
            tokens.insert(at, emoji)
            tags.insert(at, "O")
        yield {"tokens": tokens, "tags": tags}


def round_trip(rows, layout, folder):
    generator = random.Random(0)
    rows = list(with_emoji(rows, generator))
    path = write_export(folder, layout, [as_text(row["tokens"], row["tags"], generator) for row in rows])
    assert load_corpus(path, split_at_spaces=True).select_columns(["tokens", "tags"]).to_list() == rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_words_and_tags_that_were_written(layout, tmp_path):
    round_trip(ROWS * 20, layout, tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_wnut_as_an_export_with_emoji_and_padded_spans_is_the_conll_file(layout, data_dir, tmp_path):
    round_trip(load_corpus(data_dir / "wnut17/wnut17train.conll.gz").to_list(), layout, tmp_path)


@pytest.mark.parametrize(
    ("text", "spans", "expected", "repairs"),
    [
        ("Ada left.", [[0, 3, "P"]], "Ada/B-P left .", {}),
        ("So  Ada \nleft.", [[2, 9, "P"]], "So Ada/B-P left .", {"trimmed": 1}),
        ("A Lisbon-based firm", [[2, 8, "L"]], "A Lisbon/B-L - based firm", {"split": 1}),
        ("Bank of Japan", [[8, 13, "L"], [0, 13, "O2"]], "Bank/B-O2 of/I-O2 Japan/I-O2", {"overlapping": 1}),
        ("aa bb cc", [[3, 8, "Y"], [0, 5, "X"]], "aa/B-X bb/I-X cc", {"overlapping": 1}),
        ("Ada", [[0, 3, "P"], [0, 3, "P"]], "Ada/B-P", {"repeated": 1}),
        ("Ada Bob", [[0, 3, "P"], [4, 7, "P"]], "Ada/B-P Bob/B-P", {}),
        ("Ada left", [[0, 3, "P"], [3, 4, "P"], [4, 99, "P"]], "Ada/B-P left/?", {"blank": 1, "misplaced": 1}),
        ("😀😀 Ada left", [[5, 8, "P", "Ada"]], "😀 😀 Ada/B-P left", {"recounted": 1}),
        ("So Ada left", [[0, 3, "P", "Ada"]], "So Ada/B-P left", {"moved": 1}),
        ("So Ada met Ada B", [[0, 3, "P", "Ada"], [15, 16, "P"]], "So Ada/? met Ada/? B/B-P", {"misplaced": 1}),
        ("北京很大", [[0, 2, "L"]], "北/B-L 京/I-L 很 大", {}),
    ],
)
def test_each_repair_is_made_counted_and_listed(text, spans, expected, repairs, tmp_path, caplog):
    path = write_json(tmp_path / "a.jsonl", [{"text": text, "spans": spans}])
    assert tagged(path, list_repairs=True) == [expected]
    for kind, count in repairs.items():
        assert caplog.text.count(f"a.jsonl, line 1: {kind}: ") == count
    splits = TaggingReader(DataArguments(train_file=str(path), validation_file=str(path))).load_splits(0)
    assert splits.description["train"].get("repairs", {}) == repairs


def test_only_submitted_annotations_count_and_the_ground_truth_or_the_latest_wins(tmp_path, caplog):
    def marked(label, **fields):
        return annotation([result("Ada", 0, 3, label)], **fields)

    tasks = [
        task("Ada", marked("OLD"), marked("NEW", updated_at="2026-02-01"), marked("OLD")),
        task("Ada", marked("TRUE", ground_truth=True), marked("NEW", updated_at="2026-02-01")),
        task("nothing here", annotation([])),
        task("Ada", marked("SKIPPED", was_cancelled=True)),
        task("Ada") | {"predictions": [marked("GUESS")], "drafts": [marked("DRAFT")]},
    ]
    assert tagged(write_json(tmp_path / "a.json", tasks)) == ["Ada/B-NEW", "Ada/B-TRUE", "nothing here"]
    for kind, count in {"that were cancelled": 1, "that have no annotation": 1, "with annotations that": 2}.items():
        assert re.search(rf"Texts {kind}[^:]*: {count}\. The first is at ", caplog.text)


def test_doccano_cannot_tell_an_unread_text_from_one_without_entities(tmp_path, caplog):
    path = write_export(tmp_path, "doccano.jsonl", [("Ada", [(0, 3, "P")]), ("unread", [])])
    assert tagged(path) == ["Ada/B-P", "unread"] and "--skip_empty" in caplog.text
    assert tagged(path, skip_empty=True) == ["Ada/B-P"]


def test_classes_come_from_either_tool_and_unannotated_texts_are_no_examples(tmp_path):
    expected = [("good", "pos"), ("bad", "neg")]
    others = [task("skipped", annotation([], was_cancelled=True)), task("unread"), task("empty", annotation([]))]
    minimal = {"annotator": 1, "annotation_id": 1}
    layouts = {
        "a.json": [task(text, annotation([choice(label)])) for text, label in expected] + others,
        "b.json": [{"id": text, "text": text, "sentiment": label} | minimal for text, label in expected],
        "c.jsonl": [
            {"text": text, "label": [label][: len(label)], "Comments": []} for text, label in [*expected, ("x", "")]
        ],
    }
    for name, records in layouts.items():
        assert labelled(write_json(tmp_path / name, records)) == expected


def test_what_the_annotators_saw_and_chose_counts_and_not_the_data_that_was_imported(tmp_path):
    rows = [("good", "pos"), ("bad", "neg")]
    minimal = [
        {"text": t, "label": "old", "id": t, "mood": label, "annotator": 1, "annotation_id": 1} for t, label in rows
    ]
    full = [task("title", annotation([choice(label) | {"to_name": "body"}])) for _, label in rows]
    full = [each | {"data": each["data"] | {"body": text}} for each, (text, _) in zip(full, rows, strict=True)]
    assert labelled(write_json(tmp_path / "a.json", minimal)) == labelled(write_json(tmp_path / "b.json", full)) == rows


def test_what_prodigys_annotator_rejected_is_no_example(tmp_path):
    rows = [("good", "pos", "accept"), ("bad", "pos", "reject"), ("bad", "neg", "accept"), ("so", "neg", "ignore")]
    for key, form in (("label", str), ("accept", str.split)):
        records = [{"text": text, key: form(label), "answer": answer} for text, label, answer in rows]
        assert labelled(write_json(tmp_path / "a.jsonl", records)) == [("good", "pos"), ("bad", "neg")]


def test_a_submitted_empty_choice_among_several_means_none(tmp_path):
    tasks = [task("both", annotation([choice("a", "b")])), task("none", annotation([])), task("unread")]
    assert labelled(write_json(tmp_path / "a.json", tasks)) == [("both", ["a", "b"]), ("none", [])]


def test_of_two_questions_one_must_be_named(tmp_path):
    tasks = [task(name, annotation([choice(name), choice(f"of {name}", name="topic")])) for name in "ab"]
    with pytest.raises(UserError, match="has answers for sentiment, topic"):
        labelled(path := write_json(tmp_path / "a.json", tasks))
    assert labelled(path, label_column_name="topic") == [("a", "of a"), ("b", "of b")]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([task("unread")], "No task of .* has an annotation"),
        ([task("good", annotation([choice("pos")]))], "labels are for whole texts"),
        ([task("Ada", {"id": 1})], "item 0 is not a task as Label Studio exports it"),
        ([task("https://example.org/a", annotation([result("Ada", 90, 93, "P")]))], "the address of its text"),
        ([{"text": "Ada", "spans": [[0, 2.5, "P"]]}], "whole numbers"),
        ([{"text": "Ada", "spans": [{"start": 0, "end": 3}]}], "has the span"),
        ([{"a": "Ada", "b": "x", "spans": [[0, 3, "P"]]}], "--text_column_name"),
        ([{"text": "Ada", "spans": [[0, 3, "P"]], "entities": [[0, 3, "L"]]}], "--label_column_name"),
    ],
)
def test_an_export_that_cannot_be_read_is_explained(records, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_corpus(write_json(tmp_path / "a.json", records))


def test_no_span_loses_or_invents_a_character(tmp_path):
    generator, records = random.Random(0), []
    for _ in range(300):
        text = "x" + "".join(generator.choices("ab Zé.,-'\n😀北", k=generator.randint(0, 25)))
        edges = [sorted(generator.choices(range(len(text) + 1), k=2)) for _ in range(generator.randint(1, 4))]
        records.append({"text": text, "spans": [[start, end, "X", text[start:end]] for start, end in edges]})
    corpus = load_corpus(write_json(tmp_path / "a.jsonl", records))
    for (_, rows), record in zip(groupby(corpus, lambda row: row["document_id"]), records, strict=True):
        words = [pair for row in rows for pair in zip(row["tokens"], row["tags"], strict=True)]
        assert "".join(word for word, _ in words) == "".join(record["text"].split())
        found = "".join(f"|{word}" if tag == "B-X" else word for word, tag in words if tag != "O")
        given = {"".join(span[3].split()) for span in record["spans"]} - {""}
        assert set(found.split("|")[1:]) <= given and bool(found) == bool(given)
