import itertools
import math
import pickle

import pytest
import torch
import torchcrf

from hf_reprlearn.nn import CRF
from hf_reprlearn.ops import chain
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.text.schemes import convert_tags
from tests.ops.chain_cases import assert_close, on_every_backend

BIO = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
BIOES = ["O", "B-PER", "I-PER", "E-PER", "S-PER"]


def example(backend="auto", device="cpu", labels=None, batch=3, length=6):
    """A layer of five tags with random parameters, with emissions and tags for it."""
    torch.manual_seed(0)
    crf = CRF(5, labels, backend=backend)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    emissions, tags = torch.randn(batch, length, 5), torch.randint(5, (batch, length))
    return crf.to(device), emissions.to(device).requires_grad_(), tags.to(device)


def with_gradients(value, crf, emissions):
    inputs = emissions, crf.transitions, crf.start_transitions, crf.end_transitions
    return value, *torch.autograd.grad(value.sum(), inputs)


def predictions(crf, emissions, mask=None):
    return crf.decode(emissions, mask), crf.marginals(emissions, mask), *crf.nbest(emissions, mask)


def every_path(crf, emissions):
    """All paths over one sequence's `emissions` (length, tags), and their scores."""
    paths = torch.tensor(list(itertools.product(range(5), repeat=len(emissions))), device=emissions.device)
    scores = emissions.T.gather(0, paths).sum(1) + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]


@on_every_backend
def test_pytorch_crf_weights_load_and_give_its_loss_gradients_and_paths(backend, device):
    source, emissions, tags = example(backend, device, batch=4, length=12)
    peer, crf = torchcrf.CRF(5, batch_first=True).to(device), CRF(5, backend=backend).to(device)
    peer.load_state_dict(source.state_dict())
    crf.load_state_dict(peer.state_dict())
    peer, crf, emissions = peer.double(), crf.double(), emissions.double()
    mask = (torch.arange(12) < torch.tensor([[12], [1], [7], [3]])).to(device)
    assert_close(
        with_gradients(crf(emissions, tags, mask), crf, emissions),
        with_gradients(peer(emissions, tags, mask, reduction="none"), peer, emissions),
    )
    paths = [[tag for tag in path if tag != IGNORE_INDEX] for path in crf.decode(emissions, mask).tolist()]
    assert paths == peer.decode(emissions, mask)


@on_every_backend
def test_the_ignore_label_leaves_the_chain(backend, device):
    crf, emissions, tags = example(backend, device)
    tags[:, [0, 2, 5]] = IGNORE_INDEX
    assert_close(
        with_gradients(crf(emissions, tags), crf, emissions),
        with_gradients(crf(emissions[:, [1, 3, 4]], tags[:, [1, 3, 4]]), crf, emissions),
        tolerance=1e-6,
    )


@on_every_backend
@pytest.mark.parametrize("pattern", ["011110", "000111", "101001"], ids=["first off", "left padding", "gaps"])
@pytest.mark.parametrize("dtype", [torch.bool, torch.long, torch.uint8, torch.float32])
def test_any_mask_equals_enumeration_over_the_real_tokens(pattern, dtype, backend, device):
    crf, emissions, tags = example(backend, device, batch=1)
    mask = torch.tensor([list(map(int, pattern))], dtype=dtype, device=device)
    real = mask.bool()
    paths, scores = every_path(crf, emissions[real])
    assert_close(crf(emissions, tags, mask), scores.log_softmax(0)[(paths == tags[real]).all(1)], tolerance=1e-5)
    assert_close(crf.decode(emissions, mask)[real], paths[scores.argmax()])


@on_every_backend
def test_an_unknown_tag_is_summed_over(backend, device):
    crf, emissions, tags = example(backend, device)

    def with_third_tag(tag):
        tags[:, 2] = tag
        return crf(emissions, tags)

    summed = torch.stack([with_third_tag(tag) for tag in range(5)]).logsumexp(0)
    assert_close(with_third_tag(UNKNOWN_INDEX), summed, tolerance=1e-5)


@on_every_backend
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("mode", ["input", "autocast", "whole layer"])
def test_half_precision_gives_the_float32_answer(dtype, mode, backend, device):
    crf, emissions, tags = example(backend, device, length=40)
    crf, emissions = crf.to(dtype).float(), (emissions * 3000).to(dtype)  # log Z is past the largest float16.
    expected = crf(emissions.float(), tags), *predictions(crf, emissions.float())
    expected_gradients = with_gradients(expected[0], crf, emissions)[1:]
    if mode == "whole layer":
        crf.to(dtype)
        expected_gradients = [gradient.to(dtype) for gradient in expected_gradients]
    with torch.autocast(device, dtype, enabled=mode == "autocast"):
        actual = crf(emissions, tags), *predictions(crf, emissions)
    assert actual[0].dtype == torch.float32
    assert_close(actual, expected, tolerance=0)
    torch.testing.assert_close(with_gradients(actual[0], crf, emissions)[1:], expected_gradients)


