import itertools
import random

import numpy as np
import pytest

from hf_reprlearn import WordTokenizer
from hf_reprlearn.runtime.saved_tokenizer import SavedTokenizer, saved_attributes
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts, sides_of, within_reach
from hf_reprlearn.tokenization.texts import encode_texts
from tests.support import SENTENCES, stock_tokenizer

TOKENIZERS = {
    "words": lambda: WordTokenizer.train(SENTENCES),
    "pieces of words": lambda: WordTokenizer.from_hub(stock_tokenizer("bert"), characters=True),
    "other cases": lambda: WordTokenizer.from_words(["the", "Paris"], case_fallback=True, characters=True),
    "words with their spaces": lambda: WordTokenizer.from_hub(stock_tokenizer("roberta")),
    "stock": lambda: stock_tokenizer("roberta"),
}


@pytest.mark.parametrize("kind", TOKENIZERS)
@pytest.mark.parametrize("names", [["text"], ["text", "text_pair"]])
@pytest.mark.parametrize("side", ["right", "left"])
def test_batches_are_those_of_the_tokenizer(kind, names, side):
    tokenizer, draws = TOKENIZERS[kind](), random.Random(0)
    tokenizer.model_max_length, tokenizer.padding_side, tokenizer.truncation_side = 13, side, side
    words = [*itertools.chain(*SENTENCES), "\u200b", "[SEP]", "東京", "didn't"]
    examples = [{name: " ".join(draws.choices(words, k=draws.randrange(16))) for name in names} for _ in range(40)]
    saved = SavedTokenizer(tokenizer.backend_tokenizer, saved_attributes(tokenizer))
    encoded = EncodedTexts(saved if kind == "stock" else tokenizer, examples)
    whole = tokenizer(*sides_of(examples), verbose=False)["input_ids"]
    assert any(encoded.is_cut)
    assert encoded.is_cut == [len(ids) > 13 for ids in whole]
    for rows in (range(40), [7, 3, 9]):
        expected = tokenizer(*sides_of([examples[row] for row in rows]), padding=True, truncation=True).data
        expected.pop("word_ids", None)
        np.testing.assert_equal(encoded.batch(rows), expected)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("as_words", [False, True])
def test_a_pair_of_long_texts_is_cut_as_the_tokenizer_would_but_from_short_ones(side, as_words):
    tokenizer = WordTokenizer.from_hub(stock_tokenizer("bert")) if as_words else stock_tokenizer("bert")
    tokenizer.truncation_side, tokenizer.model_max_length = side, 21
    pair = {"text": "The envoy" + " " * 900 + "met The " * 100, "text_pair": "The met " * 200 + "Rain"}
    assert encode_texts(tokenizer, [pair])["input_ids"].tolist() == [tokenizer(**pair, truncation=True)["input_ids"]]
    assert all(len(text) < 1400 for (text,) in within_reach(sides_of([pair]), tokenizer, lambda t: len(t.split())))
