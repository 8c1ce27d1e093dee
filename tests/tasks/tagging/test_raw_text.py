"""Taggers on raw text: documents, typography, and data with character spans."""

import json
import random
from itertools import pairwise

import pytest
import torch
from datasets import Dataset
from transformers import BertForTokenClassification

import hf_reprlearn
from hf_reprlearn import UserError, WordTokenizer, load_corpus
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader
from hf_reprlearn.tasks.tagging.windows import split_again
from hf_reprlearn.text.cuts import WordCuts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.typography import plain_spelling
from tests.export_support import write_json
from tests.raw_text_support import CASES, family_tokenizer, mixed_text, typeset
from tests.support import SENTENCES, recurrent_tagger, scramble, stock_config

EVERY_WORD = {"aggregation_strategy": "none", "ignore_labels": []}
SMALL = {"hidden_size": 32, "embedding_size": 16, "char_num_filters": 8, "learning_rate": 0.03, "eval_strategy": "no"}


def train(folder, steps=25, **options):
    return hf_reprlearn.train("conll2003/bilstm-crf", output_dir=folder, max_steps=steps, **SMALL | options)


def pipeline(model, tokenizer):
    return hf_reprlearn.pipeline("token-classification", model=model, tokenizer=tokenizer)


def stock_tagger(labels, always=None, family="wordpiece"):
    tokenizer = family_tokenizer(family)
    config = stock_config("bert", len(tokenizer))
    config.id2label, config.label2id = dict(enumerate(labels)), {label: at for at, label in enumerate(labels)}
    torch.manual_seed(0)
    model = BertForTokenClassification(config).eval()
    if always:
        model.classifier.bias.data[labels.index(always)] = 100
    return model, tokenizer


def found(entities):
    return [(entity["word"], entity["entity_group"]) for entity in entities]


def predicted_f1(folder, path):
    """Count what `predict` finds, with nothing of the library's scoring."""
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    results = hf_reprlearn.pipeline("ner", model=folder)([row["text"] for row in rows])
    given = {(at, e["start"], e["end"], e["entity_group"]) for at, entities in enumerate(results) for e in entities}
    gold = {(at, *span) for at, row in enumerate(rows) for span in row["spans"]}
    return 2 * len(given & gold) / (len(given) + len(gold))


def test_a_tagger_learns_spans_that_cut_words_and_evaluate_scores_what_predict_finds(tmp_path):
    files = [CASES / f"spans_{language}.jsonl" for language in ("fr", "th", "de")]
    (tmp_path / "all.jsonl").write_bytes(b"".join(path.read_bytes() for path in files))
    train(tmp_path / "out", 120, train_file=tmp_path / "all.jsonl")
    for path in files:
        assert (
            hf_reprlearn.evaluate(tmp_path / "out", test_file=path)["f1"]
            == predicted_f1(tmp_path / "out", path)
            >= 0.95
        )


def test_early_stopping_waits_for_min_steps(tmp_path):
    options = SMALL | {"eval_strategy": "epoch", "learning_rate": 0.0, "early_stopping_patience": 1, "min_steps": 10}
    run = hf_reprlearn.train(
        "conll2003/bilstm-crf", train_file=CASES / "spans_de.jsonl", output_dir=tmp_path, **options
    )
    assert run.results["steps"] == 10


def test_a_model_that_cannot_mark_a_span_gets_no_credit_for_it(trained, tmp_path):
    text = "Angela Merkel visited Lisbon."
    path = write_json(
        tmp_path / "a.jsonl", [{"text": text, "spans": [[0, 13, "PER"], [22, 25, "LOC"], [7, 13, "PER"]]}]
    )
    scores = hf_reprlearn.evaluate(trained[0], test_file=path, errors_file=tmp_path / "errors.jsonl")
    assert (scores["precision"], scores["recall"], scores["f1"]) == (1 / 2, 1 / 3, predicted_f1(trained[0], path))
    assert json.loads((tmp_path / "errors.jsonl").read_bytes())["given"] == ["Angela Merkel (PER)", "Lisbon (LOC)"]
    in_memory = Dataset.from_list([{"text": text, "spans": [{"start": 22, "end": 25, "label": "LOC"}]}])
    assert hf_reprlearn.evaluate(trained[0], load_corpus(path)) == scores
    assert hf_reprlearn.evaluate(trained[0], in_memory)["f1"] == 0
    with pytest.raises(UserError, match="do not match the text and spans"):
        hf_reprlearn.evaluate(trained[0], load_corpus(path).map(lambda row: {"tags": ["O"] * len(row["tags"])}))


