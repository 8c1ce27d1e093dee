from functools import partial

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from torch.nn import functional

from benchmarks.linear_gaussian import gradients, linear_gaussian
from hf_reprlearn import MlpConfig, MlpForClassification, UserError
from hf_reprlearn.ops.variational import importance_weighted_nll, log_weights
from hf_reprlearn.tasks.autoencoding.scores import amortization_gap, objective_scores
from tests.conformance.cases import CASES
from tests.support import scramble

OF_TEXT = [case for case in CASES if case.autoencodes and case.reads_text]
every_text_autoencoder = pytest.mark.parametrize("case", OF_TEXT, ids=lambda case: case.name)


def fitted(features, labels, **settings):
    torch.manual_seed(0)
    config = MlpConfig(num_features=features.size(1), num_labels=int(labels.max()) + 1, **settings)
    model = MlpForClassification(config).train()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := model(features, labels).loss).backward()
        return loss

    optimizer.step(closure)
    return model.eval()


@pytest.mark.parametrize(
    ("labels", "hidden_sizes", "is_learnt"),
    [([0, 0, 0, 1], [], True), ([1, 0, 0, 1], [], False), ([1, 0, 0, 1], [4], True)],
    ids=["and", "xnor without a hidden layer", "xnor"],
)
def test_and_is_linear_and_xnor_needs_a_hidden_layer(labels, hidden_sizes, is_learnt):
    features, labels = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor(labels)
    output = fitted(features, labels, hidden_sizes=hidden_sizes, hidden_act="sigmoid")(features, labels)
    assert output.loss.item() == pytest.approx(0 if is_learnt else np.log(2), abs=0.01)


@pytest.mark.parametrize("head", ["softmax", "one_vs_all"])
def test_without_a_hidden_layer_it_is_scikit_learns_logistic_regression(head):
    torch.manual_seed(1)
    features = torch.randn(60, 3)
    labels = (features + torch.randn(60, 3) + torch.tensor([1, 0, 0])).argmax(1)
    model = fitted(features, labels, hidden_sizes=[], head=head, l2_penalty=0.1)
    peer = LogisticRegression(C=1 / (0.1 * 60), tol=1e-8)
    peer = (peer if head == "softmax" else OneVsRestClassifier(peer)).fit(features.numpy(), labels.numpy())
    ours = functional.normalize(model.probabilities(model(features).logits), p=1)
    np.testing.assert_allclose(ours.detach(), peer.predict_proba(features.numpy()), atol=2e-3)


def test_the_bound_lies_beyond_the_likelihood_and_importance_weights_converge_to_it():
    model, examples, exact = linear_gaussian()
    batch = {"features": examples, "labels": examples}
    few, many = (objective_scores(model, [batch], samples) for samples in (5, 200))
    assert many["negative_elbo"] > few["importance_weighted_nll"] > many["importance_weighted_nll"] > exact.mean()
    decoder, noise = partial(model.losses, labels=examples), model.noise(50, 100_000)
    weights = log_weights(model.posterior(model.guess(examples)), decoder, noise)[0]
    assert importance_weighted_nll(weights).mean().item() == pytest.approx(exact.mean().item(), abs=0.02)
    assert many["negative_elbo"] == pytest.approx(-weights.mean().item(), rel=0.02)
    assert many["negative_elbo"] == pytest.approx(many["reconstruction_loss"] + many["kl"])


def test_both_estimators_agree_in_mean_and_the_score_function_varies_more():
    pathwise, by_score = (gradients(name, 200_000) for name in ("reparameterization", "score_function"))
    assert pathwise.mean(0).abs().max() > 1
    torch.testing.assert_close(
        by_score.mean(0), pathwise.mean(0), rtol=0, atol=4 * by_score.std(0).max() / 200_000**0.5
    )
    assert by_score.var(0).sum() > 2 * pathwise.var(0).sum()


def best_diagonal_posterior(model, examples):
    """It has the true posterior's mean, and the diagonal of its precision."""
    weight = model.output.weight
    precision = weight.T @ weight + torch.eye(2)
    means = (examples - model.output.bias) @ weight @ precision.inverse()
    return torch.cat([means, -precision.diagonal().log().expand_as(means)], dim=1), precision