@on_every_backend
def test_float64_emissions_keep_their_precision(backend, device):
    crf, emissions, tags = example(backend, device, batch=2, length=3)
    assert crf.marginals(emissions.double()).dtype == torch.float64
    assert torch.autograd.gradcheck(lambda scores: crf(scores, tags), emissions.double())


@on_every_backend
@pytest.mark.parametrize(("scheme", "labels"), [("bio", BIO), ("bioes", BIOES)])
@pytest.mark.parametrize("scale", [1, 1e4])
def test_only_well_formed_paths_have_any_probability(scheme, labels, scale, backend, device):
    crf, emissions, _ = example(backend, device, labels, batch=1, length=5)
    crf, emissions = crf.double(), (emissions.double() + torch.eye(5, device=device)[2] * 3) * scale
    mask = torch.tensor([[False, True, True, False, True]], device=device)
    paths, scores = every_path(crf, emissions[mask])
    names = [[labels[tag] for tag in path] for path in paths.tolist()]
    well_formed = torch.tensor([convert_tags(tags, scheme) == tags for tags in names], device=device)
    assert not well_formed[scores.argmax()]
    expected = scores.masked_fill(~well_formed, -math.inf).log_softmax(0)

    repeated = emissions[mask].expand(len(paths), -1, -1)
    assert_close(crf(repeated, paths), expected)
    assert_close(crf(repeated, paths, constrained=False), scores.log_softmax(0))
    assert_close(crf.decode(emissions, mask)[mask], paths[expected.argmax()])
    assert_close(crf.nbest(emissions, mask).paths[0][:, mask[0]], paths[expected.topk(5).indices])
    assert crf.marginals(emissions, mask)[0, 1, labels.index("I-PER")] == 0


@on_every_backend
def test_ill_formed_labels_give_minus_infinity_and_no_gradient(backend, device):
    crf, emissions, _ = example(backend, device, BIO, batch=1, length=2)
    value, *gradients = with_gradients(crf(emissions, torch.tensor([[0, 2]])), crf, emissions)
    assert value.item() == -math.inf
    assert not any(gradient.any() for gradient in gradients)


@on_every_backend
def test_confidences_are_probabilities_of_the_same_distribution(backend, device):
    crf, emissions, _ = example(backend, device, BIO, length=4)
    best, marginals, paths, log_probabilities = predictions(crf, emissions)
    assert_close(paths[:, 0], best)
    for rank in range(5):
        assert_close(log_probabilities[:, rank], crf(emissions, paths[:, rank]), tolerance=1e-5)
    for position, tag in itertools.product(range(4), range(5)):
        only_this = torch.full_like(best, UNKNOWN_INDEX)
        only_this[:, position] = tag
        assert_close(marginals[:, position, tag], crf(emissions, only_this).exp(), tolerance=1e-5)


@on_every_backend
def test_a_loss_on_the_log_marginals_reaches_every_parameter(backend, device):
    crf, emissions, tags = example(backend, device, BIO)
    assert_close(crf.log_marginals(emissions).exp(), crf.marginals(emissions), tolerance=1e-6)
    logits = crf.log_marginals(emissions.half(), constrained=False)
    loss = torch.nn.functional.cross_entropy(logits.mT, tags, label_smoothing=0.1)
    assert all(each.isfinite().all() and each.all() for each in with_gradients(loss, crf, emissions))


@on_every_backend
def test_predictions_are_padded_tensors_without_a_graph(backend, device):
    crf, emissions, _ = example(backend, device)
    mask = (torch.arange(6) < torch.tensor([[4], [1], [2]])).to(device)
    results = predictions(crf, emissions, mask)
    assert [tuple(result.shape) for result in results] == [(3, 6), (3, 6, 5), (3, 5, 6), (3, 5)]
    assert all(result.device == emissions.device and not result.requires_grad for result in results)
    assert_close(results[0] != IGNORE_INDEX, mask)


class Decoder(torch.nn.Module):
    def __init__(self, crf):
        super().__init__()
        self.crf = crf

    def forward(self, emissions, mask):
        return self.crf.decode(emissions, mask)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
@pytest.mark.parametrize(
    "export", [lambda *args: torch.export.export(*args).module(), torch.jit.trace], ids=["export", "trace"]
)
def test_exported_decoding_follows_its_input(export):
    crf, emissions, _ = example(labels=BIO, length=3)
    exported = export(Decoder(crf), (emissions.detach(), torch.ones(3, 3, dtype=torch.bool)))
    other, mask = torch.randn(3, 3, 5) * 5, torch.rand(3, 3) < 0.7
    assert_close(exported(other, mask), crf.decode(other, mask))


