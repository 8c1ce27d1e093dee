import random

import pytest
from datasets import Dataset

from hf_reprlearn import LengthBucketSampler, TaggingCollator, UserError, WordTokenizer, window_corpus
from tests.support import LABELS, ROWS, stock_tokenizer


@pytest.fixture
def tokenizer():
    return WordTokenizer.from_hub(stock_tokenizer("bert"))


def test_only_a_words_first_token_is_labelled(tokenizer):
    rows = [{"tokens": ["Ada", "visited"], "tags": ["B-PER", "?"]}, {"tokens": ["met"], "tags": ["O"]}]
    assert TaggingCollator(tokenizer, LABELS)(rows)["labels"].tolist() == [
        [-100, 3, -100, -100, -1, -100, -100],  # [CLS] A ##d ##a vis ##ited [SEP]
        [-100, 0, -100, -100, -100, -100, -100],
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"tokens": ["met"], "tags": ["B-ORG"]}, "'B-ORG' is not among"),
        ({"tokens": ["met"], "tags": ["O", "O"]}, "more or fewer tags"),
        ({"tokens": ["met"] * 100, "tags": ["O"] * 100}, "window_corpus"),
    ],
)
def test_the_collator_drops_nothing_silently(tokenizer, row, message):
    with pytest.raises(UserError, match=message):
        TaggingCollator(tokenizer, LABELS)([row])


@pytest.mark.parametrize("document_context", [False, True])
@pytest.mark.parametrize("window", [5, 16, 64])
def test_windows_hold_every_word_once_and_stay_in_their_document(tokenizer, window, document_context):
    tokenizer.model_max_length = window
    corpus = Dataset.from_list([row | {"document_id": index // 3} for index, row in enumerate(ROWS * 3)])
    windows = window_corpus(corpus, tokenizer, document_context)

    def words(rows):
        return [(*pair, row["document_id"]) for row in rows for pair in zip(row["tokens"], row["tags"], strict=True)]

    assert words(windows) == words(corpus)
    batch = TaggingCollator(tokenizer, LABELS)(list(windows))
    assert (batch["attention_mask"].sum(1) - 2).tolist() == windows["length"]
    if window == 64:
        assert (len(windows) < len(corpus)) == document_context


def test_buckets_visit_every_example_with_little_padding_in_a_repeatable_order():
    lengths = random.Random(0).choices(range(1, 100), k=1003)
    sampler = LengthBucketSampler(lengths, 10, seed=3)
    order = list(sampler)
    assert sorted(order) == list(range(1003))
    widths = [max(lengths[index] for index in order[start : start + 10]) for start in range(0, 1000, 10)]
    assert 10 * sum(widths) < 1.15 * sum(lengths)
    assert widths != sorted(widths)
    assert list(sampler) == order
    sampler.set_epoch(1)
    assert set(list(sampler)[:10]) not in [set(order[start : start + 10]) for start in range(0, 1000, 10)]
