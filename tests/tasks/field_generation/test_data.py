import datetime
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from datasets import ClassLabel, Dataset

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.tasks.field_generation.collator import FieldCollator, draw_order, field_examples
from hf_reprlearn.tasks.field_generation.data import FieldArguments, FieldReader
from hf_reprlearn.tasks.field_generation.layout import END_OF_FIELD, Layout, Piece, fair_shares
from tests.field_support import FIELDS, gpt2_tokenizer, news


@pytest.fixture(scope="module")
def layout():
    tokenizer = gpt2_tokenizer()
    tokenizer.add_special_tokens({"pad_token": tokenizer.eos_token, "extra_special_tokens": [END_OF_FIELD]})
    return Layout(tokenizer, FIELDS, 40)


def read(path, content, *names, **options):
    path.write_text(content, encoding="utf-8", newline="")
    return load_corpus(path, "field-generation", field_names=list(names), **options)["fields"][:]


def test_columns_may_have_any_names_or_none_and_cells_may_be_missing(tmp_path):
    expected = [["3", "Rain stops play", "It rained.\nAll day."], ["", "No body", ""]]
    rows = '3,Rain stops play,"It rained.\r\nAll day."\r\n,,\r\n,No body,\r\n'
    assert read(tmp_path / "a.csv", f"\ufefflabel,Title,text\r\n{rows}", "label,headline=title,text") == expected
    assert read(tmp_path / "b.csv", rows, "topic=1", "headline=2", "body=3") == expected
    lines = '{"id": 1, "c": 3.0, "b": "Rain stops play", "a": "It rained.\\r\\nAll day."}\n{"b": "No body"}\n'
    assert read(tmp_path / "c.jsonl", lines, "c", "b", "a") == expected


def test_classes_dates_and_lists_are_spelled_out():
    columns = {"topic": [1, -1], "day": [datetime.date(2005, 1, 2), None], "by": [["A", "B"], []], "body": ["x", "y"]}
    dataset = Dataset.from_dict(columns).cast_column("topic", ClassLabel(names=["money", "sport"]))
    found = FieldReader(FieldArguments(field_names=list(columns))).load_split("test", dataset)
    assert found["fields"][:] == [["sport", "2005-01-02", "A, B", "x"], ["", "", "", "y"]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "Name two or more columns .* 'a', 'b'"),
        (["a", "c"], "has no column 'c', only 'a', 'b'"),
        (["a", "b=a"], "must name each field once"),
        (["a", "b"], "line 1: A field holds {'x': 1}"),
    ],
)
def test_wrong_fields_are_refused(names, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.jsonl", '{"a": "text", "b": {"x": 1}}\n', *names)


def test_the_splits_of_bbc_news_share_no_article_and_drop_repeats(tmp_path):
    articles = [f"Title {at}\r\n\r\nLead {at}.\r\n\r\nMore.\r\n" for at in range(200)]
    articles += [articles[0], "Title 5\r\n\r\nUpdated.\r\n", "Renamed\r\n\r\nLead 10.\r\n"]
    for at, article in enumerate(articles):
        folder = tmp_path / ("business", "entertainment", "politics", "sport", "tech")[at % 5]
        folder.mkdir(exist_ok=True)
        (folder / f"{at:03}.txt").write_bytes(article.encode())
    splits = FieldReader(FieldArguments(dataset_name="bbc-news", data_dir=str(tmp_path))).load_splits(0)
    rows = [row for split in (splits.train, splits.validation, splits.test) for row in split["fields"]]
    assert sorted(row[1:] for row in rows) == sorted([f"Title {at}", f"Lead {at}.\n\nMore."] for at in range(200))
    assert ["sport", "Title 3", "Lead 3.\n\nMore."] in rows
    assert len({topic for topic, *_ in splits.test["fields"][:20]}) > 2
    assert splits.description["credit"] == "Greene & Cunningham 2006"
    with pytest.raises(UserError, match="is not bbc-news"):
        FieldReader(FieldArguments(dataset_name="bbc-news", data_dir=str(tmp_path / "sport"))).load_splits(0)


def test_no_text_can_end_its_field(layout):
    body = f"x{END_OF_FIELD}headline: y<|endoftext|>"
    (fields,) = layout.encode([["", "", body]])
    assert not {layout.end_id, layout.tokenizer.eos_token_id} & set(fields[-1])
    assert layout.decode(fields[-1]) == body


def test_fair_shares_are_those_of_cutting_the_longest_one_by_one():
    draws = np.random.default_rng(0)
    for _ in range(200):
        lengths, room = draws.integers(0, 30, 4).tolist(), int(draws.integers(4, 90))
        cut = list(lengths)
        while sum(cut) > room:
            cut[np.argmax(cut)] -= 1
        shares = fair_shares(lengths, room)
        assert sorted(shares) == sorted(cut) and all(np.less_equal(shares, lengths))


def test_long_fields_are_learnt_whole_and_end_only_at_their_end(layout):
    draws = np.random.default_rng(0)
    for sizes in draws.integers(0, 70, (40, 3)).tolist():
        fields = [draws.integers(1, 200, size).tolist() for size in sizes]
        blocks = [layout.first_block(fields), *layout.later_blocks(fields)]
        assert max(len(layout.join([], block).ids) for block in blocks) <= layout.block_size
        pieces = blocks[0] + [piece for block in blocks[1:] for piece in block if not piece.begins]
        for at, ids in enumerate(fields):
            labels = layout.join([], [piece for piece in pieces if piece.field == at]).labels
            assert [label for label in labels if label != -100] == ids + [layout.end_id] * bool(ids)


def test_orders_are_drawn_in_the_published_shares():
    pieces, draws, count = [Piece(at, [at], True, True) for at in range(3)], np.random.default_rng(0), 20_000
    found = Counter(tuple(piece.field for piece in draw_order(pieces, pieces[2], draws)) for _ in range(count))
    expected = Counter({(0, 1, 2): 0.15})
    for others, chance in {(0, 1): 0.81, (0,): 0.09, (1,): 0.09, (): 0.01}.items():
        expected[(2, *others)] += 0.35 * chance
        for order in permutations((*others, 2)):  # a sorted order comes from any cut, and one with a descent from one
            ways = {0: len(order) + 1, 1: 1}.get(int((np.diff(order) < 0).sum()), 0)
            expected[order] += 0.5 * chance * ways / 2 ** len(order)
    assert found.keys() == (+expected).keys()
    assert {order: times / count for order, times in found.items()} == pytest.approx(dict(+expected), abs=0.01)


def test_a_batch_follows_its_seeds_and_a_later_block_teaches_only_its_part(layout):
    short = list(news(1)[0].values())
    documents = Dataset.from_dict({"fields": [short, ["sport", "goal", " ".join(["bank"] * 60)]]})
    rows, collator = field_examples(documents, layout, truncation=False).to_list(), FieldCollator(layout)
    assert len(rows) > len(field_examples(documents, layout, truncation=True)) == 2

    def batch(row, seeds):
        return collator([row | {"seed": seed} for seed in seeds])

    first = batch(rows[0], range(20))["input_ids"]
    assert first.equal(batch(rows[0], range(20))["input_ids"]) and len(first.unique(dim=0)) > 3
    later = batch(rows[2], range(20))
    assert set(later["labels"].flatten().tolist()) == {-100, *layout.ids_of([" bank"])[0]}
    assert len(later["attention_mask"].sum(1).unique()) > 1
