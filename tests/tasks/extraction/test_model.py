"""The head's scores in torch and in NumPy, its loss by enumeration, and what decoding makes of the scores."""

import itertools
import statistics

import pytest
import torch
from torch.nn import functional

import hf_reprlearn
from hf_reprlearn import ExtractionCollator, RecurrentConfig, RecurrentForExtraction, WordTokenizer
from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.extraction import relations, spans
from hf_reprlearn.tasks.extraction.settings import above_thresholds
from tests.extraction_support import facts

WORDS = list("abcdefghijkl")
TYPES, RELATIONS = ["X", "Y"], ["near", "of"]
ALLOWED = [["near", "X", "X"], ["near", "X", "Y"], ["of", "Y", "X"], ["of", "X", "X"]]
SETTINGS = {"span_size": 6, "relation_size": 5, "max_span_width": 4, "max_relation_distance": 5}
SETTINGS |= {"relations": RELATIONS, "relation_types": ALLOWED}
PLACES = [(3, 9, "X"), (0, 1, "X"), (3, 5, "Y"), (8, 10, "X"), (11, 12, "Y"), (0, 1, "Y")]
ROW = {
    "tokens": WORDS,
    "entities": [{"start": start, "end": end, "type": name} for start, end, name in PLACES],
    "relations": [{"head": 2, "tail": 1, "type": "of"}, {"head": 0, "tail": 3, "type": "near"}],
}
TEXT = " ".join(WORDS)


def random_model(window=64, **settings):
    torch.manual_seed(0)
    tokenizer = WordTokenizer.train(dict.fromkeys(WORDS, 2), characters=False)
    tokenizer.model_max_length = window
    config = RecurrentConfig.for_tokenizer(tokenizer, TYPES, embedding_size=6, hidden_size=8, char_num_filters=0)
    config.extraction_settings = SETTINGS | settings
    model = RecurrentForExtraction(config).eval()
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.7)
    return model, tokenizer


def pipeline_of(model, tokenizer, **parameters):
    return hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, **parameters)


@torch.no_grad()
def outputs(model, tokenizer, row=ROW):
    """The logits of the words' spans and of the entities' pairs, and the loss."""
    batch = ExtractionCollator(tokenizer, TYPES, RELATIONS)([row])
    output = model(**batch)
    return output.logits[batch["labels"] != -100], output.relation_logits[0], output.loss


def is_allowed(head, relation, tail):
    gap = max(head[0] - tail[1], tail[0] - head[1])
    return head != tail and [relation, head[2], tail[2]] in ALLOWED and gap <= SETTINGS["max_relation_distance"]


