import json

import pytest

from hf_reprlearn import load_corpus
from hf_reprlearn.errors import UserError

GOOD = '{"tokens": ["Zoë", "left"], "tags": ["B-PER", "O"]}'


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.jsonl", **options):
        (tmp_path / name).write_bytes(text.encode())
        return load_corpus(tmp_path / name, **options).to_dict()

    return read


@pytest.mark.parametrize("name", ["data.jsonl", "data.json", "data.txt"])
@pytest.mark.parametrize(
    "text", [GOOD, f"\ufeff{GOOD}\r\n\r\n", GOOD.replace("tags", "ner_tags"), json.dumps(json.loads(GOOD) | {"id": 3})]
)
def test_json_lines_are_read(read, name, text):
    assert read(text, name) == {"tokens": [["Zoë", "left"]], "tags": [["B-PER", "O"]], "document_id": [0]}


def test_other_fields_can_be_named_and_null_is_unknown(read):
    corpus = read('{"w": ["a", "b"], "pos": [null, "NN"]}', text_column_name="w", label_column_name="pos")
    assert (corpus["tokens"], corpus["tags"]) == ([["a", "b"]], [["?", "NN"]])


def test_consecutive_equal_ids_make_a_document(read):
    lines = [json.dumps(json.loads(GOOD) | {"document_id": name}) for name in ["x", "x", 7, None, None]]
    assert read("\n".join(lines))["document_id"] == [0, 0, 1, 2, 3]


def test_a_sentence_without_words_is_skipped(read):
    assert read('{"tokens": [], "tags": []}\n' + GOOD)["tokens"] == [["Zoë", "left"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (GOOD + ",", "is not valid JSON"),
        ("[" * 100_000, "is not valid JSON"),
        (f"[{GOOD}]", "is not a JSON object.*jq"),
        (GOOD.replace("tokens", "Tokens"), "has no 'tokens'.*Did you mean 'Tokens'"),
        ('{"tokens": ["a"]}', "has no 'tags'.*--label_column_name"),
        ('{"tokens": "a b", "tags": ["O", "O"]}', "'tokens' is 'a b'. Make it a list"),
        ('{"tokens": ["a", "b"], "tags": ["O"]}', "has 2 words in 'tokens' but 1 in 'tags'"),
        ('{"tokens": [""], "tags": ["O"]}', "has the word ''"),
        ('{"tokens": [5], "tags": ["O"]}', "has the word 5"),
        ('{"tokens": ["\\ud83d"], "tags": ["O"]}', "valid Unicode"),
        ('{"tokens": ["a"], "tags": [0]}', "has the integer tag 0, and nothing gives its name"),
        ('{"tokens": ["a"], "tags": [true]}', "has the tag True"),
        ('{"tokens": ["a"], "tags": [" "]}', "has the tag ' '"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_record_is_refused_with_its_line(read, line, message):
    with pytest.raises(UserError, match=f"data.jsonl, line 3.*{message}"):
        read(f"{GOOD}\n\n{line}\n")
