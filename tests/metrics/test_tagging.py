import random
import re

import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2, IOBES

from hf_reprlearn import load_corpus
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.text.schemes import convert_tags


def score(predicted, reference, **options):
    return score_tags([predicted.split()], [reference.split()], **options)


def tags_of(path, column=-1):
    return list(iter_column(load_corpus(path, label_column_name=column, tag_scheme="keep"), "tags"))


def percentages(scores):
    return tuple(f"{100 * scores[key]:.2f}" for key in ("precision", "recall", "f1"))


def test_scores_equal_the_output_of_conlleval(data_dir):
    output = data_dir / "metric_refs" / "conlleval_output.txt"
    report = (data_dir / "metric_refs" / "conlleval_result.txt").read_text()
    scores = score_tags(tags_of(output), tags_of(output, -2))
    rows = re.findall(r"(\S+)[:;] precision: +(\S+)%; recall: +(\S+)%; FB1: +(\S+)", report)
    assert rows[0] == (f"{100 * scores['accuracy']:.2f}%", *percentages(scores))
    assert rows[1:] == [(name, *percentages(of_type)) for name, of_type in scores["per_type"].items()]
    assert sum(of_type["number"] for of_type in scores["per_type"].values()) == 459


def test_a_wnut17_submission_gets_its_official_score(data_dir):
    predictions = tags_of(data_dir / "metric_refs" / "wnut17_uh_ritual.txt")
    references = tags_of(data_dir / "wnut17" / "emerging.test.annotated")
    assert percentages(score_tags(predictions, references))[2] == "41.86"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("prefixes", "scheme"), [("BI", IOB2), ("BIES", IOBES)])
def test_scores_equal_those_of_seqeval_on_ill_formed_tags(prefixes, scheme, strict, seed):
    rng = random.Random(seed)
    labels = ["O", "O"] + [f"{prefix}-{name}" for prefix in prefixes for name in ("LOC", "creative-work")]
    references = [rng.choices(labels, k=rng.randint(1, 12)) for _ in range(200)]
    predictions = [[rng.choice(labels) if rng.random() < 0.3 else tag for tag in tags] for tags in references]
    options = {"mode": "strict", "scheme": scheme} if strict else {}
    report = classification_report(references, predictions, output_dict=True, **options)
    scores = score_tags(predictions, references, strict=strict)
    assert list(scores["per_type"]) == ["LOC", "creative-work"]
    for name, ours in [("micro avg", scores), *scores["per_type"].items()]:
        theirs = [report[name][key] for key in ("precision", "recall", "f1-score")]
        assert [ours["precision"], ours["recall"], ours["f1"]] == pytest.approx(theirs)
    assert all(ours["number"] == report[name]["support"] for name, ours in scores["per_type"].items())


def test_the_modes_disagree_on_ill_formed_output_and_say_which_was_used():
    lenient, strict = (score("O I-A I-A", "O B-A I-A", strict=strict) for strict in (False, True))
    assert (lenient["f1"], lenient["mode"], lenient["ill_formed"]) == (1, "conlleval", 1)
    assert (strict["f1"], strict["mode"], strict["ill_formed"]) == (0, "strict", 1)


@pytest.mark.parametrize("strict", [False, True])
def test_the_two_sides_may_use_different_schemes(strict):
    bio = ["B-A", "I-A", "B-A", "O", "B-B"]
    scores = score_tags([convert_tags(bio, "bioes")], [bio], strict=strict)
    assert (scores["f1"], scores["ill_formed"]) == (1, 0)


def test_a_span_ends_with_its_sentence():
    assert score_tags([["B-A"], ["I-A"]], [["B-A"], ["B-A"]])["per_type"]["A"]["number"] == 2


def test_word_classes_get_only_accuracy():
    assert score("DT NN VB NN", "DT NN NN ?") == {"accuracy": 2 / 3, "unlabelled_words": 1}
    assert score("B-A O", "B-A B-A", spans=False) == {"accuracy": 0.5}


@pytest.mark.parametrize(("predicted", "reference"), [("O O", "O O"), ("B-A O", "O O"), ("O O", "B-A O"), ("", "")])
def test_an_empty_denominator_gives_zero(predicted, reference):
    assert percentages(score(predicted, reference)) == ("0.00", "0.00", "0.00")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("predicted", "reference", "f1"),
    [
        ("B-A I-A O", "B-A ? O", 1),
        ("B-A O O", "B-A ? O", 1),
        ("B-A B-B O", "B-A ? O", 1),
        ("B-A I-A O", "? I-A O", 1),
        ("B-A I-A I-A", "B-A ? O", 2 / 3),
        ("O B-A O", "B-A ? O", 0),
    ],
)
def test_unlabelled_words_are_neither_right_nor_wrong(predicted, reference, f1, strict):
    scores = score(predicted, reference, strict=strict)
    assert (scores["f1"], scores["unlabelled_words"]) == (f1, 1)


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ([["O"]], [], "1 predictions for 0 references"),
        ([["O"]], [["O", "O"]], "Sentence 0 has 1 predicted tags for 2 words"),
        (["O"], ["O"], "list of tag names"),
        ([[0]], [[0]], "list of tag names"),
    ],
)
def test_misshapen_input_is_refused(predictions, references, message):
    with pytest.raises(UserError, match=message):
        score_tags(predictions, references)
