"""Zero-shot classification beside transformers' pipeline and sentence-transformers' cosines."""

import csv
import json
import random
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import transformers
from datasets import Dataset
from scipy.special import expit, softmax
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sklearn.metrics import f1_score
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import RecurrentConfig, RecurrentForSequenceClassification, UserError, WordTokenizer
from hf_reprlearn.models.static.convert_static import convert_tables
from tests.support import SENTENCES, save_stock, scramble, stock_tokenizer
from tests.text_support import write_table
from tests.workers import command

TASK = "zero-shot-classification"
TEXTS = ["The envoy met Ada", "Rain", "Zoë visited Paris today", "Lisbon thanked Merkel"]
LABELS = ["Rain", "New York", "envoy"]
NLI = ("contradiction", "neutral", "entailment")

zero_shot = partial(hf_reprlearn.pipeline, TASK)


def scores_of(results, labels=LABELS):
    """Return `(texts, labels)` scores, and check that each result is ranked."""
    assert all(each["scores"] == sorted(each["scores"], reverse=True) for each in results)
    return np.array([[each["scores"][each["labels"].index(label)] for label in labels] for each in results])


def classifier(folder, labels, kind="bert"):
    ids = {"id2label": dict(enumerate(labels)), "label2id": {label: at for at, label in enumerate(labels)}}
    save_stock(kind, folder, AutoModelForSequenceClassification, **ids)
    scramble(AutoModelForSequenceClassification.from_pretrained(folder)).save_pretrained(folder)
    return folder


