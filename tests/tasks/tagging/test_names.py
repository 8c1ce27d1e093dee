"""Tagging with a name list."""

import csv
import itertools
import json
import random

import numpy as np
import pytest
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import Tagger, UserError
from hf_reprlearn.formats.name_files import read_name_list
from hf_reprlearn.text.name_list import NameList
from hf_reprlearn.text.schemes import label_set, spans_from_tags
from tests.exporting import traces
from tests.support import DEVICE, LABELS, recurrent_tagger, save_stock, write_conll
from tests.workers import command

BIOES = label_set(["S-LOC", "S-PER"])
NAMES = {
    **{"Yahoo! Japan": "LOC", "St. Mary's": "PER", "Acme Inc.": "LOC", "Malcolm X": "PER", "Ada": "per", "北京": "LOC"},
    **{"vitamin B12": "DRUG", "Jordan": "PER LOC", "Kansas City Star": "PER LOC", "Monday": "O"},
}


def write_names(path, names=NAMES):
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(name, kind) for name, kinds in names.items() for kind in kinds.split()]
        csv.writer(file).writerows([("name", "type"), *rows])
    return path


@pytest.fixture
def names(tmp_path):
    return write_names(tmp_path / "names.csv")


def spans(entities):
    return [(each["word"], each["entity_group"]) for each in entities]


def planted(count):
    """Yield random texts, each with the places of the listed names in it."""
    draws = random.Random(0)
    for _ in range(count):
        text, places = "", []
        for part in draws.choices([*NAMES, "met", "Lisbon", "The", "Zoë"], k=draws.randrange(9)):
            places += [(len(text), len(text) + len(part), part)] * (part in NAMES)
            text += part + draws.choice([" ", " ", " ", ". ", "-", ", ", "/", "’s ", "\n"])
        yield text.rstrip(), places


def assert_all_found(tagger, count=60):
    texts, expected = zip(*planted(count), strict=True)
    for text, places, entities in zip(texts, expected, tagger(list(texts)), strict=True):
        assert all(one["end"] <= other["start"] for one, other in itertools.pairwise(entities))
        assert all(0 < each["score"] <= 1 and each["word"] == text[each["start"] : each["end"]] for each in entities)
        for start, end, name in places:
            touching = [each for each in entities if each["start"] < end and start < each["end"]]
            kinds = NAMES[name].upper().split()
            assert [(each["start"], each["end"]) for each in touching] == [(start, end)] * (kinds != ["O"]), text
            assert all(each["entity_group"] in kinds for each in touching)
            assert len(kinds) > 1 or all(each["score"] == pytest.approx(1, abs=1e-4) for each in touching)


@pytest.mark.parametrize("head", ["crf", "softmax"])
@pytest.mark.parametrize("labels", [LABELS, BIOES], ids=["bio", "bioes"])
def test_decoding_is_that_of_the_paths_which_agree_with_the_list(head, labels, tmp_path):
    model, tokenizer = recurrent_tagger(labels, head=head)
    model.config.score_calibration = {"whole_spans": True, "temperature": 1.5}
    words = ["Angela", "Merkel", "visited", "Lisbon"]
    emissions = Tagger(model, tokenizer).emissions([words]).detach() / 1.5
    with torch.no_grad():
        for weights in model.tagger.crf.parameters() if head == "crf" else ():
            weights /= 1.5
        paths = torch.tensor(list(itertools.product(range(len(labels)), repeat=4)))
        everywhere = torch.ones_like(paths, dtype=torch.bool)
        chances = model.tagger.decoder.log_likelihood(emissions.expand(len(paths), -1, -1), paths, everywhere).exp()
        for weights in model.tagger.crf.parameters() if head == "crf" else ():
            weights *= 1.5
    paths = [[labels[tag] for tag in path] for path in paths.tolist()]
    read, chances = [set(spans_from_tags(path)) for path in paths], chances.double().numpy()

    for start, end, kinds in [(0, 1, "LOC"), (1, 3, "PER"), (1, 2, "PER LOC"), (0, 3, "PER LOC"), (2, 4, "LOC")]:
        file = write_names(tmp_path / "names.csv", {" ".join(words[start:end]): kinds})
        prefixes = ["B", *"I" * (end - start - 1)]
        prefixes[-1] = prefixes[-1] if labels is LABELS else "S" if end - start == 1 else "E"
        spellings = {kind: [f"{prefix}-{kind}" for prefix in prefixes] for kind in kinds.split()}
        going_on = [[f"{prefix}-{kind}"] for prefix in "I" * (labels is LABELS) for kind in spellings]
        weights = chances * [
            path[start:end] in spellings.values() and path[end : end + 1] not in going_on for path in paths
        ]
        best = int(weights.argmax())
        assert any((start, end, kind) in read[best] for kind in spellings)
        assert Tagger(model, tokenizer, names_file=file)([words])[0].tags == paths[best]
        found = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, names_file=file)(" ".join(words))
        assert spans(found) == [(" ".join(words[a:b]), kind) for a, b, kind in sorted(read[best])]
        expected = [weights[[span in own for own in read]].sum() / weights.sum() for span in sorted(read[best])]
        np.testing.assert_allclose([each["score"] for each in found], expected, atol=1e-4)


