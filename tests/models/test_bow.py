"""Which weights a bag of words has, beside plain Python sets, a full table and scikit-learn."""

import random
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from hf_reprlearn import BowConfig, BowForSequenceClassification, WordTokenizer
from hf_reprlearn.models.bow.layout import Tally
from hf_reprlearn.ops.ragged import sum_sparse_rows
from tests.support import scramble
from tests.text_support import many_classes

ROWS = many_classes(90, 12)
TEXTS, NAMES = [row["text"] for row in ROWS], sorted({row["label"] for row in ROWS})
CLASSES = torch.tensor([NAMES.index(row["label"]) for row in ROWS])
TOKENIZER = WordTokenizer.train(TEXTS, characters=False, normalize_digits=False)


def encode(rows=slice(None), is_pair=False):
    sides = [TEXTS[rows], TEXTS[::-1][rows]] if is_pair else [TEXTS[rows]]
    return TOKENIZER(*sides, padding=True, return_tensors="pt").data | {"labels": CLASSES[rows]}


def sized(batches, **settings):
    config = BowConfig.for_tokenizer(TOKENIZER, NAMES, **{"num_buckets": 2**31} | settings)
    return BowForSequenceClassification.without_features(config).with_features(batches)


def ngrams(text):
    words = text.split()
    return {*words, *pairwise(words)}


def test_sums_of_sparse_rows_and_their_gradients_are_those_of_the_matrix():
    torch.manual_seed(0)
    matrix = (torch.randn(9, 5) * (torch.rand(9, 5) < 0.3)).index_fill(0, torch.tensor([0, 4, 8]), 0).requires_grad_()
    counts, picked, places = (matrix != 0).sum(1), torch.randint(9, (3, 4, 6)), matrix.nonzero(as_tuple=True)
    sums = sum_sparse_rows((counts.cumsum(0) - counts)[picked], counts[picked], places[1], matrix[places], 5)
    expected = matrix[picked].sum(2)
    torch.testing.assert_close(sums, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), matrix)[0][places] for each in (sums, expected)))
    assert not sum_sparse_rows(picked * 0, picked * 0, places[1], matrix[places], 5).any()


def test_a_tally_counts_as_a_counter_does():
    draws, tally, counter = random.Random(0), Tally(), Counter()
    for size in (0, 50, 3, 3, 80, 1):
        counter.update(values := draws.choices(range(40), k=size))
        tally.add(torch.tensor(values, dtype=torch.int64))
    assert list(zip(*(each.tolist() for each in tally.totals()), strict=True)) == sorted(counter.items())


@pytest.mark.parametrize("several", [False, True], ids=["one-label", "several-labels"])
def test_frequent_features_have_every_label_and_the_others_those_that_they_are_seen_with(several):
    labels = [{own, (own + 5) % 12} if several else {own} for own in CLASSES.tolist()]
    batches = [encode(slice(start, start + 20)) for start in range(0, 90, 20)]
    if several:
        hot = torch.tensor([[float(label in own) for label in range(12)] for own in labels])
        batches = [batch | {"labels": own} for batch, own in zip(batches, hot.split(20), strict=True)]
    counts, seen = Counter(), defaultdict(set)
    for text, own in zip(TEXTS, labels, strict=True):
        for feature in ngrams(text):
            counts[feature] += 1
            seen[feature] |= own
    rare = [feature for feature in counts if counts[feature] < 3]
    model = sized(batches, max_full_weights=12 * (len(counts) - len(rare)))
    assert model.config.num_full_rows == len(counts) - len(rare)
    assert model.config.num_sparse_weights == sum(len(seen[feature]) for feature in rare) > 0
    word = next(feature for feature in rare if isinstance(feature, str))
    scores = scramble(model).encoder(**TOKENIZER([word], return_tensors="pt")).last_hidden_state
    assert set(scores[0, 0].nonzero()[:, 0].tolist()) == seen[word]