def test_a_nested_span_counts_against_recall():
    model, tokenizer = stock_tagger(["O", "B-ORG", "I-ORG"], always="I-ORG")
    (row,) = map(json.loads, (CASES / "nested.jsonl").read_text("utf-8").splitlines())
    spans = [{"start": start - 19, "end": end - 19, "label": name} for start, end, name in row["spans"]]
    data = Dataset.from_list([{"text": row["text"][19:39], "spans": spans}])
    scores = hf_reprlearn.evaluate(model, data, tokenizer=tokenizer)
    assert (scores["recall"], scores["inner_recall"], scores["inner_entities"]) == (0.5, 0, 1)


def test_a_prediction_among_unknown_words_counts_neither_way(tmp_path):
    model, tokenizer = stock_tagger(["O", "B-X", "I-X"], always="B-X")
    record = {"text": "Ada met Bob and Bob", "spans": [[0, 3, "X"], [6, 9, "X", "Bob"]]}
    path = write_json(tmp_path / "a.jsonl", [record])
    for data in ({"test_file": path}, {"dataset": load_corpus(path)}):
        scores = hf_reprlearn.evaluate(model, tokenizer=tokenizer, **data)
        assert [scores[name] for name in ("precision", "recall", "accuracy")] == [1 / 3, 1, 1 / 3]
        assert scores["unlabelled_words"] == 2


def test_unknown_words_stay_unknown_in_bioes_and_when_a_text_is_split_again(tmp_path):
    path = write_json(tmp_path / "a.jsonl", [{"text": "Ada Bo-Li left. So", "spans": [[0, 3, "X"], [4, 9, None]]}])
    assert load_corpus(path, tag_scheme="bioes")["tags"][0] == ["S-X", "?", "O", "O"]
    corpus = TaggingReader(DataArguments(tag_scheme="bioes")).load_split("train", load_corpus(path))
    splitting = Splitting(cuts=WordCuts(marks=frozenset("-")))
    assert split_again(corpus, splitting, "bioes")["tags"][:] == [["S-X", "?", "?", "?", "O", "O"], ["O"]]


def test_words_that_a_file_gives_are_trained_on_and_scored_as_they_are(tmp_path):
    record = {"sentences": [["Oh", "!", "A/B"], ["so"]], "ner": [[[2, 2, "X"], [0, 2, "X"]], []]}
    corpus = load_corpus(write_json(tmp_path / "a.jsonl", [record]))
    assert split_again(corpus, Splitting(), "bio")["tokens"][:] == record["sentences"]
    model, tokenizer = stock_tagger(["O", "B-X", "I-X"], always="I-X")
    scores = hf_reprlearn.evaluate(model, corpus, tokenizer=tokenizer)
    assert (scores["words"], scores["precision"], scores["recall"]) == (4, 0.5, 0.5)


def test_validation_scores_the_raw_text(tmp_path):
    nested = {"text": "Ada left New York.", "spans": [[9, 17, "LOC"], [13, 17, "LOC"]]}
    path = write_json(tmp_path / "a.jsonl", [nested] * 8)
    options = SMALL | {"train_file": path, "validation_file": path, "max_steps": 15}
    trainer = hf_reprlearn.build_trainer("conll2003/bilstm-crf", output_dir=tmp_path / "out", **options)
    trainer.train()
    scores = trainer.evaluate()
    assert (scores["eval_precision"], scores["eval_recall"]) == (1, 0.5) and scores["eval_loss"] > 0