@pytest.mark.parametrize("head", ["crf", "softmax"])
@pytest.mark.parametrize("labels", [LABELS, BIOES, ["O", "I-LOC", "I-PER"], ["O", "B-LOC", "E-LOC", "B-PER", "I-PER"]])
def test_a_listed_name_is_always_found(head, labels, names):
    model, tokenizer = recurrent_tagger(labels, head=head)
    assert_all_found(hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, names_file=names, device=DEVICE))


@pytest.mark.parametrize("labels", [LABELS, ["O", "LOC", "PER"]])
def test_a_stock_tagger_keeps_a_list_and_stays_stock(labels, names, tmp_path):
    stock = save_stock("bert", tmp_path / "stock", AutoModelForTokenClassification, id2label=dict(enumerate(labels)))
    summary = hf_reprlearn.convert(stock, names_file=names, output_dir=tmp_path / "listed")
    assert summary["listed_names"] == 12
    assert type(AutoTokenizer.from_pretrained(tmp_path / "listed")).__name__ == "BertTokenizer"
    assert_all_found(hf_reprlearn.pipeline(model=tmp_path / "listed"), 25)


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_an_export_has_the_list_and_gives_the_same(head, trained, names, tmp_path):
    pytest.importorskip("onnxruntime")
    source = trained[0]
    if head == "softmax":
        model, tokenizer = recurrent_tagger(head=head, char_num_filters=0)
        model.save_pretrained(source := tmp_path / "source")
        tokenizer.save_pretrained(source)
    hf_reprlearn.convert(source, names_file=names, output_dir=tmp_path / "listed")
    with traces.remembered():
        hf_reprlearn.export(tmp_path / "listed", tmp_path / "onnx")
    original, exported = (hf_reprlearn.pipeline(model=tmp_path / name) for name in ("listed", "onnx"))
    assert_all_found(exported)
    texts = [text for text, _ in planted(30)]
    printed = map(json.loads, command("predict", tmp_path / "onnx", *texts)[1].splitlines())
    for expected, *found in zip(original(texts), exported(texts), printed, strict=True):
        assert found == [[pytest.approx(each, abs=1e-3) for each in expected]] * 2


def test_a_type_that_the_model_lacks_in_every_form_of_output(trained, names):
    tagger, text = hf_reprlearn.pipeline(model=trained[0], names_file=names), "Ada took vitamin B12"
    assert spans(tagger(text, ignore_labels=[]))[-1] == ("vitamin B12", "DRUG")
    assert spans(tagger(text, ignore_labels=["DRUG"])) == spans(tagger(text))[:-1]
    words = tagger(text, aggregation_strategy="none", ignore_labels=[])
    assert [(each["index"], each["entity"]) for each in words[2:]] == [(2, "B-DRUG"), (3, "I-DRUG")]
    conll = command("predict", trained[0], text, "--names_file", names, "--output_format", "conll")[1]
    assert conll.endswith("vitamin\tB-DRUG\nB12\tI-DRUG\n\n")
    assert tagger(text, names_file="none") == hf_reprlearn.pipeline(model=trained[0])(text)


def test_given_words_are_not_cut_and_a_name_does_not_join_lines(trained, names):
    tagger = hf_reprlearn.pipeline(model=trained[0], names_file=names)
    words = ["vitamin", "B12-rich", "vitamin", "B12"]
    tags = [
        each["entity"]
        for each in tagger(words, is_split_into_words=True, aggregation_strategy="none", ignore_labels=[])
    ]
    assert ["DRUG" in tag for tag in tags] == [False, False, True, True]
    assert Tagger(*trained[1][:2], names_file=names)([[], words, []])[1].tags == tags
    for texts in (["vitamin\n\nB12"], ["vitamin", "B12"]):
        assert "DRUG" not in str(list(tagger(texts)))


