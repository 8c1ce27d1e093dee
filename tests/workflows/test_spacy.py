"""The spaCy component sets what the model's pipeline returns, and keeps what other components have set."""

import json
import pickle
import random
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span, SpanGroup
from spacy.training import Example
from transformers import AutoModelForSequenceClassification

import hf_reprlearn
import reprlearn_spacy  # noqa: F401 - which registers the factory, if an old install lacks the entry point
from hf_reprlearn import UserError
from hf_reprlearn.tasks.parsing.spacy_doc import TreeDocAnnotator
from hf_reprlearn.tasks.spacy_docs.base import Placement, register_extensions
from hf_reprlearn.tasks.spacy_docs.entities import EntityDocAnnotator
from hf_reprlearn.tasks.spacy_docs.tokens import token_ranges
from tests.extraction_support import facts, gold_facts
from tests.support import recurrent_tagger, save_stock

ROOT = Path(__file__).parents[2]
STORED, PARSER = ROOT / "tests/stored/format-1", ROOT / "tests/stored/format-1-later/parser"
TAGGER, EXPORT, CLASSIFIER = (
    STORED / name for name in ("RecurrentForTokenClassification", "export", "DanForSequenceClassification")
)
EXTRACTOR, EMPLOYED = PARSER.with_name("extractor"), "Zoë works for the Bank of New York."
TEXTS = [
    "Angela Merkel visited Lisbon. The U.S. envoy didn't meet Zoë Okafor.",
    "",
    " \n Paris+Ada,Rain|Lisbon  thanked\tAda \N{GRINNING FACE}\r\n\r\n> New\N{NO-BREAK SPACE}York\n> today ",
    " \n",
]
PLACEMENT = {"spans_key": "found", "set_ents": True, "overwrite_ents": False, "cats_prefix": ""}
BLANK = spacy.blank("xx")


def with_model(model, nlp=None, name="reprlearn", **config):
    nlp = nlp or spacy.blank("xx")
    nlp.add_pipe("reprlearn", name, config={"model": str(model), **config})
    return nlp


def places(spans):
    return [(span.start_char, span.end_char, span.label_) for span in spans]


def places_in(entities):
    return [(each["start"], each["end"], each["entity_group"]) for each in entities]


def entity(start, end, label, score=0.5, **others):
    return {"start": start, "end": end, "entity_group": label, "score": score, **others}


def annotated(doc, entities, **placement):
    register_extensions()
    EntityDocAnnotator(None, Placement(**PLACEMENT | placement)).annotate(doc, entities)
    return doc