def ours(folder, **settings):
    tokenizer = WordTokenizer.train([*SENTENCES, ["This", "example", "is"]])
    shape = {"embedding_size": 8, "char_num_filters": 4, "hidden_size": 8, "is_pair": True} | settings
    config = RecurrentConfig.for_tokenizer(tokenizer, sorted(NLI), **shape)
    scramble(RecurrentForSequenceClassification(config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    return classifier(tmp_path_factory.mktemp("nli"), NLI)


@pytest.fixture(scope="module")
def encoder(stock_folders, tmp_path_factory):
    parts = [modules.Transformer(str(stock_folders["bert"])), modules.Pooling(16, "max"), modules.Dense(16, 12)]
    model = SentenceTransformer(modules=parts, device="cpu", prompts={"query": "q "}, default_prompt_name="query")
    scramble(model).save(str(folder := tmp_path_factory.mktemp("encoder")), create_model_card=False)
    return folder


@pytest.fixture(scope="module")
def by_cosine(encoder):
    return zero_shot(encoder)


@pytest.mark.parametrize(
    "make",
    [
        partial(classifier, labels=NLI),
        partial(classifier, labels=("ENTAILMENT", "NEUTRAL", "CONTRADICTION"), kind="roberta"),
        partial(classifier, labels=("not_entailment", "entailment"), kind="distilbert"),
        partial(ours, head="esim"),
    ],
    ids=["bert", "roberta", "two labels", "our ESIM"],
)
def test_an_nli_model_scores_as_in_the_stock_pipeline(make, tmp_path):
    own, stock = zero_shot(make(tmp_path)), transformers.pipeline(TASK, str(tmp_path))
    assert type(stock) is transformers.ZeroShotClassificationPipeline
    for labels, options in [
        (LABELS, {}),
        (" Rain,New York , envoy,", {"multi_label": True}),
        (["Ada, {x}"], {"hypothesis_template": "{{y}} {0}"}),
    ]:
        for found, expected in zip(own(TEXTS, labels, **options), stock(TEXTS, labels, **options), strict=True):
            assert found == expected | {"scores": pytest.approx(expected["scores"], abs=1e-5)}
    for texts in (TEXTS[0], TEXTS[:1]):
        found, expected = (each(sequences=texts, candidate_labels=LABELS, batch_size=2) for each in (own, stock))
        assert isinstance(found, type(expected))


def test_contradiction_is_found_by_its_name_and_entailment_is_never_guessed(tmp_path):
    named = classifier(tmp_path / "named", ("neutral", "entailment", "contradiction"))
    pairs = [{"text": TEXTS[0], "text_pair": f"This example is {label}."} for label in LABELS]
    ranked = transformers.pipeline("text-classification", str(named))(pairs, top_k=None)
    found = pd.DataFrame([{each["label"]: each["score"] for each in row} for row in ranked])
    scores = scores_of(zero_shot(named)(TEXTS[:1], LABELS, multi_label=True))[0]
    np.testing.assert_allclose(scores, found.entailment / (found.entailment + found.contradiction), atol=1e-5)

    unnamed = zero_shot(classifier(tmp_path / "unnamed", ("LABEL_0", "LABEL_1", "LABEL_2")))
    with pytest.raises(UserError, match=r"does not tell which one is entailment.*--entailment_label"):
        unnamed(TEXTS, LABELS)
    scores = scores_of(unnamed(TEXTS[:1], LABELS, multi_label=True, entailment_label="LABEL_1"))[0]
    np.testing.assert_allclose(scores, found.entailment, atol=1e-5)


def test_a_sentence_encoder_scores_by_the_cosines_of_sentence_transformers(encoder, by_cosine):
    peer = SentenceTransformer(str(encoder), device="cpu")

    def cosines(hypotheses):
        return peer.similarity(peer.encode(TEXTS), peer.encode(hypotheses)).numpy()

    np.testing.assert_allclose(scores_of(by_cosine(TEXTS, LABELS)), softmax(20 * cosines(LABELS), 1), atol=1e-4)
    classes = {"New_York": None, "a_b": "Ada_met {x}"}
    options = {"hypothesis_template": "The {}", "similarity_scale": 3, "similarity_midpoint": 0, "multi_label": True}
    expected = expit(3 * cosines(["The New York", "The Ada_met {x}"]))
    np.testing.assert_allclose(scores_of(by_cosine(TEXTS, classes, **options), classes), expected, atol=1e-4)
    alone = scores_of(by_cosine(TEXTS, "Rain"), ["Rain"])
    np.testing.assert_allclose(alone, expit(20 * (cosines(["Rain"]) - 0.2)), atol=1e-4)


def test_our_encoders_score_by_the_vectors_of_embed(stock_folders, tmp_path):
    words = [word for words in SENTENCES for word in words]
    vectors = np.random.default_rng(0).normal(size=(len(words), 6)).astype(np.float32)
    for part in convert_tables(words, vectors):
        part.save_pretrained(tmp_path / "vectors")
    siamese = ours(tmp_path / "siamese", task="sentence-similarity")  # which has a label for entailment too
    for folder in (siamese, stock_folders["roberta"], tmp_path / "vectors"):
        texts, classes = (hf_reprlearn.embed(folder, each) for each in (TEXTS, LABELS))
        cosines = texts @ classes.T / np.outer(np.linalg.norm(texts, axis=1), np.linalg.norm(classes, axis=1))
        np.testing.assert_allclose(scores_of(zero_shot(folder)(TEXTS, LABELS)), softmax(20 * cosines, 1), atol=1e-4)
    with pytest.raises(UserError, match="knows no word of 'unheard'"):
        zero_shot(tmp_path / "vectors")(TEXTS, "Rain, unheard")


def test_a_loaded_model_scores_as_its_folder(nli, stock_folders):
    for folder, auto_class in (
        (nli, AutoModelForSequenceClassification),
        (stock_folders["bert"], transformers.AutoModel),
    ):
        loaded = zero_shot(auto_class.from_pretrained(folder), AutoTokenizer.from_pretrained(folder))
        expected = scores_of(zero_shot(folder)(TEXTS, LABELS))
        np.testing.assert_allclose(scores_of(loaded(TEXTS, LABELS)), expected, atol=1e-5)


def test_classes_are_embedded_once(encoder):
    classify = zero_shot(encoder, candidate_labels=LABELS)
    with mock.patch.object(runner := classify.classifier.encoder.runner, "read", wraps=runner.read) as read:
        for texts in (TEXTS, TEXTS[0], iter(TEXTS)):
            list(classify(texts))
        assert classify("Ada", ["Paris", "Zoë"])["labels"] in (["Paris", "Zoë"], ["Zoë", "Paris"])
    assert [len(call.args[0]) for call in read.call_args_list] == [3, 4, 1, 4, 2, 1]


@pytest.mark.parametrize("kind", ["nli", "encoder"])
def test_scores_depend_on_neither_the_order_of_classes_nor_other_texts(kind, request):
    classify, draw = zero_shot(request.getfixturevalue(kind)), random.Random(0)
    pool = [*LABELS, "Ada", "Paris", "Zoë"]
    whole = {flag: scores_of(classify(TEXTS, pool, multi_label=flag), pool) for flag in (False, True)}
    for _ in range(10):
        rows, columns, flag = (
            draw.choices(range(4), k=3),
            draw.sample(range(6), draw.randint(2, 6)),
            draw.random() < 0.5,
        )
        labels, expected = [pool[at] for at in columns], whole[flag][np.ix_(rows, columns)]
        found = scores_of(classify([TEXTS[at] for at in rows], labels, multi_label=flag), labels)
        np.testing.assert_allclose(found, expected / (1 if flag else expected.sum(1, keepdims=True)), atol=1e-4)


@pytest.mark.parametrize("kind", ["nli", "encoder"])
def test_a_long_text_is_read_to_its_end_unless_it_is_to_be_cut(kind, request):
    classify = zero_shot(request.getfixturevalue(kind), candidate_labels=LABELS)
    texts = ["The met " * 50 + end * 20 for end in ("Zoë ", "Paris ")]
    whole, cut = classify(texts), classify([*texts, "Rain"], truncation=True)
    assert np.abs(np.subtract(*scores_of(whole))).max() > 1e-4
    np.testing.assert_allclose(*scores_of(cut[:2]), atol=1e-6)
    assert [each.get("truncated") for each in (*whole, *cut)] == [None, None, True, True, None]


@pytest.mark.parametrize(("kind", "scale"), [("nli", None), ("encoder", 1)])
def test_a_long_text_has_an_independent_class_if_any_window_has_it(kind, scale, request):
    options = {"candidate_labels": ["Zoë", "Ada", "xyz"], "hypothesis_template": "{}", "multi_label": True}
    classify = zero_shot(request.getfixturevalue(kind), **options, similarity_scale=scale)
    halves = [" ".join([word] * 10) for word in ("Rain", "York")]  # four tokens each
    scores = scores_of(classify([*halves, " ".join(halves), halves[0]]), options["candidate_labels"])
    np.testing.assert_allclose(scores[2:], [scores[:2].max(0), scores[0]], atol=1e-5)


def test_bart_reads_a_text_that_holds_its_end_token_beside_others(tmp_path):
    tokenizer, sizes = stock_tokenizer("roberta"), {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sizes.items()}
    ids = {"id2label": dict(enumerate(NLI)), "label2id": {label: at for at, label in enumerate(NLI)}}
    config = transformers.BartConfig(vocab_size=len(tokenizer), d_model=8, **shape, **ids)
    for part in (scramble(transformers.BartForSequenceClassification(config)), tokenizer):
        part.save_pretrained(tmp_path)
    texts = ["Rain", "<s>Ada</s> met", "Zoë"]
    expected = scores_of(transformers.pipeline(TASK, str(tmp_path))(texts, LABELS))
    np.testing.assert_allclose(scores_of(zero_shot(tmp_path)(texts, LABELS)), expected, atol=1e-5)


def test_every_form_of_the_candidates_gives_the_same(encoder, by_cosine, tmp_path):
    expected = scores_of(by_cosine(TEXTS, LABELS))
    for labels in (tuple(LABELS), set(LABELS), np.array(LABELS), pd.Series(LABELS * 2), dict.fromkeys(LABELS).keys()):
        np.testing.assert_allclose(scores_of(by_cosine(TEXTS, labels)), expected, atol=1e-5)
    described = dict(zip("abc", LABELS, strict=True))
    files = {
        "a.json": json.dumps(LABELS),
        "b.json": json.dumps(described),
        "c.txt": "a\tRain\r\n\r\nb\tNew York\nenvoy",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    for flags, names in [
        (["--candidate_labels", *LABELS], LABELS),
        (["--candidate_labels", ", ".join(LABELS)], LABELS),
        (["--candidate_labels", json.dumps(described)], "abc"),
        (["--labels_file", tmp_path / "a.json"], LABELS),
        (["--labels_file", tmp_path / "b.json"], "abc"),
        (["--labels_file", tmp_path / "c.txt"], ["a", "b", "envoy"]),
    ]:
        status, out, err = command("predict", encoder, *TEXTS, "--task", "zero-shot", *flags)
        assert status == 0, err
        np.testing.assert_allclose(scores_of(list(map(json.loads, out.splitlines())), names), expected, atol=1e-4)


def test_the_file_of_classes_is_never_overwritten(encoder, tmp_path):
    (path := tmp_path / "classes.json").write_text(content := json.dumps(LABELS))
    options = {"task": TASK, "labels_file": path, "overwrite": True}
    flags = ["--task", TASK, "--labels_file", path, "--output_file", path, "--overwrite"]
    assert command("predict", encoder, "Ada", *flags)[0] == 2
    with pytest.raises(UserError, match=r"classes\.json"):
        hf_reprlearn.write_predictions(encoder, path, TEXTS, **options)
    with pytest.raises(UserError, match=r"classes\.json"):
        hf_reprlearn.evaluate(
            encoder, Dataset.from_dict({"text": LABELS, "label": LABELS}), errors_file=path, **options
        )
    assert path.read_text() == content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"hypothesis_template": each}, "needs one {}")
            for each in ("About", "", "{{}}", "{} {}", "{label}", "{} {")
        ),
        ({"candidate_labels": None}, "Name the classes"),
        ({"candidate_labels": " , "}, "at least one class"),
        ({"candidate_labels": ["a", " "]}, "is empty"),
        ({"candidate_labels": ["a", None]}, "position 1 is missing"),
        ({"candidate_labels": '{"a": "b",}'}, "not valid JSON"),
        ({"candidate_labels": {"a": ["b", "c"]}}, "Give one text"),
        ({"labels_file": "classes.txt"}, "both given"),
        ({"entailment_label": "yes"}, "is for an NLI model"),
        ({"similarity_scale": 0}, "above 0"),
        ({"similarity_midpoint": 40}, "no cosine"),
        ({"multilabel": True}, "multi_label"),
    ],
)
def test_a_wrong_parameter_is_explained(options, message, by_cosine):
    with pytest.raises(UserError, match=message):
        by_cosine(TEXTS, **{"candidate_labels": LABELS} | options)


