"""The heads for whole texts, beside plain references, scikit-learn and the stock tools."""

import numpy as np
import pytest
import torch
import transformers
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

import hf_reprlearn
from hf_reprlearn import (
    BowConfig,
    BowForSequenceClassification,
    RecurrentConfig,
    RecurrentForSequenceClassification,
    WordTokenizer,
)
from hf_reprlearn.nn.classification import Siamese
from hf_reprlearn.nn.esim import EsimComposition
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.ops.pairs import pair_masks
from tests.support import SENTENCES, STOCK_ENCODERS, scramble, stock_tokenizer
from tests.text_support import labelled_rows

FIRSTS, SECONDS = ["Angela met Ada.", "Rain", "", "Paris"], ["Paris", "The envoy visited Lisbon", "Rain", ""]


def classifier(labels=("no", "yes"), **settings):
    torch.manual_seed(0)
    tokenizer = WordTokenizer.train(SENTENCES)
    config = RecurrentConfig.for_tokenizer(tokenizer, labels, embedding_size=8, hidden_size=8, **settings)
    return scramble(RecurrentForSequenceClassification(config)), tokenizer


@pytest.mark.parametrize("kind", ["max", "mean", "first", "last", "attention"])
def test_pooling_reads_only_the_real_tokens(kind):
    torch.manual_seed(0)
    pooling, vectors, mask = Pooling(kind, 4, bidirectional=True), torch.randn(20, 5, 4), torch.rand(20, 5) < 0.5
    mask[0] = False
    for actual, row, real in zip(pooling(vectors, mask), vectors, mask, strict=True):
        own = row[real] if real.any() else torch.zeros(1, 4)
        expected = {
            "max": own.amax(0),
            "mean": own.mean(0),
            "first": own[0],
            "last": torch.cat([own[-1, :2], own[0, 2:]]),
        }
        torch.testing.assert_close(
            actual, expected[kind] if kind in expected else pooling.score(own)[:, 0].softmax(0) @ own
        )


def test_the_siamese_features():
    siamese = Siamese(Pooling("max", 1), 1, ["concat", "difference", "product", "max"])
    assert siamese(torch.tensor([[[2.0]], [[5.0]]]), torch.ones(2, 1, dtype=torch.bool)).tolist() == [[2, 5, 3, 10, 5]]
    assert siamese.output_size == 5


def test_esim_follows_the_papers_equations():
    torch.manual_seed(0)
    esim, texts, mask = EsimComposition(6), torch.randn(2, 5, 6), torch.arange(5) < torch.tensor([[3], [5]])
    a, b, pooled = texts[0, :3], texts[1], []
    energies = (a @ b.T).exp()
    for own, aligned in ((a, energies / energies.sum(1, True) @ b), (b, (energies / energies.sum(0)).T @ a)):
        m = esim.projection(torch.cat([own, aligned, own - aligned, own * aligned], 1))
        v = esim.composition(m[None], torch.ones(1, len(m), dtype=torch.bool))[-1][0]
        pooled += [v.mean(0), v.amax(0)]
    torch.testing.assert_close(esim(texts, mask)[0], torch.cat(pooled))


@pytest.mark.parametrize("kind", ["words", *STOCK_ENCODERS])
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_text_of_a_pair_is_as_if_encoded_alone(kind, side):
    tokenizer = WordTokenizer.train(SENTENCES) if kind == "words" else stock_tokenizer(kind)
    batch = tokenizer(FIRSTS, SECONDS, padding=True, padding_side=side, return_tensors="pt")
    ids, special = batch["input_ids"], (tokenizer.sep_token_id, tokenizer.cls_token_id)
    masks = pair_masks(ids, batch["attention_mask"].bool(), *special, batch.get("token_type_ids"))
    for texts, mask in zip((FIRSTS, SECONDS), masks, strict=True):
        assert [row[real].tolist() for row, real in zip(ids, mask, strict=True)] == tokenizer(texts)["input_ids"]