def saved(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("model", [TAGGER, EXPORT], ids=["model", "export"])
def test_the_entities_are_those_of_the_pipeline(model):
    nlp, expected = with_model(model), hf_reprlearn.pipeline(model=model)(TEXTS)
    docs, contexts = zip(*nlp.pipe(zip(TEXTS, "abcd", strict=True), as_tuples=True, batch_size=3), strict=True)
    assert contexts == tuple("abcd") and len(docs[2]) > len(BLANK(TEXTS[2]))
    for text, doc, entities in zip(TEXTS, docs, expected, strict=True):
        assert doc.text == text and doc.has_annotation("ENT_IOB", require_complete=True)
        assert places(doc.ents) == places(doc.spans["reprlearn"]) == places(nlp(text).ents) == places_in(entities)
        scores = pytest.approx([each["score"] for each in entities], abs=1e-5)
        assert [span._.reprlearn_score for span in doc.ents] == doc.spans["reprlearn"].attrs["scores"] == scores


def test_a_stream_reaches_the_model_in_batches(monkeypatch):
    nlp, sizes = with_model(EXPORT), []
    predictor = nlp.get_pipe("reprlearn").annotator.predictor
    monkeypatch.setattr(predictor, "stream", lambda texts: sizes.append(len(texts)) or [[] for _ in texts])
    assert len(list(nlp.pipe(["Ada"] * 25, batch_size=10))) == 25 and sizes == [10, 10, 5]


@pytest.mark.parametrize("seed", range(20))
def test_a_split_token_passes_on_all_that_it_had(seed):
    """Whatever is known of a character before the split is known of it afterwards."""
    draw, count = random.Random(seed), 12
    words = ["".join(draw.choices("abé\N{GRINNING FACE}", k=draw.randint(1, 5))) for _ in range(count)]
    words[draw.randrange(count)] = "\n\n"
    roots = [draw.randrange(6)] * 6 + [draw.randrange(6, count)] * 6
    known = {"tags": [f"T{at}" for at in range(count)], "morphs": [f"Case={at}" for at in range(count)]}
    known |= {"heads": roots, "deps": ["x"] * count} if seed % 2 else {"sent_starts": [1, *[-1] * 5] * 2}
    doc = Doc(BLANK.vocab, words, [draw.random() < 0.6 for _ in words], lemmas=["lemma"] * count, **known)
    doc.set_ents([Span(doc, 1, 3, "A", kb_id="Q1", span_id="one"), Span(doc, 3, 4, "A")], default="missing")
    doc.spans["old"] = SpanGroup(doc, attrs={"by": "me"}, spans=[Span(doc, 2, 9, "B", kb_id="Q2"), doc[7:]])
    doc.tensor, doc.cats, doc.user_data["id"] = np.arange(count, dtype=np.float32)[:, None], {"c": 0.5}, 7

    def known_now():
        tokens = [(each, each.head if each.dep_ == "dep" else each) for each in doc for _ in each.text]
        return {
            "tokens": [(each.tag_, str(each.morph), *each.tensor, first.head.tag_) for each, first in tokens],
            "spans": [(*places([span]), span.kb_id_, span.id_) for span in (*doc.ents, *doc.spans["old"])],
            "sentences": places(doc.sents),
            "others": (doc.text, doc.cats, doc.user_data, doc.spans["old"].attrs),
        }

    before, held, starts = known_now(), doc[0], {token.idx for token in doc}
    visible = [at for at, letter in enumerate(doc.text) if letter != " "]
    parts = [entity(a, b + 1, "") for a, b in (sorted(draw.choices(visible, k=2)) for _ in range(6))]
    found = [doc[first:stop] for first, stop in token_ranges(doc, parts)]
    assert places(found) == places_in(parts) and known_now() == before and held.idx == 0
    assert {token.idx for token in doc} - starts <= {part[edge] for part in parts for edge in ("start", "end")}
    assert all(token.lemma_ == ("lemma" if token.text == words[int(token.tag_[1:])] else token.text) for token in doc)
    assert Doc(doc.vocab).from_bytes(doc.to_bytes()).to_json() == doc.to_json()


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        ({}, [("Ada", "PER", ""), ("New York", "CITY", "nyc"), ("Rain", "PER", "")]),
        ({"overwrite_ents": True}, [("Ada", "PER", ""), ("York Times", "ORG", ""), ("Rain", "PER", "")]),
        ({"set_ents": False}, [("New York", "CITY", "nyc")]),
    ],
)
def test_earlier_entities_stay_unless_they_are_to_be_overwritten(placement, expected):
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "CITY", "pattern": "New York", "id": "nyc"}])
    entities = [entity(0, 3, "PER"), entity(13, 23, "ORG"), entity(24, 28, "PER")]
    doc = annotated(nlp("Ada read New York Times+Rain"), entities, **placement)
    assert [(span.text, span.label_, span[0].ent_id_) for span in doc.ents] == expected
    assert places(doc.spans["found"]) == places_in(entities)


def test_a_token_that_is_blocked_gets_no_entity():
    doc = BLANK("Ada left Paris")
    doc.set_ents([], blocked=[doc[:1]])
    annotated(doc, [entity(0, 3, "PER"), entity(9, 14, "LOC")])
    assert places(doc.ents) == [(9, 14, "LOC")] and doc[0].ent_iob_ == "B"


