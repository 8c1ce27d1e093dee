"""What the CRF layer asks of a GPU and of `torch.compile`: few operations, no waits, and one graph."""

import copy
from functools import partial

import pytest
import torch

from benchmarks.counters import operations, synchronisations
from benchmarks.device_costs import TAGS, layer_operations
from benchmarks.pretend_gpu import PretendGpu
from hf_reprlearn.nn import CRF
from hf_reprlearn.ops.masking import label_count
from tests.ops.chain_cases import assert_close, on_every_backend
from tests.support import scramble


def example(length, device="cpu"):
    torch.manual_seed(length)
    emissions, tags = torch.randn(3, length, len(TAGS)), torch.randint(-1, len(TAGS), (3, length))
    return emissions.to(device).requires_grad_(), tags.to(device), (torch.rand(3, length) < 0.8).to(device)


def answers(crf, emissions, tags, mask):
    loss = crf(emissions, tags, mask, constrained=False).sum() + crf.log_marginals(emissions, mask)[..., 0].sum()
    return loss, crf.decode(emissions, mask), crf.marginals(emissions, mask)


def test_a_batch_of_128_positions_takes_at_most_400_operations():
    assert max(layer_operations(128).values()) <= 400


def test_each_doubling_of_the_length_adds_as_many_operations():
    def count(length):
        crf, inputs = CRF(len(TAGS), TAGS), example(length)
        return operations(lambda: answers(crf, *inputs)[0].backward(), crf, inputs)

    short, middle, long = map(count, (4, 8, 16))
    assert long - middle == middle - short


def test_the_host_never_waits_for_the_layer():
    crf, inputs = CRF(len(TAGS), TAGS), example(5)

    def job():
        (answers(crf, *inputs)[0] / label_count(inputs[1], 7)).backward()
        crf.nbest(inputs[0], inputs[2])

    assert synchronisations(job, crf, inputs) == []


def test_a_gpu_checks_the_tags_itself():
    crf, (emissions, tags, _) = CRF(len(TAGS)), example(5)
    tags[1, 2] = 9
    with PretendGpu(crf, emissions, tags).running(), pytest.raises(RuntimeError, match="expected 0 to 8"):
        crf(emissions, tags)


def test_constraints_kept_on_a_device_follow_the_labels_and_serve_training_after_inference():
    inputs = example(5)
    for labels in ["O", *TAGS[:0:-1]], TAGS[::-1]:
        crf = scramble(CRF(len(labels), labels))
        with PretendGpu(on_gpu := copy.deepcopy(crf), inputs).running():
            with torch.inference_mode():
                on_gpu.decode(inputs[0])
            actual = answers(on_gpu, *inputs)
        assert_close(actual, answers(crf, *inputs), tolerance=1e-5)


@on_every_backend
def test_one_compiled_graph_serves_every_length(backend, device):
    crf, graphs = scramble(CRF(len(TAGS), TAGS, backend=backend)).to(device), []

    def compiler(graph, inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    compiled = torch.compile(partial(answers, crf), backend=compiler, fullgraph=True, dynamic=True)
    for length in 4, 7, 20:
        inputs = example(length, device)
        actual, expected = (
            (*results, *torch.autograd.grad(results[0], [inputs[0], *crf.parameters()]))
            for results in (compiled(*inputs), answers(crf, *inputs))
        )
        assert_close(actual, expected, tolerance=0)
    assert len(graphs) == 1
    if device == "cpu":
        with pytest.raises(ValueError, match="is 10; expected 0 to 8"):
            compiled(inputs[0], torch.full_like(inputs[1], 10), inputs[2])


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("question", ["log_likelihood", "log_marginals", "marginals", "decode"])
def test_the_compiler_is_told_the_right_shapes_and_types(question, backend):
    crf, (emissions, tags, mask) = CRF(len(TAGS)), example(3)
    scores = emissions.detach().bfloat16().mT.contiguous().mT, *(each.detach() for each in crf.parameters())
    arguments = question, backend, mask, tags if question == "log_likelihood" else None, *scores
    check = partial(torch.library.opcheck, test_utils=("test_schema", "test_faketensor"))
    check(torch.ops.hf_reprlearn.chain, arguments)
    if question.startswith("log_"):
        check(torch.ops.hf_reprlearn.chain_backward, (torch.ops.hf_reprlearn.chain(*arguments), *arguments))