def test_other_models_and_training_are_refused(nli, trained, tmp_path):
    for folder, message in [
        (trained[0], "a model for token-classification"),
        (save_stock("bert", tmp_path / "masked", AutoModelForMaskedLM), "a model for fill-mask"),
        (classifier(tmp_path / "reranker", ["entailment"]), "does not give a pair"),
        (ours(tmp_path / "single", is_pair=False), "does not give a pair"),
    ]:
        with pytest.raises(UserError, match=f"{message}.*needs a sentence encoder"):
            zero_shot(folder)
    with pytest.raises(UserError, match="is for a sentence encoder"):
        zero_shot(nli)(TEXTS, LABELS, similarity_scale=5)
    with pytest.raises(UserError, match="trains nothing"):
        hf_reprlearn.train("glue/dan", task=TASK, output_dir=tmp_path / "out")


def test_evaluate_chooses_among_the_classes_of_the_whole_file_or_the_users(encoder, by_cosine, tmp_path):
    names, evaluate = ["Rain", "New_York", "envoy"], partial(hf_reprlearn.evaluate, encoder, task=TASK)
    texts, gold = [*TEXTS, *LABELS], [*names, "Rain", *names]
    file = write_table(tmp_path / "a.csv", [{"text": a, "label": b} for a, b in zip(texts, gold, strict=True)])
    given = [each["labels"][0] for each in by_cosine(texts, names)]
    scores = evaluate(test_file=file, errors_file=tmp_path / "errors.csv")
    assert 0 < scores["macro_f1"] == pytest.approx(f1_score(gold, given, average="macro"))
    wrong = {(text, found) for text, found, label in zip(texts, given, gold, strict=True) if found != label}
    assert wrong == set(pd.read_csv(tmp_path / "errors.csv")[["text", "given"]].itertuples(index=False)) != set()
    assert sorted(evaluate(test_file=file, max_eval_samples=1)["labels"]) == sorted(names)
    with pytest.raises(UserError, match="'New_York', which is not among the candidates"):
        evaluate(test_file=file, candidate_labels=LABELS)

    numbered = Dataset.from_dict({"text": texts, "label": list(map(names.index, gold))})
    with pytest.raises(UserError, match="say nothing to a model"):
        evaluate(numbered)
    assert evaluate(numbered, candidate_labels=dict(enumerate(LABELS)))["macro_f1"] == pytest.approx(scores["macro_f1"])
    with pytest.raises(UserError, match="reads single texts"):
        evaluate(numbered.add_column("text_pair", texts))