def test_a_compiled_model_can_hold_the_layer():
    crf, emissions, tags = example(labels=BIO)

    def step(emissions):
        return crf(emissions * 2, tags, constrained=False), crf.decode(emissions * 2)

    (actual, actual_path), (expected, expected_path) = torch.compile(step, backend="eager")(emissions), step(emissions)
    assert_close(with_gradients(actual, crf, emissions), with_gradients(expected, crf, emissions), tolerance=1e-6)
    assert_close(actual_path, expected_path)


def test_no_tensor_is_made_on_a_fixed_device():
    crf, emissions, tags = example(device="meta", labels=BIO, length=2)
    results = *with_gradients(crf(emissions, tags), crf, emissions), *predictions(crf, emissions, tags > 0)
    assert all(result.is_meta for result in results)


@on_every_backend
def test_no_tensor_is_made_on_the_default_device(backend, device):
    crf, emissions, tags = example(backend, device, BIO)
    expected = crf(emissions, tags), *predictions(crf, emissions)
    with torch.device("meta"):
        actual = crf(emissions, tags), *predictions(crf, emissions)
    assert_close(actual, expected, tolerance=0)


def test_constraints_survive_an_empty_construction_and_pickling():
    source, emissions, _ = example(labels=BIO)
    with torch.device("meta"):
        crf = CRF(5, BIO)
    crf.to_empty(device="cpu").reset_parameters()
    assert not any(parameter.any() for parameter in crf.parameters())
    assert set(crf.state_dict()) == {"transitions", "start_transitions", "end_transitions"}
    crf.load_state_dict(source.state_dict())
    assert_close(predictions(pickle.loads(pickle.dumps(crf)), emissions), predictions(source, emissions))


def test_transitions_alone_learn_an_alternation_at_a_rate_of_their_own():
    crf, emissions, tags = CRF(2), torch.zeros(1, 6, 2), torch.tensor([[1, 0, 1, 0, 1, 0]])
    optimizer = torch.optim.SGD(crf.parameters(), lr=0.5)
    for _ in range(20):
        optimizer.zero_grad()
        (-crf(emissions, tags).sum()).backward()
        optimizer.step()
    assert_close(crf.decode(emissions), tags)
    assert crf(emissions, tags).exp() > 0.8


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("tag", [5, -2, -99, -101, 2**40])
def test_a_tag_out_of_range_is_named(tag, backend):
    """On CUDA it is a failed assertion, after which the process cannot use the device."""
    crf, emissions, tags = example(backend)
    tags[1, 4] = tag
    with pytest.raises(ValueError, match=rf"tags\[1, 4\] is {tag}; expected 0 to 4"):
        crf(emissions, tags)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf, x, y: crf(x[0], y[0]), r"shape \(6, 5\); expected \(batch, length, 5\)"),
        (lambda crf, x, y: crf.decode(x[..., :4]), r"shape \(3, 6, 4\); expected \(batch, length, 5\)"),
        (lambda crf, x, y: crf(x, y.T), r"shape of tags is \(6, 3\); expected \(3, 6\)"),
        (lambda crf, x, y: crf.marginals(x, y[:1]), r"shape of mask is \(1, 6\); expected \(3, 6\)"),
        (lambda crf, x, y: crf(x, y.float()), "torch.float32; expected integers"),
        (lambda crf, x, y: crf(x.to("meta"), y), "emissions are on meta but transitions on cpu"),
        (lambda crf, x, y: crf.nbest(x, n=0), "n=0 is not a number of paths"),
        (lambda crf, x, y: crf.nbest(x, n=2.0), "n=2.0 is not a number of paths"),
        (lambda crf, x, y: CRF(0), "num_tags=0"),
        (lambda crf, x, y: CRF(3, BIO), "num_tags=3 but there are 5 labels"),
        (lambda crf, x, y: CRF(2, {0: "O", 1: "B-X"}), "pass a list of strings"),
        (lambda crf, x, y: CRF(5, backend="jax"), "backend='jax' is unknown"),
        (lambda crf, x, y: CRF(5, backend="numba").to("meta").decode(x.to("meta")), "needs CPU tensors"),
        (lambda crf, x, y: chain.decode(chain.Scores(x, x[0], x[0, 0], x[0, 0])), r"expected \(tags, tags\)"),
    ],
)
def test_a_bad_argument_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(*example())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf, x, y: crf(x, y.tolist()), "tags must be a tensor, not list"),
        (lambda crf, x, y: crf.decode(x.detach().numpy()), "emissions must be a tensor, not ndarray"),
        (lambda crf, x, y: crf.nbest(x, 3), "mask must be a tensor, not int"),
    ],
)
def test_an_argument_that_is_no_tensor_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call(*example())


def test_labels_that_cannot_give_the_constraints_do_not_pass_in_silence():
    with pytest.raises(ValueError, match="in the order of their ids"):
        CRF(3, {"O": 0, "I-PER": 2, "B-PER": 1})
    with pytest.warns(UserWarning, match="<pad>"):
        CRF(4, ["<pad>", "O", "B-PER", "I-PER"])
