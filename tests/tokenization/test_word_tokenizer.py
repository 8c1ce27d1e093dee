import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers import AutoTokenizer, DataCollatorForTokenClassification, DataCollatorWithPadding

from hf_reprlearn import UserError, WordTokenizer
from hf_reprlearn.text.characters import character_ids
from hf_reprlearn.tokenization.encoded_words import EncodedWords
from hf_reprlearn.tokenization.texts import as_tensors
from tests.support import SENTENCES, STOCK_ENCODERS, stock_tokenizer

TEXT = "The U.S. envoy didn't see Zoë, 東京 or 1999."


@pytest.fixture(params=["words", *STOCK_ENCODERS])
def tokenizer(request):
    if request.param == "words":
        return WordTokenizer.train(SENTENCES)
    return WordTokenizer.from_hub(stock_tokenizer(request.param), characters=True)


def test_a_reloaded_tokenizer_gives_the_same_encoding(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path / "first")
    AutoTokenizer.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "second")
    loaded = AutoTokenizer.from_pretrained(tmp_path / "second")
    assert type(loaded) is WordTokenizer
    assert loaded(TEXT, return_offsets_mapping=True).data == tokenizer(TEXT, return_offsets_mapping=True).data
    assert str(tmp_path) not in (tmp_path / "second" / "tokenizer_config.json").read_text()


def test_raw_text_is_encoded_like_its_words(tokenizer):
    words, places = tokenizer.split(TEXT)
    encoded = tokenizer(TEXT, return_offsets_mapping=True)
    offsets = encoded.pop("offset_mapping")
    assert encoded.data == tokenizer(words, is_split_into_words=True).data
    for token, word in enumerate(encoded["word_ids"]):
        if word >= 0:
            assert places[word][0] <= offsets[token][0] <= offsets[token][1] <= places[word][1]
            assert encoded["char_ids"][token] == character_ids([words[word]])[0].tolist()
    assert tuple(encoded.word_to_chars(1)) == (4, 8)
    assert encoded.char_to_word(TEXT.index("Zoë")) == words.index("Zoë")


def test_every_word_gets_a_token(tokenizer):
    words = ["a", "\u200b", "", " ", "New York", "\u00ad", "[SEP]", "\ufffd", "\x07", "z"]
    word_ids = tokenizer(words, is_split_into_words=True)["word_ids"]
    assert set(word_ids) - {-1} == set(range(len(words)))
    assert tokenizer.count_tokens([words]) == [[word_ids.count(index) for index in range(len(words))]]


@pytest.mark.parametrize("side", ["left", "right"])
def test_stock_collators_pad_the_extra_outputs(tokenizer, side):
    tokenizer.padding_side = side
    texts = [TEXT, "Rain"]
    expected = tokenizer(texts, padding=True, return_tensors="pt").data
    rows = Dataset.from_dict({"text": texts}).map(tokenizer, input_columns="text", batched=True, remove_columns="text")
    torch.testing.assert_close(dict(DataCollatorWithPadding(tokenizer)(list(rows))), expected)
    labelled = [row | {"labels": row["word_ids"]} for row in rows]
    batch = dict(DataCollatorForTokenClassification(tokenizer, label_pad_token_id=-1)(labelled))
    torch.testing.assert_close(batch, expected | {"labels": expected["word_ids"]})


def test_overflowing_pairs_keep_their_characters(tokenizer):
    options = {"truncation": "only_second", "max_length": 16, "stride": 2, "return_overflowing_tokens": True}
    encoded = tokenizer("met", TEXT * 2, **options)
    words = [["met"], tokenizer.split(TEXT * 2).words]
    assert len(encoded["input_ids"]) > 1
    for row, (word_ids, char_ids) in enumerate(zip(encoded["word_ids"], encoded["char_ids"], strict=True)):
        for word, part, spelling in zip(word_ids, encoded.sequence_ids(row), char_ids, strict=True):
            assert spelling == ([0] * 50 if word < 0 else character_ids([words[part][word]])[0].tolist())


@pytest.mark.parametrize("window", [4, 12, 500])
def test_batches_cut_from_encoded_words_equal_the_tokenizers(tokenizer, window):
    tokenizer.model_max_length, random = window, np.random.default_rng(0)
    words = random.choice([*tokenizer.split(TEXT).words, "", "\u200b", "[SEP]", "a b"], 60).tolist()
    starts = random.integers(50, size=20)
    ends = starts + random.integers(1, 11, size=20)
    texts = [words[start:end] for start, end in zip(starts, ends, strict=True)]
    expected = tokenizer(texts, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
    torch.testing.assert_close(as_tensors(EncodedWords(tokenizer, words).batch(starts, ends)), expected.data)


def test_split_words_are_never_split_again():
    tokenizer = WordTokenizer.train([["U.S.", "a b", "don't"]])
    assert tokenizer(["U.S.", "a b", "don't"], is_split_into_words=True).tokens() == ["u.s.", "a b", "don't"]


def test_the_vocabulary_folds_case_and_digits_and_marks_rare_words():
    tokenizer = WordTokenizer.train(["The the THE cat 1999 2024"])
    assert tokenizer("tHe 1066 cat dog thecat").tokens() == ["the", "0000", "cat", "[UNK]", "[UNK]"]
    assert tokenizer.convert_ids_to_tokens(range(tokenizer.init_kwargs["first_rare_id"], len(tokenizer))) == ["cat"]
    assert WordTokenizer.train(["a a b A"], lowercase=False, min_count=2)("a b A").tokens() == ["a", "[UNK]", "[UNK]"]
    assert WordTokenizer.train(["b b a"], max_vocab_size=1)("a b").tokens() == ["[UNK]", "b"]


@pytest.mark.parametrize("kind", STOCK_ENCODERS)
def test_a_hub_vocabulary_gives_the_stock_ids_and_the_original_is_unchanged(kind):
    stock, text = stock_tokenizer(kind), "The envoy visited Lisbon"
    before = stock(text)["input_ids"]
    assert WordTokenizer.from_hub(stock)(text)["input_ids"] == stock(f" {text}")["input_ids"]
    assert stock(text)["input_ids"] == before


def test_lists_of_words_without_the_flag_are_explained(tokenizer):
    with pytest.raises(UserError, match="is_split_into_words"):
        tokenizer(SENTENCES)
