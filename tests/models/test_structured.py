import random
from itertools import combinations, product

import pycrfsuite
import pytest
import torch
from torch.testing import assert_close

from hf_reprlearn import (
    ClassificationCollator,
    CoreferenceCollator,
    FeatureCrfForTokenClassification,
    MultiTaskCollator,
    RecurrentConfig,
    RecurrentForCoreference,
    RecurrentForMultiTask,
    TaggingCollator,
    UserError,
    WordTokenizer,
)
from hf_reprlearn.nn import CRF
from hf_reprlearn.nn.unique_tags import decode_unique
from hf_reprlearn.ops.mentions import prune
from hf_reprlearn.tasks.coreference import predictor as coreference
from hf_reprlearn.text.templates import Templates
from tests.conformance.batches import CLASSES, ROLES, TASK_HEADS
from tests.structure_support import stories
from tests.support import LABELS, ROWS, SENTENCES, scramble

SHAPE = {"embedding_size": 8, "char_num_filters": 4, "hidden_size": 8}


def feature_crf(rows=ROWS, labels=LABELS, **settings):
    tokenizer = WordTokenizer.train([row["tokens"] for row in rows], characters=False)
    return FeatureCrfForTokenClassification.for_corpus(tokenizer, rows, labels, **settings), tokenizer


def test_templates_read_words_shapes_affixes_neighbours_columns_and_patterns():
    written = ["shape", "suffix3[1]", "lower[-1]|column1[0]", "digits[0]"]
    features = Templates(written, {"digits": "[0-9]+"}, 1).features(["Covid-19/N", "is/V"])
    assert [list(map(str, row)) for row in features] == [
        ["shape[0]=Xxxxx-00", "lower[-1]|column1[0]=<start>|N", "digits[0]=19"],
        ["shape[0]=xx", "suffix3[1]=<end>", "lower[-1]|column1[0]=covid-19|V"],
    ]


@pytest.mark.parametrize(
    ("template", "message"),
    [("sufix3", "Did you mean 'suffix3'"), ("word[99]", "offsets up to"), ("column1", "has 0"), ("bias", "reads a")],
)
def test_a_bad_template_is_explained(template, message):
    with pytest.raises(UserError, match=message):
        Templates([template])


def test_emissions_are_the_sums_of_the_listed_features():
    model, tokenizer = feature_crf(feature_patterns={"dot": r"\."})
    weights = {(name, tag): weight for name, tag, weight in scramble(model).heaviest_features(10**6)}
    texts = [*SENTENCES, ["Unseen", "met", "Ada", "."]]
    emissions = model(**tokenizer(texts, is_split_into_words=True, padding=True, return_tensors="pt")).emissions
    for words, actual in zip(texts, emissions, strict=True):
        features = model.config.templates.features(words)
        expected = [[sum(weights.get((str(each), tag), 0.0) for each in row) for tag in LABELS] for row in features]
        assert_close(actual[: len(words)], torch.tensor(expected))