def test_overlapping_entities_and_their_relations_survive_a_docbin():
    works = [{"relation": "Work_For", "tail": 1, "score": 0.75}]
    entities = [entity(0, 3, "PER", relations=works), entity(7, 22, "LOC", 0.6), entity(7, 22, "ORG", 0.9)]
    entities += [entity(15, 27, "PER", 0.99), entity(15, 22, "LOC")]
    doc = annotated(BLANK("Ada of Bank of England Road"), entities)
    annotated(doc, [entity(1, 2, "LETTER")], spans_key="later")  # which splits a token of the relation
    (doc,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(spacy.blank("xx").vocab)
    assert places(doc.ents) == [(0, 3, "PER"), (7, 22, "ORG")] and places(doc.spans["found"]) == places_in(entities)
    ((head, label, tail, score),) = doc._.reprlearn_relations
    assert (head.text, label, tail.text, tail.label_, score) == ("Ada", "Work_For", "Bank of England", "LOC", 0.75)


def facts_of(doc, key="reprlearn"):
    ends = [(places([head, tail]), label) for head, label, tail, _ in doc._.reprlearn_relations]
    return set(places(doc.spans[key])), {(head, label, tail) for (head, tail), label in ends}


@pytest.mark.parametrize("model", ["model", "onnx"])
def test_nested_entities_and_relations_are_those_of_the_pipeline(model):
    texts = [EMPLOYED, *TEXTS]
    docs = list(with_model(EXTRACTOR / model).pipe(texts))
    assert list(map(facts_of, docs)) == list(map(facts, hf_reprlearn.pipeline(model=EXTRACTOR / model)(texts)))
    assert [span.text for span in docs[0].spans["reprlearn"]] == ["Zoë", "Bank of New York", "New York"]
    assert [span.text for span in docs[0].ents] == ["Zoë", "Bank of New York"] and docs[0]._.reprlearn_relations


def test_relations_survive_merged_tokens_and_read_back_as_training_data(tmp_path):
    nlp = with_model(EXTRACTOR / "onnx")
    DocBin(docs=[nlp(EMPLOYED)]).to_disk(path := tmp_path / "found.spacy")
    with pytest.raises(UserError, match="has spans in reprlearn"):
        hf_reprlearn.load_corpus(path, "entity-extraction")
    (row,) = hf_reprlearn.load_corpus(path, "entity-extraction", label_column_name="reprlearn")
    assert gold_facts(row) == facts_of(nlp(EMPLOYED))
    nlp.add_pipe("merge_entities")
    found = [
        (head.text, label, tail.text) for head, label, tail, _ in nlp(f"{EMPLOYED} {EMPLOYED}")._.reprlearn_relations
    ]
    assert found.count(("Zoë", "works_for", "Bank of New York")) == 2


def test_given_entities_come_from_an_earlier_component(caplog):
    nlp = with_model(EXTRACTOR / "onnx", parameters={"given_entities": True})
    with pytest.raises(UserError, match=r"nothing has set doc\.ents"):
        nlp(EMPLOYED)
    names = {"PER": "Zoë", "JOB": "works", "ORG": "Bank of New York"}
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": a, "pattern": b} for a, b in names.items()])
    doc, _, without = nlp.pipe([EMPLOYED, EMPLOYED, "Rain"])
    assert facts_of(doc)[1] == {((0, 3, "PER"), "works_for", (18, 34, "ORG"))} and facts_of(without) == (set(), set())
    assert [span.label_ for span in doc.ents] == list(names) and caplog.text.count("'JOB' get no relations") == 1


@pytest.mark.parametrize(("labels", "name"), [(["NOUN", "VERB", "X"], "pos_"), (["NN", "VB", "SYM"], "tag_")])
def test_word_classes_go_to_the_tokens(labels, name, tmp_path):
    doc = with_model(saved(tmp_path, *recurrent_tagger(labels)))(TEXTS[2])
    words = hf_reprlearn.pipeline(model=tmp_path)(TEXTS[2])
    expected = {at: word["entity_group"] for word in words for at in range(word["start"], word["end"])}
    found = {each.idx + at: getattr(each, name) for each in doc for at in range(len(each)) if getattr(each, name)}
    assert found == expected and len(set(found.values())) > 1 and not doc.has_annotation("ENT_IOB")


def test_classifiers_give_all_their_scores_side_by_side():
    nlp = with_model(CLASSIFIER, with_model(CLASSIFIER), "second", cats_prefix="again/")
    expected = hf_reprlearn.pipeline(model=CLASSIFIER)(TEXTS, top_k=None)
    for doc, labels in zip(nlp.pipe(TEXTS), expected, strict=True):
        cats = {prefix + each["label"]: each["score"] for each in labels for prefix in ("", "again/")}
        assert len(cats) == 6 and doc.cats == pytest.approx(cats, abs=1e-6)


def test_each_head_of_a_multi_task_model_annotates():
    model = STORED / "RecurrentForMultiTask"
    doc, expected = with_model(model)(TEXTS[0]), hf_reprlearn.pipeline(model=model)(TEXTS[0], top_k=None)
    assert places(doc.ents) == places(doc.spans["reprlearn/names"]) == places_in(expected["names"]) != []
    assert doc.cats == pytest.approx({f"size/{each['label']}": each["score"] for each in expected["size"]})
    alone = with_model(model, head_name="size")(TEXTS[0])
    assert alone.cats.keys() == {"long", "odd", "short"} and not alone.ents


@pytest.mark.parametrize("model", ["model", "onnx"])
def test_the_parse_is_that_of_the_pipeline(model):
    nlp = spacy.blank("xx")
    nlp.add_pipe("sentencizer")
    texts = [*TEXTS, "The old dog didn't see a cat. The judge like a river."]
    docs, results = with_model(PARSER / model, nlp).pipe(texts), hf_reprlearn.pipeline(model=PARSER / model)(texts)
    for doc, sentences in zip(docs, results, strict=True):
        tokens = {token.idx: token for token in doc}
        for words in (sentence["words"] for sentence in sentences):
            for word in words:
                head, relation = (words[word["head"] - 1], word["relation"]) if word["head"] else (word, "ROOT")
                token = tokens[word["start"]]
                assert (token.head.idx, token.dep_, token.pos_) == (head["start"], relation, word["upos"])
        assert doc.has_annotation("DEP", require_complete=True)
        if sentences:
            assert [each.start_char for each in doc.sents] == [0, *(each["start"] for each in sentences[1:])]


def test_words_that_share_a_token_become_one_node_and_a_word_of_several_tokens_a_chain():
    doc = Doc(BLANK.vocab, [" ", "du", "e", "-", "mail", "\n"], [False, True, False, False, False, False])
    rows = [(1, 3, "ADP", 3, "case"), (1, 3, "DET", 0, "root"), (4, 10, "NOUN", 2, "nmod")]  # a cycle, if "de" won
    words = [dict(zip(("start", "end", "upos", "head", "relation"), row, strict=True)) for row in rows]
    parser = SimpleNamespace(parser=SimpleNamespace(settings={"tags": ["ADP", "DET", "NOUN"]}))
    sentence = {"words": [word | {"id": at} for at, word in enumerate(words, 1)]}
    TreeDocAnnotator(parser, Placement(**PLACEMENT)).annotate(doc, [sentence])
    assert [token.head.i for token in doc] == [1, 1, 1, 2, 2, 4]
    assert [token.dep_ for token in doc] == ["dep", "ROOT", "nmod", "goeswith", "goeswith", "dep"]
    assert [token.pos_ for token in doc] == ["SPACE", "DET", "NOUN", "NOUN", "NOUN", "SPACE"]


def test_evaluate_scores_what_the_components_set():
    nlp = with_model(CLASSIFIER, with_model(EXPORT, with_model(PARSER / "onnx", name="parser"), "names"))
    gold = nlp(TEXTS[0])
    found, best = len(gold.ents), max(gold.cats, key=gold.cats.get)
    gold.ents, gold.cats = gold.ents[1:], {label: float(label == best) for label in gold.cats}
    scores = nlp.evaluate([Example(nlp.make_doc(gold.text), gold)])
    assert (scores["ents_p"], scores["ents_r"]) == pytest.approx(((found - 1) / found, 1))
    assert [scores[name] for name in ("sents_f", "dep_las", "pos_acc", "cats_micro_f")] == pytest.approx([1] * 4)


def test_a_saved_pipeline_holds_its_models_and_files_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, model in (("work/tagger", TAGGER), ("work/export", EXPORT)):
        shutil.copytree(model, name)
        Path(name, "private.txt").write_text("hf_secret")
    config = Path("work/tagger/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"token": "hf_secret"}))
    save_stock("bert", "work/nli", AutoModelForSequenceClassification, id2label={0: "neutral", 1: "entailment"})
    vocabulary = json.loads((whole := Path("work/nli/tokenizer.json")).read_bytes())["model"]["vocab"]
    whole.rename("work/nli/vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")  # as old models have it
    Path("work/classes.txt").write_text("Rain\nParis\n")
    nlp = with_model("work/export", with_model("work/tagger", parameters={"threshold": 0.1}), "export")
    with_model("work/nli", nlp, "topics", task="zero-shot", parameters={"labels_file": "work/classes.txt"})
    expected = nlp(TEXTS[0]).to_json()
    stock = hf_reprlearn.pipeline("zero-shot", "work/nli")(TEXTS[0], ["Rain", "Paris"])
    assert expected["cats"] == pytest.approx(dict(zip(stock["labels"], stock["scores"], strict=True)))

    nlp.to_disk("first")
    shutil.rmtree("work")
    spacy.load("first").to_disk("first")
    Path("first").rename("moved")
    assert not [path for path in Path("moved").rglob("*") if path.is_file() and b"hf_secret" in path.read_bytes()]
    loaded = spacy.load("moved", config={"components.export.model": str(PARSER / "onnx")})
    assert loaded(TEXTS[0]).has_annotation("DEP")
    loaded = spacy.load("moved")
    monkeypatch.chdir(ROOT)
    assert loaded(TEXTS[0]).to_json() == pickle.loads(pickle.dumps(loaded))(TEXTS[0]).to_json() == expected


def test_a_saved_pipeline_holds_a_folder_of_names(tmp_path):
    (tmp_path / "names").mkdir()
    (tmp_path / "names/DRUG.txt").write_text("aspirin\n")
    with_model(EXPORT, parameters={"names_file": str(tmp_path / "names")}).to_disk(tmp_path / "saved")
    shutil.rmtree(tmp_path / "names")
    found = spacy.load(tmp_path / "saved")("Ada took aspirin.").ents
    assert ("aspirin", "DRUG") in [(each.text, each.label_) for each in found]


@pytest.mark.parametrize("name", ["token", "hf_token", "trust_remote_code", "model_kwargs", "treshold"])
def test_a_config_takes_no_token_and_trusts_no_code(name):
    with pytest.raises(UserError, match=f"has '{name}', which no pipeline takes") as raised:
        with_model(TAGGER, parameters={name: "hf_secret"})
    assert "hf_secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        ("BidafForQuestionAnswering", {}, "for question-answering, whose results have no place"),
        ("export", {"top_k": 2}, "has no 'top_k'"),
        ("export", {"aggregation_strategy": "none"}, "Leave aggregation_strategy='none' out"),
        ("absent", {}, "does not exist"),
    ],
)
def test_a_mistake_is_explained_even_where_errors_are_ignored(model, parameters, message):
    nlp = with_model(STORED / model, parameters=parameters)
    nlp.set_error_handler(spacy.util.ignore_error)
    with pytest.raises(UserError, match=message):
        list(nlp.pipe(["Ada"]))


