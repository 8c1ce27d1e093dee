"""The translation pipeline, `predict` and `rerank`."""

import io
import json

import numpy as np
import pytest
import torch
from transformers import GenerationConfig, M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer
from transformers.pipelines.pt_utils import KeyDataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.text.alignment import word_alignment
from tests.translation_support import WORDS, pair_rows, random_translator, save_t5
from tests.workers import command

ROWS = pair_rows(6, 2)
SOURCES, TARGETS = ([row[side] for row in ROWS] for side in ("source", "target"))


@pytest.fixture(scope="module")
def translate(translator):
    return hf_reprlearn.pipeline("translation", model=translator[0])


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    return save_t5(tmp_path_factory.mktemp("t5"))


def test_results_have_the_shapes_of_transformers_4(translate):
    expected = [{"translation_text": text} for text in TARGETS]
    assert translate(SOURCES[0]) == expected[:1]
    assert translate(SOURCES, batch_size=2, max_length=40) == expected
    assert list(translate(iter(SOURCES))) == [[each] for each in expected]
    assert list(translate(KeyDataset(ROWS, "source"))) == [[each] for each in expected]
    assert translate([]) == []
    short = GenerationConfig(max_new_tokens=1, num_beams=1)
    first = [{"translation_text": TARGETS[0].split()[0]}]
    assert translate(SOURCES[0], generation_config=short) == [first[0] | {"unfinished": True}]
    assert translate(SOURCES[0], stop_strings=[first[0]["translation_text"]], num_beams=1) == first
    assert [len(found) for found in translate([SOURCES[0], ""], num_return_sequences=3)] == [3, 3]
    (found,) = translate(SOURCES[0], return_tensors=True)
    assert found["translation_token_ids"].tolist() == [1, *translate.tokenizer(TARGETS[0])["input_ids"]]


def test_a_score_is_the_log_probability_of_the_loss(translate, translator):
    scores = hf_reprlearn.score_translations(translator[0], SOURCES, TARGETS[::-1])
    for source, target, found in zip(SOURCES, TARGETS[::-1], scores, strict=True):
        inputs = translate.tokenizer(source, text_target=target, return_tensors="pt")
        assert found["tokens"] == inputs["labels"].numel()
        assert found["score"] == pytest.approx(-translate.model(**inputs).loss.item() * found["tokens"], abs=1e-3)


def test_attention_aligns_each_word_with_its_translation(translate):
    links = [pair for found in translate(SOURCES, return_alignment=True) for pair in found["alignment"]["pairs"]]
    assert len(links) == len(" ".join(TARGETS).split())
    assert np.mean([WORDS[source] == target for source, target in links]) > 0.8


def test_subwords_are_pooled_into_words():
    attention = np.array([[0.3, 0.2, 0.2, 0.3, 0], [0, 0, 0.1, 0.5, 0.4], [0, 0.4, 0, 0.1, 0.5], [1, 0, 0, 0, 0]])
    source, target = [(-4, 0), (0, 1), (1, 2), (2, 4), (0, 0)], [(0, 1), (1, 2), (2, 3), (0, 0)]
    assert word_alignment("ab c cut", "x y", source, target, attention) == {
        "source_words": ["ab", "c"],
        "target_words": ["x", "y"],
        "weights": [[0.5714, 0.4286], [0.4545, 0.5455]],
        "pairs": [["ab", "x"], ["c", "y"]],
        "pharaoh": "0-0 1-1",
    }


@pytest.mark.parametrize("beams", [1, 3])
def test_a_model_that_never_ends_is_stopped_alike_in_any_batch(beams, translate, caplog):
    model = random_translator("post-norm", len(translate.tokenizer))
    endless = hf_reprlearn.pipeline(model=model, tokenizer=translate.tokenizer, suppress_tokens=[0, 2], num_beams=beams)
    texts = ["cat", "big red dog sees house"]
    together = [found["translation_token_ids"].tolist() for found in endless(texts, return_tensors=True)]
    assert [len(ids) - 1 for ids in together] == [3 * 2 + 10, 3 * 6 + 10]
    assert together[0] == endless(texts[0], return_tensors=True)[0]["translation_token_ids"].tolist()
    assert "--max_new_tokens: 2." in caplog.text


def test_a_cut_source_is_marked(translate, caplog):
    long, short = translate(["cat " * 256, "cat " * 255], max_new_tokens=3, return_scores=True, truncation=True)
    assert (long.get("truncated"), short.get("truncated")) == (True, None)
    assert "window: 1. It has 256 tokens" in caplog.text


def test_t5_gets_the_instruction_for_the_languages_and_aligns(t5):
    french = hf_reprlearn.pipeline("translation_en_to_fr", model=t5)
    inputs = french.tokenizer("translate English to French: big dog", text_target="rot", return_tensors="pt")
    (found,) = french.score([("big dog", "rot")], return_alignment=True)
    assert found["score"] == pytest.approx(-french.model(**inputs).loss.item() * found["tokens"], abs=1e-3)
    assert found["alignment"]["source_words"] == ["big", "dog"]
    with pytest.raises(UserError, match="source_prefix"):
        french("big dog", tgt_lang="sw")
    del inputs["labels"]
    expected = french.model.generate(**inputs, num_beams=4, max_new_tokens=6)[0]
    assert torch.equal(french("big dog", max_new_tokens=6, return_tensors=True)[0]["translation_token_ids"], expected)