def test_sets_of_labels_are_scored_and_written_as_they_are_predicted(encoder, by_cosine, tmp_path):
    cosines = scores_of(by_cosine(TEXTS, LABELS, multi_label=True, similarity_scale=1, similarity_midpoint=0))
    options = {"task": TASK, "similarity_midpoint": float(np.median(np.log(cosines / (1 - cosines))))}
    chosen, gold = cosines > np.median(cosines), np.array([[1, 0, 1], [1, 0, 0], [0, 1, 1], [0, 1, 0]], bool)
    data = Dataset.from_dict({"text": TEXTS, "label": [np.array(LABELS)[row].tolist() for row in gold]})
    assert 0 < hf_reprlearn.evaluate(encoder, data, **options)["f1"] == f1_score(gold, chosen, average="micro")

    options |= {"candidate_labels": LABELS}
    hf_reprlearn.write_predictions(encoder, tmp_path / "sets.jsonl", TEXTS, multi_label=True, **options)
    written = [json.loads(line)["prediction"] for line in (tmp_path / "sets.jsonl").read_text().splitlines()]
    assert [{each["label"] for each in row} for row in written] == [set(np.array(LABELS)[row]) for row in chosen]
    hf_reprlearn.write_predictions(encoder, tmp_path / "best.csv", TEXTS, least_confident_first=True, **options)
    with (tmp_path / "best.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    results = sorted(by_cosine(TEXTS, LABELS), key=lambda each: each["scores"][0])
    assert rows == [(each["sequence"], each["labels"][0]) for each in results]