def test_evaluation_scores_and_lists_errors_with_the_list(trained, tmp_path):
    names, data = write_names(tmp_path / "names.csv", {"Lisbon": "PER"}), write_conll(tmp_path / "test.conll")
    scores = hf_reprlearn.evaluate(trained[0], test_file=data, names_file=names, errors_file=tmp_path / "errors.csv")
    assert (scores["f1"], scores["listed_names"]) == (pytest.approx(6 / 7), 1)
    assert "Lisbon (PER)" in (tmp_path / "errors.csv").read_text(encoding="utf-8")


def test_evaluation_on_raw_text_uses_the_list(trained, names, tmp_path):
    record = {"text": "Paris thanked vitamin B12-rich Ada", "label": [[14, 25, "DRUG"], [31, 34, "PER"]]}
    (data := tmp_path / "test.jsonl").write_text(json.dumps(record))
    scores = hf_reprlearn.evaluate(trained[0], test_file=data, names_file=names, allow_unseen_tags=True)
    assert (scores["mode"], scores["recall"]) == ("raw text", 1)


def test_a_list_goes_through_training_and_distillation_but_not_into_config_or_card(small, names, tmp_path):
    small |= {"max_steps": 1, "embedding_size": 4, "hidden_size": 4, "char_num_filters": 0}
    hf_reprlearn.train("quickstart", names_file=names, **small)
    first, expected = small.pop("output_dir"), read_name_list(names).settings()
    assert [path.name for path in first.glob("*.*") if b"Malcolm" in path.read_bytes()] == ["tokenizer_config.json"]
    assert "list of 12 names" in (first / "README.md").read_text(encoding="utf-8")
    student = hf_reprlearn.build_trainer(
        "quickstart", teacher=first, feature_cache_gb=0, output_dir=tmp_path / "a", **small
    )
    assert student.processing_class.init_kwargs["name_list"] == expected

    def further(recipe="quickstart", **keys):
        keys = {"train_file": small["train_file"], "model_name_or_path": first, "output_dir": tmp_path / "b"} | keys
        kept = NameList.saved_in(hf_reprlearn.build_trainer(recipe, **keys).processing_class.init_kwargs)
        return kept and kept.settings()

    assert further() == expected
    assert further(names_file="none") is None
    (tmp_path / "classes.csv").write_text("text,label\nAda left,a\nRain,b\n")
    assert further(task="text-classification", head=None, train_file=tmp_path / "classes.csv") is None


def test_a_tagger_of_word_classes_refuses_a_list(names):
    model, tokenizer = recurrent_tagger(["NOUN", "VERB"])
    with pytest.raises(UserError, match="gives word classes"):
        hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, names_file=names)


def test_a_listed_word_that_opens_a_sentence_and_is_mostly_in_lower_case_stays_unknown(tmp_path):
    names = write_names(tmp_path / "names.csv", {"Bill": "PER"})
    lines = command("label", "Bill paid the bill. The bill reached Bill.", "--names_file", names)[1].splitlines()
    assert [line for line in lines if line.startswith("Bill")] == ["Bill\t?", "Bill\tB-PER"]


def test_pushing_says_that_the_list_goes_along(trained, names, tmp_path):
    hf_reprlearn.convert(trained[0], names_file=names, output_dir=tmp_path / "listed")
    hf_reprlearn.convert(tmp_path / "listed", names_file="none", output_dir=tmp_path / "bare")
    listed, bare = (command("push", tmp_path / name, "me/ner", "--dry_run")[2] for name in ("listed", "bare"))
    assert "name list goes along" in listed and "without --public: the tokenizer holds the model's name list" in listed
    assert "name list" not in bare


@pytest.mark.parametrize(
    ("outside", "expected"),
    [
        ("lowercase", "O O O ? O B-DRUG I-DRUG O O O O ? O O ? O"),
        ("all", "O O O O O B-DRUG I-DRUG O O O O O O O ? O"),
        ("none", "? ? ? ? ? B-DRUG I-DRUG ? ? O ? ? ? ? ? ?"),
    ],
)
def test_raw_text_is_labelled_partly(outside, expected, names, tmp_path):
    text, out = "The envoy gave Zoë the vitamin B12-rich Monday. Paris met the Jordan.", tmp_path / "partly.conll"
    assert command("label", text, "--names_file", names, "--outside", outside, "--output_file", out)[0] == 0
    corpus = hf_reprlearn.load_corpus(out)
    assert (len(corpus), " ".join(itertools.chain(*corpus["tags"]))) == (2, expected)