def test_the_optimum_is_that_of_crfsuite(tmp_path):
    """CRFsuite has no weights for the ends of a sentence, and its prior covers the transitions."""
    draws, labels = random.Random(0), ["X", "Y", "Z"]
    rows = [
        {"tokens": draws.choices(["a", "bb", "Ab", "c"], k=5), "tags": draws.choices(labels, k=5)} for _ in "." * 20
    ]
    model, tokenizer = feature_crf(rows, labels, feature_templates=["word[0]", "shape[-1]"])
    peer = pycrfsuite.Trainer(params={"c2": 0.5, "epsilon": 1e-7, "delta": 1e-9}, verbose=False)
    for row in rows:
        peer.append([list(map(str, each)) for each in model.config.templates.features(row["tokens"])], row["tags"])
    peer.train(str(tmp_path / "peer"))
    (tagger := pycrfsuite.Tagger()).open(str(tmp_path / "peer"))

    batch, transitions = TaggingCollator(tokenizer, labels)(rows), model.tagger.crf.transitions
    optimizer = torch.optim.LBFGS([model.encoder.features.weight, transitions], line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        (total := 100 * model(**batch).loss + transitions.square().sum() / 2).backward()
        return total

    with torch.no_grad():
        for parameter in model.train().parameters():
            parameter.zero_()
    for _ in range(5):
        optimizer.step(loss)
    features = {(name, tag): weight for name, tag, weight in model.heaviest_features(1000)}
    assert features == pytest.approx(tagger.info().state_features, abs=0.01)
    assert {row[:2]: row[2] for row in model.heaviest_transitions()} == pytest.approx(
        tagger.info().transitions, abs=0.01
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_best_sequence_with_unique_roles_is_that_of_enumeration(seed):
    torch.manual_seed(seed)
    crf, emissions = scramble(CRF(5, ROLES)), torch.randn(1, 5, 5) + torch.tensor([0, 2, 0, 2, 0])
    paths = [
        path
        for path in product(range(5), repeat=5)
        if max(path.count(1), path.count(3)) < 2
        and all(tag not in (2, 4) or before in (tag - 1, tag) for before, tag in zip((0, *path), path, strict=False))
    ]
    best = paths[crf.log_likelihood(emissions.expand(len(paths), -1, -1), torch.tensor(paths)).argmax()]
    assert tuple(crf.decode(emissions)[0].tolist()) != best
    assert tuple(decode_unique(crf, emissions, torch.ones(1, 5, dtype=torch.bool), [1, 3])[0].tolist()) == best


def test_a_long_sentence_full_of_repeats_takes_a_bounded_number_of_passes(monkeypatch):
    torch.manual_seed(0)
    crf, emissions, passes = CRF(5, ROLES), torch.randn(1, 300, 5) + torch.tensor([0, 4, 0, 4, 0]), []
    monkeypatch.setattr(crf, "decode", lambda *inputs: passes.append(1) or CRF.decode(crf, *inputs))
    tags = decode_unique(crf, emissions, torch.ones(1, 300, dtype=torch.bool), [1, 3])
    assert (tags == 1).sum() == (tags == 3).sum() == 1
    assert crf.log_likelihood(emissions, tags).isfinite()
    assert len(passes) <= 104


@pytest.mark.parametrize("seed", range(5))
def test_pruning_keeps_the_best_spans_that_cross_no_better_one(seed):
    torch.manual_seed(seed)
    scores, is_span, expected = torch.randn(12, 4), torch.arange(12)[:, None] + torch.arange(4) < 12, []
    for first, more in sorted(is_span.nonzero().tolist(), key=lambda span: -scores[tuple(span)]):
        spans = sorted([*expected, (first, first + more)])
        if len(spans) <= 9 and not any(a < c <= b < d for (a, b), (c, d) in combinations(spans, 2)):
            expected = spans
    assert prune(scores[None], is_span[None], [9]).tolist() == [[0, *span] for span in expected]


def test_a_document_read_in_parts_has_the_clusters_of_the_whole(monkeypatch):
    torch.manual_seed(0)
    sentences = [words for story in stories(8)["sentences"] for words in story]
    tokenizer = WordTokenizer.train(sentences)
    tokenizer.model_max_length = 10
    settings = {"span_size": 8, "scorer_size": 8, "max_antecedents": 7, "singletons": True}
    config = RecurrentConfig.for_tokenizer(tokenizer, coreference_settings=settings, **SHAPE)
    model = scramble(RecurrentForCoreference(config))
    best = model(**CoreferenceCollator(tokenizer, 10)(stories(8))).antecedent_scores[:, 1:].amax(1)
    model.linker.scorer[-1].bias.data -= best.median()  # so that some mentions are linked, and some are not
    whole = coreference.find_clusters(model, tokenizer, sentences)
    monkeypatch.setattr(coreference, "_TOKENS_AT_ONCE", 1)
    assert coreference.find_clusters(model, tokenizer, sentences) == whole
    assert len(whole) > 1
    with pytest.raises(UserError, match="max_span_width=10"):
        model(**CoreferenceCollator(tokenizer, 12)(stories(1)))
    assert max(cluster[-1][0] - cluster[0][0] for cluster in whole) > 10


@pytest.mark.parametrize(("keeps", "score", "count"), [(False, 9, 2), (True, 9, 5), (True, -9, 2)])
def test_likely_spans_are_kept_beyond_the_share(keeps, score, count):
    tokenizer = WordTokenizer.train(SENTENCES)
    settings = {"span_size": 8, "scorer_size": 8, "keep_likely_spans": keeps}
    model = RecurrentForCoreference(RecurrentConfig.for_tokenizer(tokenizer, coreference_settings=settings, **SHAPE))
    model.finder[-1][-1].bias.data.fill_(score)
    assert len(model(**CoreferenceCollator(tokenizer, 10).encode([SENTENCES[:1]])).mentions) == count


def test_the_joint_loss_is_the_weighted_sum_of_the_single_models():
    torch.manual_seed(0)
    tokenizer = WordTokenizer.train(SENTENCES)
    model = scramble(RecurrentForMultiTask(RecurrentConfig.for_tokenizer(tokenizer, task_heads=TASK_HEADS, **SHAPE)))
    texts = [{"text": " ".join(words), "label": CLASSES[len(words) % 3]} for words in SENTENCES[1:]]
    rows = [row | {"task": "size"} for row in texts] + [row | {"task": "names"} for row in ROWS]
    names = model.single_task("names")(**TaggingCollator(tokenizer, LABELS)(ROWS)).loss
    size = model.single_task("size")(**ClassificationCollator(tokenizer, CLASSES)(texts)).loss
    assert_close(model(**MultiTaskCollator(tokenizer, TASK_HEADS)(rows)).loss, names + 0.5 * size)