def test_a_multilingual_model_starts_with_the_token_of_its_language():
    tokenizer = NllbTokenizer(vocab={"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "▁": 4, "a": 5}, merges=[])
    sides = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    model = M2M100ForConditionalGeneration(M2M100Config(vocab_size=len(tokenizer), d_model=8, **shape))
    many = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, max_new_tokens=3, return_tensors=True)
    for language in ("deu_Latn", "fra_Latn"):
        (found,) = many("a", src_lang="eng_Latn", tgt_lang=language, return_scores=True)
        assert found["translation_token_ids"][1] == tokenizer.convert_tokens_to_ids(language)
    assert many("a", src_lang="en", tgt_lang="de")[0]["translation_token_ids"][1] == tokenizer.vocab["deu_Latn"]
    with pytest.raises(UserError, match=r"has no language 'a'.*'eng_Latn'"):  # although that is a token
        many("a", src_lang="a", tgt_lang="de")


def test_the_real_t5_translates(hub):
    translate = hf_reprlearn.pipeline("translation_en_to_de", model="google-t5/t5-small")
    assert translate("The house is wonderful.") == [{"translation_text": "Das Haus ist wunderbar."}]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "Give it text"),
        ("cat", {"num_beam": 2}, "num_beams"),
        ("cat", {"num_beams": 0}, "from 1"),
        ("cat", {"max_new_tokens": 0}, "from 1"),
        ("cat", {"num_beams": 2, "num_return_sequences": 3}, "at least as many beams"),
        ("cat", {"tgt_lang": "fr"}, "translates en into de"),
        ("cat", {"tgt_lang": "sw"}, "not en into sw"),
    ],
)
def test_wrong_calls_are_explained(text, options, message, translate):
    with pytest.raises(UserError, match=message):
        translate(text, **options)


def test_predict_keeps_one_line_for_each_line(translator, tmp_path, monkeypatch):
    path = tmp_path / "text.en"
    path.write_bytes(f"\n{SOURCES[0]}\r\n  \ncat\rdog\u2028red\n{SOURCES[1]}\n\n".encode())
    lines = command("predict", translator[0], "--input_file", path, "--plain")[1].split("\n")
    assert lines[:3] + lines[4:] == ["", TARGETS[0], "", TARGETS[1], "", ""]
    texts = [found["translation_text"] for found in hf_reprlearn.predict(translator[0], input_file=path)]
    assert texts == [*lines[:3], lines[3].replace(" rot", "\u2028rot"), *lines[4:-1]]
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{SOURCES[0]}\n\n"))
    printed = command("predict", translator[0])[1]
    assert list(map(json.loads, printed.splitlines())) == [{"translation_text": text} for text in (TARGETS[0], "")]
    (tmp_path / "text.de").write_text("Hund\n")
    code, out, error = command("predict", translator[0], "--input_file", path, "--target_file", tmp_path / "text.de")
    assert (code, out, "has 6 lines" in error) == (2, "", True)


def test_rerank_mixes_the_two_scores(translator, tmp_path):
    (tmp_path / "source").write_text(f"{SOURCES[0]}\n\n{SOURCES[1]}\n", encoding="utf-8")
    listed = [(2, TARGETS[1], -3), (0, "Hund", -1), (0, TARGETS[0], -2), (2, "rot", -2)]
    lines = "".join(f"{number} ||| {text} ||| LM0= -4 ||| {score} ||| 0-0\n" for number, text, score in listed)
    (tmp_path / "nbest").write_text(lines, encoding="utf-8")
    run = ("rerank", translator[0], "--source_file", tmp_path / "source", "--nbest_file", tmp_path / "nbest")
    assert command(*run, "--plain")[1] == f"{TARGETS[0]}\n\n{TARGETS[1]}\n"
    assert command(*run, "--plain", "--weight", 0)[1] == "Hund\n\nrot\n"
    worst = json.loads(command(*run, "--weight", 0.75, "--length_penalty", 1)[1].splitlines()[0])[1]
    (alone,) = hf_reprlearn.score_translations(translator[0], SOURCES[0], "Hund")
    assert worst["score"] == pytest.approx(0.75 * alone["score"] / alone["tokens"] + 0.25 * -1, abs=1e-4)
    own = command("predict", translator[0], "--input_file", tmp_path / "source", "--num_return_sequences", 3)[1]
    (tmp_path / "nbest").write_text(own, encoding="utf-8")
    assert command(*run, "--plain")[1] == f"{TARGETS[0]}\n\n{TARGETS[1]}\n"


@pytest.mark.parametrize(
    ("nbest", "message"),
    [
        ("1 ||| a ||| ||| 0\n2 ||| b ||| ||| 0", "3 sentences, counted from 0, but there are 2"),
        ("1 ||| a ||| ||| 0", "no candidate for source line 1"),
        ("0 ||| a ||| LM0= -4", "line 1: the score"),
        ("0 ||| a ||| ||| nan", "not a finite number"),
        ("Hund\nrot", "line 1 is not a candidate"),
        ('["a"]\n[{"text": "b", "score": 1}, "c"]', "only some"),
    ],
)
def test_a_wrong_nbest_list_is_explained(nbest, message, translator, tmp_path):
    (tmp_path / "source").write_text("dog\nred\n")
    (tmp_path / "nbest").write_text(nbest)
    code, out, error = command(
        "rerank", translator[0], "--source_file", tmp_path / "source", "--nbest_file", tmp_path / "nbest"
    )
    assert (code, out) == (2, "")
    assert message in error


def test_the_sources_of_given_translations_are_no_table(translator, tmp_path):
    (tmp_path / "sources.csv").write_text("text\ncat\n")
    (tmp_path / "theirs.de").write_text("Text\nKatze\n")
    with pytest.raises(UserError, match="no table"):
        list(
            hf_reprlearn.predict(translator[0], input_file=tmp_path / "sources.csv", target_file=tmp_path / "theirs.de")
        )