def test_a_long_annotated_text_is_split_into_sentences_but_never_inside_a_span(tmp_path):
    text = "Ada came. " * 60 + "She read Go! Stop! today.\n\nBob left."
    spans = [[10 * at, 10 * at + 3, "P"] for at in range(60)] + [[609, 618, "W"]]
    corpus = load_corpus(write_json(tmp_path / "a.jsonl", [{"text": text, "spans": spans}]))
    assert [" ".join(words) for words in corpus["tokens"][-3:]] == [
        "Ada came .",
        "She read Go ! Stop ! today .",
        "Bob left .",
    ]
    assert "".join(raw["text"] for raw in corpus["raw"]) == text and set(corpus["document_id"]) == {0}


def test_a_model_whose_spans_cross_lines_reads_paragraphs(tmp_path):
    path = write_json(
        tmp_path / "a.jsonl", [{"text": "To:\nMain Street 5\nLisbon\n\nThanks", "spans": [[4, 24, "A"]]}] * 8
    )
    _, tokenizer, _ = train(tmp_path / "out", train_file=path)
    assert tokenizer.splitting.split_into == "paragraphs" and predicted_f1(tmp_path / "out", path) == 1


def test_further_training_and_a_student_keep_the_cuts_and_gain_new_ones(tmp_path):
    french, german = ({"train_file": CASES / f"spans_{name}.jsonl"} for name in ("fr", "de"))
    train(tmp_path / "first", 1, **french)
    (tmp_path / "new.txt").write_text("Il aime l'Asie-Pacifique.\n", encoding="utf-8")
    for name, start in {
        "further": {"model_name_or_path": tmp_path / "first"},
        "student": {"teacher": tmp_path / "first", "unlabeled_file": tmp_path / "new.txt", "feature_cache_gb": 0},
    }.items():
        assert train(tmp_path / name, 1, **german, **start).tokenizer.splitting.cuts.marks == {"'", "-"}


def test_no_span_crosses_a_sentence_or_a_list_item_unless_the_rules_are_off():
    tagger = pipeline(*stock_tagger(["O", "B-X", "I-X"], always="I-X"))
    text = "Offices:\nLondon\nParis\n\nWe met Angela\nMerkel in Berlin. She left"
    expected = ["Offices:", "London", "Paris", "We met Angela\nMerkel in Berlin.", "She left"]
    assert [entity["word"] for entity in tagger(text)] == expected
    assert found(tagger(text, split_into="none")) == [(text, "X")]
    assert len(tagger(text, split_into=str.splitlines)) == 5
    assert len(tagger(["It", "rained", ".", "He", "left"], is_split_into_words=True)) == 1
    assert [word["index"] for word in tagger(text, **EVERY_WORD)] == list(range(13))
    with pytest.raises(UserError, match="Did you mean 'sentences'"):
        tagger(text, split_into="sentence")


@pytest.mark.parametrize("in_context", [False, True])
def test_the_sentences_of_a_text_are_read_together_only_by_a_model_that_was_trained_so(in_context):
    model, tokenizer = recurrent_tagger(document_context=in_context)
    tagger = pipeline(scramble(model), tokenizer)
    alone, after = (
        tagger(text, **EVERY_WORD)[-1]["score"] for text in ("Paris thanked Ada", "Rain. Paris thanked Ada")
    )
    assert (alone != pytest.approx(after, abs=1e-6)) == in_context


def test_a_type_may_be_named_o(tmp_path):
    tagger = pipeline(*train(tmp_path, train_file=CASES / "type_o.conll")[:2])
    text = "the Vega sank near Kiel"
    assert found(tagger(text)) == [("Vega", "O"), ("Kiel", "G")]
    assert found(tagger(text, ignore_labels=["G"])) == [("Vega", "O")]
    assert [word["entity"] for word in tagger(text, ignore_labels=["G"], aggregation_strategy="none")] == ["B-O"]
    assert len(tagger(text, ignore_labels=[])) == 5


