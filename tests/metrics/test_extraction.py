import gzip
import random
import re

import pytest
from seqeval.metrics import f1_score
from sklearn.metrics import precision_recall_fscore_support

from hf_reprlearn.metrics.extraction import Link, entity_scores, inner_spans, judged_spans, relation_scores
from hf_reprlearn.text.schemes import Span, spans_from_tags

FIRST, SECOND = Span(0, 1, "E"), Span(2, 3, "E")


def links_of(label):
    """SemEval's label of a pair, such as "Cause-Effect(e2,e1)", as relations."""
    name, _, order = label.partition("(")
    return {Link(*((FIRST, SECOND) if order == "e1,e2)" else (SECOND, FIRST)), name)} if order else set()


def random_spans(generator, most=6):
    starts = [generator.randrange(8) for _ in range(generator.randrange(most))]
    return {Span(start, start + generator.randint(1, 4), generator.choice("AB")) for start in starts}


def test_the_semeval_scorers_own_example_gets_its_scores(data_dir):
    folder = data_dir / "semeval2010_task8" / "scorer_example"
    key, answers = (
        dict(line.split() for line in (folder / name).read_text().splitlines() if line.strip())
        for name in ("answer_key2.txt", "proposed_answer2.txt")
    )
    assert len(key.keys() - answers.keys()) == 53  # skipped items
    scores = relation_scores((links_of(label), links_of(answers.get(item, "Other"))) for item, label in key.items())
    assert f"{100 * scores['relation_macro_f1']:.2f}" == "6.35"
    assert [f"{100 * scores[f'relation_{name}']:.2f}" for name in ("precision", "recall")] == ["6.68", "6.65"]
    official = (folder / "result_scores2.txt").read_text().partition("OFFICIAL")[2]
    assert re.findall(r"(\w+-\w+) : .*= +(\S+)% .*= +(\S+)% .*= +(\S+)%", official) == [
        (name, *(f"{100 * own[score]:.2f}" for score in ("precision", "recall", "f1")))
        for name, own in scores["relation_per_type"].items()
    ]


def test_the_inner_entities_of_real_corpora(data_dir):
    def count(text):
        sentences = ([line.split()[1:] for line in block.split("\n") if line.strip()] for block in text.split("\n\n"))
        layers = (map(spans_from_tags, zip(*rows, strict=True)) for rows in sentences)
        return sum(len(inner_spans({span for layer in each for span in layer})) for each in layers)

    assert sum(count(path.read_text("utf-8")) for path in (data_dir / "litbank_entities").glob("*.tsv")) == 2143
    assert count(gzip.decompress((data_dir / "germeval2014" / "germ.train.iob2.gz").read_bytes()).decode()) == 2468


def test_flat_entities_score_as_in_seqeval():
    generator, names = random.Random(0), ["O", "B-A", "I-A", "B-B", "I-B"]
    gold, found = ([generator.choices(names, k=8) for _ in range(50)] for _ in range(2))
    pairs = [(set(spans_from_tags(a)), set(spans_from_tags(b))) for a, b in zip(gold, found, strict=True)]
    assert entity_scores(pairs)["f1"] == pytest.approx(f1_score(gold, found))
    assert "inner_recall" not in entity_scores(pairs)


def test_relations_of_pairs_score_as_classes_do_in_scikit_learn():
    generator, names = random.Random(0), ["A(e1,e2)", "B(e1,e2)", "C(e1,e2)"]
    gold, found = generator.choices([*names, "Other"], k=200), generator.choices([*names, "D(e1,e2)", "Other"], k=200)
    scores = relation_scores(zip(map(links_of, gold), map(links_of, found), strict=True))
    micro = precision_recall_fscore_support(gold, found, labels=[*names, "D(e1,e2)"], average="micro")[:3]
    assert [scores[f"relation_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(micro)
    macro = precision_recall_fscore_support(gold, found, labels=names, average="macro")[2]
    assert scores["relation_macro_f1"] == pytest.approx(macro)


@pytest.mark.parametrize(
    ("found", "loose", "strict"),
    [
        (Link(FIRST, SECOND, "r"), 1, 1),
        (Link(FIRST, Span(2, 3, "other"), "r"), 1, 0),
        (Link(FIRST, Span(2, 4, "E"), "r"), 0, 0),
        (Link(SECOND, FIRST, "r"), 0, 0),
        (Link(FIRST, SECOND, "other"), 0, 0),
    ],
)
def test_only_the_strict_convention_asks_for_the_entities_types(found, loose, strict):
    scores = relation_scores([({Link(FIRST, SECOND, "r")}, {found})])
    assert (scores["relation_f1"], scores["strict_relation_f1"]) == (loose, strict)


def test_inner_and_judged_spans_agree_with_enumeration():
    def characters(*spans):
        return {at for span in spans for at in range(*span[:2])}

    generator = random.Random(0)
    for _ in range(500):
        gold, found, unknown = random_spans(generator), random_spans(generator), random_spans(generator, 3)
        inner = {a for a in gold if any(a != b and characters(a) <= characters(b) for b in gold)}
        recall = entity_scores([(gold, found)]).get("inner_recall")
        assert set(inner_spans(gold)) == inner and recall == (len(inner & found) / len(inner) if inner else None)
        assert judged_spans(found, gold, [span[:2] for span in unknown]) == [
            span
            for span in found
            if characters(span) & characters(*gold) or not characters(span) & characters(*unknown)
        ]