@pytest.mark.parametrize("inference", ["per_example", "semi_amortized"])
def test_optimised_inference_finds_the_posterior(inference):
    model, examples, _ = linear_gaussian(inference=inference, num_inference_steps=100, num_latent_samples=32)
    expected = best_diagonal_posterior(model, examples)[0]
    torch.testing.assert_close(model.infer(model.guess(examples), examples), expected, rtol=0, atol=0.12)
    torch.testing.assert_close(model.encode(examples), expected[:, :2], rtol=0, atol=0.12)


def test_the_amortization_gap_is_how_far_the_encoder_is_from_the_best_posterior():
    model, examples, exact = linear_gaussian(num_latent_samples=8)
    precision, batch = best_diagonal_posterior(model, examples)[1], {"features": examples, "labels": examples}
    of_the_family = (precision.diagonal().log().sum() - precision.logdet()) / 2
    expected = objective_scores(model, [batch], 500)["negative_elbo"] - exact.mean() - of_the_family
    batches = [{name: values.repeat(20, 1) for name, values in batch.items()}]
    assert amortization_gap(model, batches, 200) == pytest.approx(expected.item(), rel=0.05)


def test_training_weighs_the_kl_and_grants_free_bits_but_evaluation_does_not():
    model, examples, _ = linear_gaussian(kl_weight=3, free_bits=0.05)
    model.kl_share, noise = 0.5, model.noise(50, 1)
    mean, log_variance = model.guess(examples).chunk(2, dim=1)
    kl = (mean.square() + log_variance.exp() - 1 - log_variance) / 2
    assert 0.1 < (kl < 0.05).float().mean() < 0.9
    for training, charged in ((True, 1.5 * kl.clamp(min=0.05)), (False, kl)):
        output = model.train(training)(examples, examples, noise)
        torch.testing.assert_close(output.loss * examples.numel(), output.reconstruction_loss.sum() + charged.sum())
        torch.testing.assert_close(output.kl, kl.sum(1))


@every_text_autoencoder
def test_a_texts_loss_is_the_cross_entropy_of_its_logits(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    output = scramble(model)(batch["input_ids"], batch["attention_mask"])
    expected = functional.cross_entropy(output.logits.transpose(1, 2), batch["labels"], reduction="none").sum(1)
    torch.testing.assert_close(model.losses(output.codes[:, None], batch["labels"]).each[:, 0], expected)


@every_text_autoencoder
@pytest.mark.parametrize("num_beams", [1, 3])
def test_generation_is_the_same_cached_and_not_and_follows_the_code(case, num_beams):
    model, tokenizer = case.build()
    batch, search = case.batch(tokenizer), {"max_new_tokens": 5, "num_beams": num_beams}
    inputs = batch["input_ids"], batch["attention_mask"]
    written = scramble(model).generate(*inputs, **search)
    codes = model.encode(*inputs)
    assert torch.equal(written, model.decode(codes, use_cache=False, **search))
    assert torch.equal(written[[0, 2]], model.interpolate(codes[0], codes[2], 3, **search)[[0, 2]])
    if num_beams == 1:
        assert torch.equal(written[:, 1], first_tokens(model, codes))


def first_tokens(model, codes):
    """The likeliest first token, by trying them all."""
    tokens = torch.arange(model.get_input_embeddings().num_embeddings, device=codes.device)[:, None]
    return torch.stack([model.losses(code.expand(len(tokens), 1, -1), tokens).each.argmin() for code in codes])


def test_with_every_word_dropped_the_decoder_has_only_the_code():
    case = next(case for case in OF_TEXT if case.name.startswith("luong"))
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    other = batch | {"labels": torch.where(batch["labels"] < 0, -100, 7)}
    for chance in (0, 1):
        model.config.decoder_word_dropout = chance
        first, second = (model.train()(**each, output_logits=True).logits for each in (batch, other))
        assert torch.equal(first, second) == chance
    with pytest.raises(UserError, match="no prior"):
        model.sample()
