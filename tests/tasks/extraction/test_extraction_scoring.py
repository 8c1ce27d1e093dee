import pytest
from datasets import Dataset

from hf_reprlearn.formats.annotations.placing import AnnotatedText, Relation
from hf_reprlearn.metrics.records import main_score
from hf_reprlearn.tasks.extraction.rows import FEATURES, as_row
from hf_reprlearn.tasks.extraction.scoring import ExtractionScorer, score_results
from hf_reprlearn.text.schemes import Span

TEXT = "Ada left Bank of Rome for Bob"
SPANS = [Span(0, 3, "PER"), Span(9, 21, "ORG"), Span(17, 21, "LOC")]
GOLD = AnnotatedText(TEXT, SPANS, 0, [(26, 29)], relations=[Relation(0, 1, "left"), Relation(1, 2, "in")])


def entity(start, end, name, *relations):
    links = [{"relation": relation, "tail": tail, "score": 0.75} for relation, tail in relations]
    return {"entity_group": name, "score": 0.5, "word": TEXT[start:end], "start": start, "end": end, "relations": links}


RIGHT = [entity(0, 3, "PER", ("left", 1)), entity(9, 21, "ORG", ("in", 2)), entity(17, 21, "LOC")]
WRONG = [entity(0, 3, "PER", ("left", 1), ("met", 2)), entity(9, 21, "LOC"), entity(26, 29, "PER", ("met", 0))]


def scorer_of(metric=None, entities=True):
    dataset = Dataset.from_list([as_row(GOLD, at) for at in range(3)], FEATURES)
    return ExtractionScorer(dataset, metric, lambda *_: [RIGHT, WRONG, []], entities=entities, relations=True)


def test_an_entity_in_an_unknown_part_and_its_relations_are_neither_right_nor_wrong():
    scores = score_results([GOLD], [WRONG], entities=True, relations=True)
    assert (scores["precision"], scores["recall"], scores["inner_recall"]) == (1 / 2, 1 / 3, 0)
    assert (scores["relation_precision"], scores["relation_recall"], scores["strict_relation_f1"]) == (1, 1 / 2, 0)
    assert score_results([GOLD._replace(unknown=())], [WRONG], entities=False, relations=True)["relation_f1"] == 2 / 5


@pytest.mark.parametrize(
    ("entities", "relations", "main"),
    [(True, True, "strict_relation_f1"), (True, False, "f1"), (False, True, "relation_macro_f1")],
)
def test_the_flags_choose_the_scores(entities, relations, main):
    scores = score_results([GOLD], [RIGHT], entities=entities, relations=relations)
    assert ("f1" in scores, "relation_f1" in scores, main_score(scores), scores[main]) == (entities, relations, main, 1)


@pytest.mark.parametrize("metric", ["f1", "relation_f1", "strict_relation_f1", "relation_macro_f1"])
def test_the_counts_of_the_texts_add_up_to_the_score(metric):
    scorer = scorer_of(metric)
    given = scorer.predict(None, None).given
    expected = score_results(scorer.gold, given, entities=True, relations=True)[metric]
    assert 0 < expected < 1 and scorer.score(scorer.counts(given).sum(0)) == pytest.approx(expected)


def test_errors_list_what_was_missed_and_what_is_wrong():
    scorer = scorer_of()
    wrong, empty = scorer.errors(scorer.predict(None, None))
    assert (wrong["example"], empty["example"], len(empty["expected"]), empty["given"]) == (2, 3, 5, [])
    assert wrong["expected"][:2] == ["Bank of Rome (ORG, 9-21)", "Rome (LOC, 17-21)"]
    assert wrong["given"] == ["Bank of Rome (LOC, 9-21)", "Ada (PER, 0-3) -left-> Bank of Rome (LOC, 9-21)"]
    scorer = scorer_of(entities=False)
    assert all("->" in item for error in scorer.errors(scorer.predict(None, None)) for item in error["expected"])
