"""Tiny random models with the tokenizers of NLLB, mBART, M2M-100 and Marian, and the names of their languages."""

import json

import pytest
import sentencepiece
import torch
import transformers
from transformers import AutoConfig, AutoModelForSeq2SeqLM
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.runtime.translation.language_tokens import model_code
from hf_reprlearn.runtime.translation.languages import languages_differ
from tests.translation_support import WORDS, pair_rows

M2M = M2M["m2m100"]
PIECES = ["<s>", "<pad>", "</s>", "<unk>", "▁", "en", "de", *sorted({*"".join([*WORDS, *WORDS.values()])})]
FAMILIES = {  # the type of the model, and its tokens for English and German
    "nllb": ("m2m_100", "eng_Latn", "deu_Latn"),
    "mbart": ("mbart", "en_XX", "de_DE"),
    "mbart50": ("mbart", "en_XX", "de_DE"),
    "m2m": ("m2m_100", "__en__", "__de__"),
}
SHORT_RUN = {"max_steps": 1, "num_beams": 1, "max_seq_length": 32}


def tokenizer_of(family, folder):
    vocabulary, scored = {piece: at for at, piece in enumerate(PIECES)}, [(piece, 0.0) for piece in PIECES]
    if family == "nllb":
        return transformers.NllbTokenizer(vocab=vocabulary, merges=[])
    if family.startswith("mbart"):
        kind = transformers.MBartTokenizer if family == "mbart" else transformers.MBart50Tokenizer
        return kind(vocab=scored + [(code, 0.0) for code in MBART])
    pieces, listing = str(folder / "pieces.model"), folder / "pieces.json"
    texts = iter([*WORDS, *WORDS.values()])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts, model_prefix=folder / "pieces", model_type="char", minloglevel=2
    )
    listing.write_text(json.dumps(vocabulary))
    if family == "marian":
        return transformers.MarianTokenizer(pieces, pieces, str(listing))
    return transformers.M2M100Tokenizer(str(listing), pieces, additional_special_tokens=[f"__{code}__" for code in M2M])


def save_stock(family, model_type, folder):
    tokenizer = tokenizer_of(family, folder)
    sides = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    config = AutoConfig.for_model(model_type, d_model=8, max_position_embeddings=32, **shape, **ids)
    torch.manual_seed(0)
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder / "stock")
    tokenizer.save_pretrained(folder / "stock")
    return folder / "stock"


def write_multi30k(folder, other="de"):
    for seed, name in enumerate(("train", "val", "test2016")):
        for side, language in (("source", "en"), ("target", other)):
            (folder / f"{name}.{language}").write_text("".join(f"{row[side]}\n" for row in pair_rows(3, seed)))
    return {"dataset_name": "multi30k", "data_dir": folder}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_multilingual_model_takes_a_benchmark_under_either_sides_codes(family, tmp_path):
    model_type, english, german = FAMILIES[family]
    stock, data, out = save_stock(family, model_type, tmp_path), write_multi30k(tmp_path), tmp_path / "out"
    own = {"source_lang": english.strip("_"), "target_lang": german.strip("_")}
    scores = [hf_reprlearn.evaluate(stock, split="test", num_beams=1, **data, **names) for names in ({}, own)]
    assert scores[0] == scores[1]
    assert scores[0]["examples"] == 3

    names = own if family.startswith("mbart") else {}
    keys = {"model_name_or_path": stock, "output_dir": out} | data | names | SHORT_RUN
    trainer = hf_reprlearn.build_trainer("wmt14/t5-small", **keys)
    trainer.train()
    trainer.save_model()
    row, tokenizer = trainer.train_dataset[0], trainer.processing_class
    at = -1 if family == "mbart" else 0  # its language comes last, and starts the decoder
    assert tokenizer.convert_ids_to_tokens([row["input_ids"][at], row["labels"][at]]) == [english, german]
    translate = hf_reprlearn.pipeline(model=out, max_new_tokens=3, return_tensors=True)
    for asked in ({}, {"tgt_lang": "de"}, {"tgt_lang": "deu_Latn"}, {"src_lang": "English", "tgt_lang": "de_DE"}):
        assert translate("cat", **asked)[0]["translation_token_ids"][at + 1] == row["labels"][at]


def test_an_ambiguous_code_is_refused_and_the_choice_holds_for_the_files_and_the_saved_model(tmp_path):
    write_multi30k(tmp_path, "zh")
    files = {"train_file": tmp_path / "train.zh", "validation_file": tmp_path / "val"}
    keys = {"model_name_or_path": save_stock("nllb", "m2m_100", tmp_path), "source_lang": "en"} | files | SHORT_RUN
    with pytest.raises(UserError, match=r"'zh' may be zho_Hans or zho_Hant\. Choose one with --target_lang"):
        hf_reprlearn.train("wmt14/t5-small", output_dir=tmp_path / "refused", target_lang="zh", **keys)
    hf_reprlearn.train("wmt14/t5-small", output_dir=tmp_path / "out", target_lang="zho_Hant", **keys)
    translate = hf_reprlearn.pipeline(model=tmp_path / "out", max_new_tokens=3, return_tensors=True)
    assert translate("cat", tgt_lang="zh")[0]["translation_token_ids"][1] == translate.tokenizer.vocab["zho_Hant"]


@pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")
def test_marian_needs_only_the_declared_dependencies(tmp_path):
    stock = save_stock("marian", "marian", tmp_path)
    assert hf_reprlearn.evaluate(stock, split="test", num_beams=1, **write_multi30k(tmp_path))["examples"] == 3


@pytest.mark.parametrize(
    ("name", "codes", "expected"),
    [
        ("ar", NLLB, "arb_Arab"),
        ("ary", NLLB, "ary_Arab"),
        ("sw_KE", NLLB, "swh_Latn"),
        ("pt-BR", NLLB, "por_Latn"),
        ("zh-TW", NLLB, "zho_Hant"),
        ("zh_CN", NLLB, "zho_Hans"),
        ("nb", NLLB, "nob_Latn"),
        ("nob_Latn", M2M, "no"),
        ("zho_Hans", MBART, "zh_CN"),
        ("Czech", MBART, "cs_CZ"),
    ],
)
def test_a_language_has_the_models_code(name, codes, expected):
    assert model_code(name, codes, "--target_lang") == expected


@pytest.mark.parametrize(
    ("name", "codes", "message"),
    [
        ("no", NLLB, "nno_Latn or nob_Latn"),
        ("ks", NLLB, "kas_Arab or kas_Deva"),
        ("sr-Latn", NLLB, "no language 'sr-Latn'. For --target_lang it has 'srp_Cyrl'.$"),
        ("zho_Hant", MBART, "it has 'zh_CN'.$"),
        ("tgt", MBART, "it has 'ar_AR', .* 'sl_SI'.$"),
    ],
)
def test_a_language_without_one_code_is_refused_with_the_choices(name, codes, message):
    with pytest.raises(UserError, match=message):
        model_code(name, codes, "--target_lang")


def test_every_language_of_mbart_is_one_of_nllb_and_no_two_of_nllb_are_the_same():
    assert len({model_code(code, NLLB, "") for code in MBART}) == len(MBART)
    assert all(languages_differ(one, other) for at, one in enumerate(NLLB) for other in NLLB[:at])