def test_a_stock_taggers_bare_types_join_into_names():
    model, tokenizer = stock_tagger(["O", "PER", "LOC"], always="PER")
    assert found(pipeline(model, tokenizer)("Angela Merkel")) == [("Angela Merkel", "PER")]
    assert [word["entity"] for word in pipeline(model, tokenizer)("Angela Merkel", **EVERY_WORD)] == ["PER", "PER"]
    data = Dataset.from_list([{"text": "Angela Merkel", "spans": [{"start": 0, "end": 13, "label": "PER"}]}])
    assert hf_reprlearn.evaluate(model, data, tokenizer=tokenizer)["f1"] == 1
    assert len(pipeline(*stock_tagger(["NOUN", "VERB"], always="NOUN"))("Angela Merkel")) == 2


def test_a_vocabulary_keeps_the_variants_that_it_has_learnt_and_reads_others_in_plain_form():
    kept, plain = (WordTokenizer.train([["“", '"', "don't"]], normalize_typography=flag) for flag in (False, True))
    assert [kept.listed_as(word) for word in ("“", "”", "don’t")] == ["“", '"', "don't"]
    assert "“" not in plain.get_vocab() and plain("“ don’t")["input_ids"] == plain("\" don't")["input_ids"]
    assert [plain_spelling(word) for word in ("Ｔｏｋｙｏ", "ｶﾞ", "x²", "，", "می\u200cرود")] == [
        "Tokyo",
        "ガ",
        "x²",
        "，",
        "می\u200cرود",
    ]


@pytest.mark.parametrize("kind", ["words", "cut words", "stock"])
def test_offsets_hold_typography_changes_nothing_and_the_export_agrees(kind, tmp_path):
    model, tokenizer = stock_tagger(["O", "B-X", "I-X"], family="xlm-r") if kind == "stock" else recurrent_tagger()
    if kind == "cut words":
        cuts = {"marks": ["-", "'"], "scripts": ["THAI", "HANGUL"], "prefixes": ["ال"], "name_suffixes": ["on"]}
        tokenizer.init_kwargs["word_cuts"], model.config.document_context = cuts, True
    tagger, generator = pipeline(scramble(model), tokenizer), random.Random(0)
    texts = [" ".join(SENTENCES[0]), *(mixed_text(generator) for _ in range(150))]
    variants = [typeset(text, generator) for text in texts]
    results = tagger(variants, **EVERY_WORD)
    compared = [tagger(texts, **EVERY_WORD)]
    if kind != "words":
        hf_reprlearn.export(model, tmp_path / "onnx", tokenizer=tokenizer)
        compared.append(hf_reprlearn.pipeline("ner", model=tmp_path / "onnx")(variants, **EVERY_WORD))
    for text, words, *others in zip(variants, results, *compared, strict=True):
        assert all(word["word"] == text[word["start"] : word["end"]] for word in words)
        assert all(first["end"] <= second["start"] for first, second in pairwise(words))
        assert plain_spelling("".join(word["word"] for word in words)) == plain_spelling("".join(text.split()))
        for other in others:
            assert [plain_spelling(word["word"]) for word in other] == [plain_spelling(word["word"]) for word in words]
            assert [word["score"] for word in other] == pytest.approx([word["score"] for word in words], abs=1e-3)


@pytest.mark.usefixtures("hub")
def test_a_stock_bert_on_an_email():
    tagger = hf_reprlearn.pipeline("ner", model="dslim/bert-base-NER")
    texts = [
        "Best regards,\nJohn Smith\n\nMary Jones wrote:",
        "Offices:\nLondon\nParis\nBerlin",
        "Ange\u00adla Mer\u00adkel\u200b left.",
    ]
    expected = [["John Smith", "Mary Jones"], ["London", "Paris", "Berlin"], ["Ange\u00adla Mer\u00adkel"]]
    assert [[entity["word"] for entity in entities] for entities in tagger(texts)] == expected