@pytest.fixture(params=[False, True], ids=["whole", "in-parts"])
def parts(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(spans, "_WORDS_AT_ONCE", 5)
        monkeypatch.setattr(relations, "_PAIRS_AT_ONCE", 2)


def test_the_pipeline_gives_every_span_the_score_of_the_torch_model(parts):
    model, tokenizer = random_model()
    logits = outputs(model, tokenizer)[0]
    expected = {
        (2 * first, 2 * (first + more) + 1, name): logits[first, kind, more].sigmoid().item()
        for first, (kind, name), more in itertools.product(range(12), enumerate(TYPES), range(4))
        if first + more < 12
    }
    _, found = pipeline_of(model, tokenizer, threshold=0, overlap="any", relation_threshold=1)(["c a b", TEXT])
    assert {(e["start"], e["end"], e["entity_group"]): e["score"] for e in found} == pytest.approx(expected, rel=1e-3)
    assert found == sorted(found, key=lambda each: (each["start"], -each["end"]))


def test_the_pipeline_gives_every_allowed_pair_the_score_of_the_torch_model(parts):
    model, tokenizer = random_model()
    logits = outputs(model, tokenizer)[1]
    expected = {
        (head, name, tail): logits[head, tail, kind].sigmoid().item()
        for head, tail, (kind, name) in itertools.product(range(6), range(6), enumerate(RELATIONS))
        if is_allowed(PLACES[head], name, PLACES[tail])
    }
    given = {"text": TEXT, "entities": [[2 * start, 2 * end - 1, name] for start, end, name in PLACES]}
    *_, found = pipeline_of(model, tokenizer, relation_threshold=0)([given, "a b", given])
    scores = {
        (at, link["relation"], link["tail"]): link["score"] for at, e in enumerate(found) for link in e["relations"]
    }
    assert len(expected) == (logits > -1e4).sum() > 10 and scores == pytest.approx(expected, rel=1e-3)

    model.update_settings(one_relation_per_pair=True)
    found = pipeline_of(model, tokenizer, relation_threshold=0)(given)
    best = {frozenset(key[::2]): key for key in sorted(expected, key=expected.get)}
    assert {(at, link["relation"], link["tail"]) for at, e in enumerate(found) for link in e["relations"]} == {
        *best.values()
    }


@pytest.mark.parametrize("unknown", [[], [1, 4]])
def test_the_loss_is_that_of_every_span_and_pair_whose_answer_is_known(unknown):
    model, tokenizer = random_model()
    of_spans, of_pairs, loss = outputs(model, tokenizer, ROW | {"unknown": unknown})
    gold = {(each["head"], each["type"], each["tail"]) for each in ROW["relations"]}
    cases = [
        (of_spans[start, kind, end - start - 1], (start, end, name) in PLACES)
        for start, end, (kind, name) in itertools.product(range(12), range(13), enumerate(TYPES))
        if 0 < end - start <= 4
        if (start, end) in [place[:2] for place in PLACES] or not any(start <= word < end for word in unknown)
    ] + [
        (of_pairs[head, tail, kind], (head, name, tail) in gold)
        for head, tail, (kind, name) in itertools.product(range(6), range(6), enumerate(RELATIONS))
        if is_allowed(PLACES[head], name, PLACES[tail])
    ]
    total = -sum(functional.logsigmoid(logit if is_true else -logit) for logit, is_true in cases)
    assert loss.item() == pytest.approx(total.item() / 12, rel=1e-5)


@pytest.mark.parametrize("overlap", ["flat", "nested", "any"])
def test_a_higher_threshold_only_filters_and_entities_overlap_as_asked(overlap):
    pipeline = pipeline_of(*random_model(relation_types=[]), overlap=overlap)
    low = pipeline(TEXT, threshold=1e-4, relation_threshold=1e-3)
    middle = sorted(each["score"] for each in low)[len(low) // 3] * 1.001
    least = statistics.median(link["score"] for each in low for link in each["relations"]) * 1.001
    high = pipeline(TEXT, threshold=middle, relation_threshold=least)
    assert facts(high) == facts(above_thresholds(low, middle, least)) != facts(low) and all(facts(high))
    pairs = [(one, other) for one, other in itertools.combinations(low, 2) if other["start"] < one["end"]]
    crossing = [one for one, other in pairs if one["end"] < other["end"]]
    assert (bool(pairs), bool(crossing)) == (overlap != "flat", overlap == "any")


def test_nothing_crosses_a_sentence_but_it_may_cross_a_window():
    pipeline = pipeline_of(
        *random_model(window=8), threshold=0, relation_threshold=0, overlap="any", split_into="lines"
    )
    entities, links = facts(pipeline(f"{TEXT}\na b"))
    assert len(entities) == len(TYPES) * (12 + 11 + 10 + 9 + 2 + 1)
    assert links and all((head[0] < len(TEXT)) == (tail[0] < len(TEXT)) for head, _, tail in links)


def test_new_types_and_relations_change_no_old_score():
    model, tokenizer = random_model()
    before = outputs(model, tokenizer)
    model.with_labels([*TYPES, "Z"]).add_relations(["new"])
    of_spans, of_pairs, _ = outputs(model, tokenizer)
    torch.testing.assert_close((of_spans[:, :2], of_pairs[..., :2]), before[:2])
    assert (of_spans[:, 2] < 0).all() and not model.extractor.training


@pytest.mark.parametrize(
    ("item", "parameters", "message"),
    [
        ({"text": "a b", "entities": [[0, 9, "X"]]}, {}, "is no span of the text"),
        ({"text": "a b", "entities": [[0, 1]]}, {}, "has no type. Choose from X"),
        ({"text": "a b", "entities": [{"start": 0, "end": 1, "label": "x"}]}, {}, "'x', which the model lacks"),
        (
            {"text": "a b", "entities": [{"start": 0, "end": 1, "label": "X", "text": "b"}]},
            {},
            "is 'a', but records 'b'",
        ),
        ({"text": "a b", "entities": [[1, 2, "X"]]}, {}, "holds no word"),
        ({"text": "a b", "entities": "a"}, {}, "are not a list"),
        ({"entities": []}, {}, "Give it text"),
        ("a b", {"given_entities": True}, "comes without entities"),
        ("a b", {"overlap": "some"}, "Choose from flat, nested, any"),
        ("a b", {"relation_threshold": 50}, "is not a probability"),
        ("a b", {"ignore_labels": ["Q"]}, "has no label 'Q'"),
        ("a b", {"aggregation_strategy": "none"}, "tags no words"),
    ],
)
def test_bad_input_is_refused(item, parameters, message):
    with pytest.raises(UserError, match=message):
        pipeline_of(*random_model())(item, **parameters)
