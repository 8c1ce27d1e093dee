"""Each family of subword vocabularies gets a space where a word has one. The stock tokenizer is the reference."""

import pytest
from transformers import AutoTokenizer

from hf_reprlearn import WordTokenizer
from hf_reprlearn.runtime.words import WordParameters, split_text
from hf_reprlearn.tokenization.texts import words_batch
from tests.raw_text_support import FAMILIES, family_tokenizer

SPACED = "Angela Merkel paid 1990 euros"


def tagger_ids(tokenizer, text):
    (sentence,) = split_text(text, tokenizer, WordParameters()).sentences
    assert sentence.words == [text[start:end] for start, end in sentence.offsets]
    return words_batch(tokenizer, [sentence.words])["input_ids"][0].tolist()


@pytest.mark.parametrize("as_stock", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_words_keep_their_spaces_and_their_offsets_after_saving(family, as_stock, tmp_path):
    stock = family_tokenizer(family)
    WordTokenizer.from_hub(stock, as_stock=as_stock).save_pretrained(tmp_path)
    encoded = AutoTokenizer.from_pretrained(tmp_path)(SPACED, return_offsets_mapping=True)
    assert encoded["input_ids"] == stock(FAMILIES[family] + SPACED)["input_ids"]
    covered = {at for start, end in encoded["offset_mapping"] for at in range(start, end)}
    assert covered == {at for at, character in enumerate(SPACED) if character != " "}


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"wordpiece"}))
def test_a_new_model_gets_no_space_before_a_chinese_character(family):
    tokenizer = WordTokenizer.from_hub(family_tokenizer(family))
    tokens = tokenizer.convert_ids_to_tokens(tagger_ids(tokenizer, "王明在北京工作。"))
    assert not {"▁", "Ġ"} & set("".join(tokens))


@pytest.mark.parametrize("text", ["王明在北京工作。", "Angela 在北京paid工作 euros", "สมชายทำงานที่กรุงเทพ"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_stock_tagger_reads_text_without_spaces_in_the_stock_pieces(family, text):
    stock = family_tokenizer(family)
    assert tagger_ids(WordTokenizer.from_hub(stock, as_stock=True), text) == stock(FAMILIES[family] + text)["input_ids"]


@pytest.mark.usefixtures("hub")
def test_xlm_r_reads_chinese_as_it_was_pretrained():
    tokenizer = WordTokenizer.from_hub("FacebookAI/xlm-roberta-base", as_stock=True)
    tokens = tokenizer.convert_ids_to_tokens(tagger_ids(tokenizer, "王明在北京工作。"))
    assert tokens == ["<s>", "▁王", "明", "在北京", "工作", "。", "</s>"]