def test_the_bag_of_words_is_scikit_learns_logistic_regression():
    rows = labelled_rows("single", 60)
    texts = [f"{row['text']} {other['text']}" for row, other in zip(rows, rows[::-1], strict=True)]
    labels, tokenizer = np.random.default_rng(0).integers(3, size=60), WordTokenizer.train(texts, characters=False)
    model = BowForSequenceClassification(BowConfig.for_tokenizer(tokenizer, list("abc"), l2_penalty=0.01))
    batch = tokenizer(texts, padding=True, return_tensors="pt").data | {"labels": torch.from_numpy(labels)}
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=40, history_size=5, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        (value := model(**batch).loss).backward()
        return value

    optimizer.step(loss)
    features = CountVectorizer(ngram_range=(1, 2), binary=True).fit_transform(texts)
    peer = LogisticRegression(C=1 / (0.01 * 60), tol=1e-8).fit(features, labels)
    np.testing.assert_allclose(model(**batch).logits.softmax(1).detach(), peer.predict_proba(features), atol=2e-3)


@pytest.mark.parametrize("buckets", [2**19, 50_000, 1_000_000, 1_000_003])
def test_pairs_of_frequent_words_collide_no_more_than_by_chance(buckets):
    ids = torch.cartesian_prod(torch.arange(100), torch.arange(100))
    model = hf_reprlearn.BowModel(BowConfig(vocab_size=100, num_buckets=buckets))
    used = len(model.features(ids, torch.ones_like(ids, dtype=torch.bool))[:, 1, 1].unique())
    assert used > 0.97 * buckets * (1 - (1 - 1 / buckets) ** len(ids))


@pytest.mark.parametrize(
    ("names", "labels", "loss"),
    [
        (["a", "b"], [0, 1], functional.cross_entropy),
        (["a", "b"], [[1.0, 1.0], [0.0, 1.0]], functional.binary_cross_entropy_with_logits),
        (["score"], [0.5, 3.0], lambda logits, labels: functional.mse_loss(logits[:, 0], labels)),
    ],
    ids=["single", "multi", "regression"],
)
def test_the_problem_type_is_inferred_as_by_the_stock_heads_from_the_stock_collators_batch(names, labels, loss):
    model, tokenizer = classifier(names, is_pair=True)
    rows = [tokenizer(*pair).data | {"label": label} for *pair, label in zip(FIRSTS, SECONDS, labels, strict=False)]
    output = model(**transformers.DataCollatorWithPadding(tokenizer)(rows))
    torch.testing.assert_close(output.loss, loss(output.logits, torch.tensor(labels)))


@pytest.mark.parametrize("settings", [{}, {"is_pair": True}, {"is_pair": True, "head": "esim"}], ids=str)
def test_the_stock_pipeline_agrees_with_ours(settings):
    model, tokenizer = classifier(**settings)
    inputs = (
        [{"text": a, "text_pair": b} for a, b in zip(FIRSTS[:2], SECONDS, strict=False)] if settings else FIRSTS[:2]
    )
    ours = hf_reprlearn.pipeline("text-classification", model, tokenizer)
    stock = transformers.pipeline("text-classification", model, tokenizer=tokenizer, batch_size=2, device="cpu")
    for mine, theirs in zip(ours(inputs), stock(inputs), strict=True):
        assert mine == pytest.approx(theirs, abs=1e-5)
    for mine, theirs in zip(ours(inputs, top_k=None), stock(inputs, top_k=None), strict=True):
        assert mine == [pytest.approx(item, abs=1e-5) for item in theirs]


def test_empty_and_long_texts_get_a_label_and_a_cut_is_asked_for_and_marked():
    pipeline = hf_reprlearn.pipeline("text-classification", *classifier())
    assert pipeline("")[0]["label"] in ("no", "yes")
    texts = ["Rain " * 512 + "Paris " * 99, "Rain " * 512]
    long, short = pipeline(texts)
    assert long != pytest.approx(short) and "truncated" not in long
    assert pipeline(texts, truncation=True) == [pytest.approx(short | {"truncated": True}), pytest.approx(short)]


@pytest.mark.parametrize(
    ("is_pair", "given"), [(True, "Rain"), (False, {"text": "a", "text_pair": "b"}), (False, [None])]
)
def test_an_input_of_the_wrong_shape_is_refused(is_pair, given):
    with pytest.raises(hf_reprlearn.UserError, match=r"This model reads|Give it text"):
        hf_reprlearn.pipeline("text-classification", *classifier(is_pair=is_pair))(given)
