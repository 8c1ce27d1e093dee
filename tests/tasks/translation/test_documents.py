"""Translating and scoring whole texts, beside their sentences one at a time."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.runtime.translation.combining import best_combinations
from tests.translation_support import pair_rows, save_t5
from tests.workers import command

CASES = Path(__file__).parents[2] / "cases" / "files"
ROWS = pair_rows(6, 2)
SOURCES, TARGETS = ([row[side] for row in ROWS] for side in ("source", "target"))
LAYOUT = "# {}\r\n\r\n- {}\n  - {}\n\n---\n\n{}"


@pytest.fixture(scope="module")
def translate(translator):
    return hf_reprlearn.pipeline("translation", model=translator[0])


def test_a_document_keeps_its_layout_and_has_the_scores_and_alignments_of_its_sentences(translate):
    source, target = LAYOUT.format(*SOURCES), LAYOUT.format(*TARGETS)
    (whole,), alone = translate(source, return_alignment=True), translate(SOURCES[:4], return_alignment=True)
    assert (whole["translation_text"], whole["tokens"]) == (target, sum(each["tokens"] for each in alone))
    assert whole["score"] == pytest.approx(sum(each["score"] for each in alone), abs=1e-4)
    found = whole["alignment"]
    assert (found["source_words"], found["target_words"]) == (source.split(), target.split())
    words = [pair for pair in found["pairs"] if pair[0].isalpha()]
    assert words == [pair for each in alone for pair in each["alignment"]["pairs"]]
    assert found["pharaoh"].split() == [f"{at}-{row}" for row, at in enumerate(np.argmax(found["weights"], 1))]
    assert list(translate.score([(source, target)], return_alignment=True)) == [whole]


def test_the_splitting_can_be_replaced_or_turned_off(translate, translator):
    def after_first(text):
        return [SOURCES[0], text.removeprefix(SOURCES[0])]

    (found,) = translate(" ".join(SOURCES[:2]), split_into=after_first)
    assert found == {"translation_text": " ".join(TARGETS[:2])}
    text = "\n\n".join(SOURCES[:2])
    expected = translate.model.generate(**translate.tokenizer(text, return_tensors="pt"), max_new_tokens=9)[0]
    (found,) = translate(text, split_into="none", max_new_tokens=9, return_tensors=True)
    assert found["translation_token_ids"].tolist() == expected.tolist()
    assert "sentences" in command("predict", translator[0], "cat", "--split_into", "sentence")[2]


def test_nothing_is_cut_unless_that_is_asked_for(translate):
    source, target = ("\n\n".join(side * 15) for side in (SOURCES, TARGETS))
    assert translate(source, num_beams=1) == [{"translation_text": target}]
    cut, short = translate([source, SOURCES[0]], truncation="longest_first", num_beams=1)
    assert (cut["truncated"], short) == (True, {"translation_text": TARGETS[0]})
    assert target.startswith(cut["translation_text"].rpartition("\n\n")[0])
    assert 100 < len(cut["translation_text"].split()) < 256
    scored = translate.score([(source, target), ("cat " * 300, "Katze")])
    assert next(scored)["tokens"] == len(target.split()) + 90
    with pytest.raises(UserError, match="--truncation"):
        next(scored)
    assert next(translate.score([("cat " * 300, "Katze")], truncation=True))["truncated"]


def test_the_window_of_a_stock_model_holds_its_prefix_before_every_part(tmp_path, monkeypatch):
    french = hf_reprlearn.pipeline("translation_en_to_fr", model=save_t5(tmp_path), max_new_tokens=1, num_beams=1)
    french.tokenizer.model_max_length, generate, read = 50, french.model.generate, []

    def recording(input_ids, **options):
        read.extend(french.tokenizer.batch_decode(input_ids, skip_special_tokens=True))
        return generate(input_ids, **options)

    monkeypatch.setattr(french.model, "generate", recording)
    words = [f"dog{number}" for number in range(30)]
    assert "truncated" not in french(" ".join(words), split_into="none")[0]
    prefixes, parts = zip(*(text.strip().split(": ") for text in read), strict=True)
    assert (set(prefixes), sorted(" ".join(parts).split())) == ({"translate English to French"}, sorted(words))
    with pytest.raises(UserError, match="prefix"):
        french("dog", source_prefix="so " * 50)


def test_invisible_marks_and_normal_forms_change_nothing(translate):
    texts = ["big café dog", "\ufeffb\u00adig cafe\u0301\u200b dog"]
    plain, marked = (translate(text, return_scores=True) for text in texts)
    assert marked == plain
    assert translate("\u200b") == [{"translation_text": ""}]


def test_an_end_token_that_is_forced_does_not_hide_the_limit(translate):
    assert translate(SOURCES[0], max_new_tokens=2, forced_eos_token_id=2)[0]["unfinished"]
    assert translate(SOURCES[0], forced_eos_token_id=2) == [{"translation_text": TARGETS[0]}]


def test_an_nbest_list_combines_those_of_the_sentences(translate):
    found = translate("\n\n".join(SOURCES[:2]), num_return_sequences=3)
    first, second = translate(SOURCES[:2], num_return_sequences=3)
    sums = {
        f"{a['translation_text']}\n\n{b['translation_text']}": a["score"] + b["score"] for a in first for b in second
    }
    assert found[0]["translation_text"] == "\n\n".join(TARGETS[:2])
    assert len({each["translation_text"] for each in found}) == 3
    assert [each["score"] for each in found] == pytest.approx([sums[each["translation_text"]] for each in found], 1e-3)


def test_the_best_combinations_are_those_of_enumeration():
    draws = random.Random(0)
    for count in (2, 3, 4, 5, 6):
        lists = [[{"score": -x} for x in sorted(draws.expovariate(1) for _ in range(count))] for _ in range(4)]
        ranked = sorted(itertools.product(*lists), key=lambda way: -sum(each["score"] for each in way))
        assert best_combinations(lists) == list(map(list, ranked[:count]))


def test_scores_are_those_of_the_predictions_but_a_benchmark_keeps_its_segments(translator, translate, tmp_path):
    sources, targets = ([f"{a} • {b}" for a, b in itertools.pairwise(side)] for side in (SOURCES, TARGETS))
    data = Dataset.from_dict({"source": sources, "target": targets})
    scores = hf_reprlearn.evaluate(translator[0], data)
    assert (scores["bleu"], scores["split_sources"]) == (pytest.approx(100), 5)
    whole = [each["translation_text"] for each in translate(sources, split_into="none")]
    for language, lines in (("en", sources), ("de", targets)):
        (tmp_path / f"test2016.{language}").write_text("\n".join(lines), encoding="utf-8")
    scores = hf_reprlearn.evaluate(translator[0], dataset_name="multi30k", data_dir=tmp_path)
    assert scores["bleu"] == sacrebleu.corpus_bleu(whole, [targets]).score < 90
    start = {"model_name_or_path": translator[0], "train_dataset": data, "eval_dataset": data}
    trainer = hf_reprlearn.build_trainer("multi30k/bahdanau", output_dir=tmp_path / "a", **start)
    assert trainer.evaluate()["eval_bleu"] == pytest.approx(100)
    model = hf_reprlearn.build_trainer("multi30k/bahdanau", output_dir=tmp_path / "b", split_into="none", **start).model
    saved = hf_reprlearn.pipeline(model=model, tokenizer=translate.tokenizer, num_beams=2)
    assert saved(sources) == translate(sources, split_into="none", num_beams=2)


def test_chinese_references_are_recognised_without_a_language(translator):
    assert "tok:zh" in hf_reprlearn.evaluate(translator[0], test_file=CASES / "pairs_zh.tsv")["bleu_signature"]