def test_a_batch_that_is_refused_goes_to_the_error_handler():
    nlp, failed = with_model(EXPORT), []
    nlp.set_error_handler(lambda name, component, docs, error: failed.append((name, len(docs), type(error))))
    too_long = Doc(nlp.vocab, ["a" * 1000] * 1001)
    assert [doc.text for doc in nlp.pipe([too_long, "Ada"], batch_size=1)] == ["Ada"]
    assert failed == [("reprlearn", 1, UserError)]


# As on a server that has spaCy, onnxruntime, tokenizers and filelock, and this package without its dependencies.
WITHOUT_TORCH = """
import json, sys
absent, tagger, parser, texts = json.loads(sys.argv[1])
sys.modules.update(dict.fromkeys(absent))
import spacy
nlp = spacy.blank("xx")
assert "hf_reprlearn" not in sys.modules
nlp.add_pipe("reprlearn", "parser", config={"model": parser})
nlp.add_pipe("reprlearn", config={"model": tagger})
nlp.to_disk("saved")
docs = spacy.load("saved").pipe(texts, n_process=2, batch_size=1)
print(json.dumps([doc.to_json() | {"scores": [span._.reprlearn_score for span in doc.ents]} for doc in docs]))
"""


def test_the_entry_point_runs_exports_in_several_processes_without_torch(tmp_path, monkeypatch):
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["spacy_factories"]
    (record := tmp_path / "hf_reprlearn-0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: hf_reprlearn\nVersion: 0\n")
    (record / "entry_points.txt").write_text(f"[spacy_factories]\nreprlearn = {points['reprlearn']}\n")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    absent = ["torch", "transformers", "datasets", "numba", "scipy", "pyarrow", "yaml", "huggingface_hub"]
    given = json.dumps([absent, str(EXPORT), str(PARSER / "onnx"), TEXTS])
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, given], cwd=tmp_path, capture_output=True, timeout=240)
    assert done.returncode == 0, done.stderr.decode()
    nlp = with_model(EXPORT, with_model(PARSER / "onnx", name="parser"))
    for found, doc in zip(json.loads(done.stdout), map(nlp, TEXTS), strict=True):
        assert found == doc.to_json() | {"scores": pytest.approx([span._.reprlearn_score for span in doc.ents])}