def fit(model, batch):
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=40, history_size=5, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        (value := model(**batch).loss).backward()
        return value

    optimizer.step(loss)
    return model


def test_with_few_full_rows_it_is_as_accurate_as_scikit_learn():
    texts, unseen = ([row["text"] for row in many_classes(600, 40, seed)] for seed in (0, 1))
    classes, tokenizer = torch.arange(600) % 40, WordTokenizer.train(texts, characters=False, normalize_digits=False)
    config = BowConfig.for_tokenizer(tokenizer, list(map(str, range(40))), l2_penalty=1 / 600, max_full_weights=4000)
    batch = tokenizer(texts, return_tensors="pt").data | {"labels": classes}
    model = fit(BowForSequenceClassification.without_features(config).with_features([batch]), batch)
    accuracy = (model(**tokenizer(unseen, return_tensors="pt")).logits.argmax(1) == classes).float().mean()
    vectorizer = CountVectorizer(ngram_range=(1, 2), binary=True)
    peer = LogisticRegression().fit(vectorizer.fit_transform(texts), classes)
    assert model.num_parameters() < peer.coef_.size / 10
    assert accuracy > peer.score(vectorizer.transform(unseen), classes) - 0.01 > 0.9


def test_with_room_for_full_rows_it_is_scikit_learns_logistic_regression():
    batch = encode()
    model = fit(sized([batch], l2_penalty=0.01), batch)
    features = CountVectorizer(ngram_range=(1, 2), binary=True).fit_transform(TEXTS)
    peer = LogisticRegression(C=1 / (0.01 * 90), tol=1e-8).fit(features, CLASSES)
    assert model.num_parameters() == peer.coef_.size + peer.intercept_.size
    np.testing.assert_allclose(model(**batch).logits.softmax(1).detach(), peer.predict_proba(features), atol=2e-3)


@pytest.mark.parametrize("is_pair", [False, True], ids=["single", "pair"])
def test_scores_and_loss_are_those_of_a_table_with_zeros_for_the_missing_weights(is_pair):
    settings = {"num_buckets": 5000, "is_pair": is_pair, "l2_penalty": 0.01}
    model = scramble(sized([encode(slice(50), is_pair)], max_full_weights=120, **settings))
    table, state = (
        BowForSequenceClassification(BowConfig.for_tokenizer(TOKENIZER, NAMES, **settings)),
        model.state_dict(),
    )
    weights = table.state_dict()["encoder.weights.weight"]
    weights[state["encoder.rows.keys"]] = state["encoder.weights.weight"]
    pairs = state["encoder.sparse.index.keys"], state["encoder.sparse.labels"].long()
    weights[pairs] = state["encoder.sparse.weights.weight"][:, 0]
    table.classifier.load_state_dict(model.classifier.state_dict())
    batch = encode(is_pair=is_pair) | {"output_hidden_states": True}  # with features that the model has not seen
    torch.testing.assert_close(dict(model(**batch)), dict(table(**batch)))
    for source in (model, table):
        grown = source.with_features([encode(slice(50, 90), is_pair)])
        torch.testing.assert_close(dict(grown(**batch)), dict(table(**batch)))
        assert model.num_parameters() < grown.num_parameters() < table.num_parameters() / 5


def test_thousands_of_new_labels_do_not_widen_every_row():
    model, batch = scramble(sized([encode()])), encode()
    model.config.max_full_weights = 20_000
    grown = model.with_labels([*NAMES, *map(str, range(2000))])
    assert grown.num_parameters() <= model.num_parameters() + 20_000 + 2000
    torch.testing.assert_close(grown(**batch).logits[:, :12], model(**batch).logits)


def test_data_without_a_known_word_leaves_the_biases():
    batch = TOKENIZER(["unheard", ""], padding=True, return_tensors="pt").data | {"labels": torch.tensor([0, -100])}
    model = scramble(sized([batch]))
    torch.testing.assert_close(model(**batch).logits, model.classifier.bias.expand(2, -1))
