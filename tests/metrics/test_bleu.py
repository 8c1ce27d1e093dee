"""The choice of BLEU's tokenizer, beside sacreBLEU's."""

import pytest
from sacrebleu.metrics import BLEU

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.metrics.translation import TranslationMetrics, bleu_of, bleu_tokenizer

TEXTS = {
    "zh": "我今天用 iPhone 和 Google Maps 去北京市",
    "ja": "私は今日東京に行きます",
    "ko": "나는 오늘 서울에 갑니다",
    "th": "วันนี้ฉันไปกรุงเทพ",
    "lo": "ມື້ນີ້ຂ້ອຍໄປວຽງຈັນ",
    "km": "ថ្ងៃនេះខ្ញុំទៅភ្នំពេញ",
    "my": "ဒီနေ့ရန်ကုန်သွားမယ်",
    "en": "I go to 北京 by train today",
    "ru": "Сегодня я еду в Москву",
}


def theirs(language):
    """sacreBLEU's choice, or characters where it has none or lacks MeCab."""
    try:
        return BLEU(trg_lang=language, tokenize="char" if language in ("th", "lo", "km", "my") else None)
    except RuntimeError:
        return BLEU(tokenize="char")


@pytest.mark.parametrize(("language", "text"), TEXTS.items())
def test_a_language_and_its_script_choose_alike(language, text):
    for chosen in (bleu_tokenizer([text]), bleu_tokenizer(["1 2 3"], f"{language.upper()}_XX")):
        assert bleu_of(chosen).tokenizer_signature == theirs(language).tokenizer_signature
    expected = theirs(language).corpus_score([text[:-2]], [[text]]).score
    assert 0 < TranslationMetrics(None).score([text[:-2]], [text])["bleu"] == expected


def test_the_public_metric_chooses_unless_it_is_told():
    metric, same = (
        hf_reprlearn.metrics.load("sacrebleu"),
        {"predictions": [TEXTS["ja"]], "references": [TEXTS["ja"]]},
    )
    assert metric.compute(**same)["score"] == pytest.approx(100)
    assert metric.compute(**same, tokenize="13a")["score"] == 0


def test_mecab_is_not_replaced_where_it_is_asked_for(monkeypatch):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ko_mecab.MeCab", None)
    with pytest.raises(UserError, match=r"sacrebleu\[ko\]"):
        bleu_of("ko-mecab")
